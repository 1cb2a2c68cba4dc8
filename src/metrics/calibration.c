#include "metrics/calibration.h"

#include <math.h>
#include <stdlib.h>

#include "core/numeric.h"

/* A kind without bounds takes far longer to answer. */
#define QUERIES_WITHOUT_BOUNDS 512
#define ROWS_PER_QUERY 8
#define LEAST_BAND_QUERIES 100

/* Exact counts keep their own guess at the error true, until this share of the rows has changed. */
#define REFIT_SHARE 0.05

/* What a kind without bounds is taken to be off by, besides its own guess. */
#define NETWORK_ERROR 0.05

/* Standard errors by which a band's quantile is raised, since it rests on few queries. */
#define CAUTION 1.0

/* Relative error of arithmetic: in estimates, which use floats, and in certain sums. */
#define ESTIMATE_ROUNDING 2e-7
#define BOUND_ROUNDING 1e-12

typedef struct Trial
{
	double rows;
	float error;
} Trial;

void
calibration_create(Model *model, const Rows *sample, uint64_t seed)
{
	int64_t count = LESSER(model->kind->has_bounds ? MOST_QUERIES : QUERIES_WITHOUT_BOUNDS,
						   model->encoding->rows / ROWS_PER_QUERY);

	model->calibration = HOST_NEW(model->host, Calibration);
	model->calibration->workload =
		workload_generate(model->host, model->encoding, sample, (uint32_t) count, seed);
}

static double
value_of(double rows, double sum, Statistic statistic)
{
	return statistic == STATISTIC_COUNT ? rows : statistic == STATISTIC_SUM ? sum : sum / rows;
}

/* The model's guess at its standard error. */
static double
guessed_error(const Model *model, const Partial *group, Statistic statistic)
{
	double rows = group->rows;
	double variance = group->variance;
	double spread = group->spread;
	double square = rows > 0 ? group->sum_squares / rows : 0;
	double deviation = rows > 0 ? fmax(square - pow(group->sum / rows, 2), 0) : 0;

	if (!model->kind->has_bounds)
		variance += 1 + rows + pow(NETWORK_ERROR * rows, 2);
	if (statistic == STATISTIC_COUNT)
		return sqrt(variance);
	if (statistic == STATISTIC_SUM)
		return sqrt(variance * square + spread);
	return sqrt(variance * deviation + spread) / rows;
}

static Partial
ask(Host *scratch, const Model *model, const Query *query, double **means)
{
	ColumnFilter filters[MOST_QUERY_FILTERS];
	CodeRange ranges[MOST_QUERY_FILTERS];
	Box box = query_box(query, filters, ranges);
	Question question = {.box = &box, .measure = query->measure, .wants_variance = true};
	Partial answer = {0};

	if (query->measure != NO_MEASURE)
	{
		const Column *column = &model->encoding->columns[query->measure];

		if (means[query->measure] == NULL)
		{
			means[query->measure] = HOST_ARRAY(scratch, double, column->ncodes);
			for (Code code = 0; code < column->ncodes; code++)
				if (isfinite(column_mean(column, code)))
					means[query->measure][code] = column_mean(column, code);
		}
		question.means = means[query->measure];
	}

	Host *arena = scratch->open_arena(scratch);

	model->kind->tabulate(arena, model, &question, &answer);
	arena->close_arena(arena);
	host_check(scratch);
	return answer;
}

static int
compare_rows(const void *left, const void *right)
{
	const Trial *a = left;
	const Trial *b = right;

	return a->rows != b->rows ? COMPARE(a->rows, b->rows) : COMPARE(a->error, b->error);
}

static int
compare_errors(const void *a, const void *b)
{
	return COMPARE(*(const float *) a, *(const float *) b);
}

static void
fill_bands(Model *model, Statistic statistic, Trial *trials, uint32_t count)
{
	uint32_t nbands = count == 0 ? 0 : CLAMP(count / LEAST_BAND_QUERIES, 1, MOST_BANDS);

	qsort(trials, count, sizeof(Trial), compare_rows);
	model->calibration->nbands[statistic] = (int) nbands;
	for (uint32_t i = 0; i < nbands; i++)
	{
		Band *band = &model->calibration->bands[statistic][i];
		const Trial *first = trials + i * count / nbands;

		band->count = (i + 1) * count / nbands - i * count / nbands;
		band->rows = first[band->count / 2].rows;
		band->errors = HOST_ARRAY(model->host, float, band->count);
		for (uint32_t j = 0; j < band->count; j++)
			band->errors[j] = first[j].error;
		qsort(band->errors, band->count, sizeof(float), compare_errors);
	}
}

void
calibration_fit(Model *model)
{
	Workload *workload = &model->calibration->workload;
	Host *scratch = model->host->open_arena(model->host);
	double **means = HOST_ARRAY(scratch, double *, model->encoding->ncolumns);
	Trial(*trials)[MOST_QUERIES] = host_array(scratch, STATISTICS, sizeof(*trials));
	uint32_t counts[STATISTICS] = {0};

	for (const Query *query = workload->queries; query < workload->queries + workload->count;
		 query++)
	{
		if (query->nspans == 0)
			continue;

		Partial answer = ask(scratch, model, query, means);

		for (Statistic i = 0; i < (query->measure != NO_MEASURE ? STATISTICS : 1); i++)
		{
			double estimate = value_of(answer.rows, answer.sum, i);
			double guess = guessed_error(model, &answer, i);
			double error = fabs(estimate - value_of((double) query->rows, query->sum, i)) / guess;

			/* Answers that are exact say nothing about the others. */
			if (guess > ESTIMATE_ROUNDING * fabs(estimate) && error >= 0)
				trials[i][counts[i]++] = (Trial){answer.rows, (float) fmin(error, 1e30)};
		}
	}
	for (Statistic i = 0; i < STATISTICS; i++)
		fill_bands(model, i, trials[i], counts[i]);
	workload->changed_rows = 0;
	scratch->close_arena(scratch);
}

void
calibration_follow(Model *model)
{
	if (model->kind->apply == NULL || (double) model->calibration->workload.changed_rows >
										  REFIT_SHARE * (double) model->encoding->rows)
		calibration_fit(model);
}

/* Past its largest error a band knows nothing, and widens as Chebyshev's inequality does. */
static double
band_quantile(const Band *band, double confidence)
{
	double count = band->count;
	double rank =
		ceil((count + 1) * confidence + CAUTION * sqrt(count * confidence * (1 - confidence)));

	if (rank <= count)
		return band->errors[(uint32_t) rank - 1];
	return fmax(band->errors[band->count - 1], 1) *
		   sqrt(fmax(1 / ((1 - confidence) * (count + 1)), 1));
}

static double
multiplier(const Calibration *calibration, Statistic statistic, double rows, double confidence)
{
	const Band *band = calibration->bands[statistic];
	const Band *last = band + calibration->nbands[statistic] - 1;

	if (calibration->nbands[statistic] == 0)
		return 1 / sqrt(1 - confidence);
	while (band < last && rows >= band[1].rows)
		band++;

	double lower = band_quantile(band, confidence);

	if (band == last || !(rows > band->rows))
		return lower;
	return lower + (band_quantile(band + 1, confidence) - lower) *
					   log((rows + 1) / (band->rows + 1)) /
					   log((band[1].rows + 1) / (band->rows + 1));
}

static Bounds
certain_bounds(const Partial *group, Statistic statistic)
{
	double slack = BOUND_ROUNDING * (fabs(group->sum_low) + fabs(group->sum_high));
	Bounds sum = {group->sum_low - slack, group->sum_high + slack};
	double fewest = fmax(group->rows_low, 1);
	double most = fmax(group->rows_high, 1);

	if (statistic == STATISTIC_COUNT)
		return (Bounds){group->rows_low, group->rows_high};
	if (statistic == STATISTIC_SUM)
		return sum;
	return (Bounds){sum.low / (sum.low < 0 ? fewest : most),
					sum.high / (sum.high > 0 ? fewest : most)};
}

Bounds
calibration_interval(const Model *model, const Partial *group, Statistic statistic,
					 double confidence)
{
	double estimate = value_of(group->rows, group->sum, statistic);
	Bounds bounds = {NAN, NAN};

	if (confidence < 1)
	{
		double radius = guessed_error(model, group, statistic) *
							multiplier(model->calibration, statistic, group->rows, confidence) +
						ESTIMATE_ROUNDING * fabs(estimate);

		bounds = (Bounds){estimate - radius, estimate + radius};
	}
	else if (model->kind->has_bounds)
		bounds = certain_bounds(group, statistic);
	if (!(bounds.low <= bounds.high))
		bounds = (Bounds){-INFINITY, INFINITY};
	if (statistic == STATISTIC_COUNT)
	{
		estimate = round(estimate);
		bounds = (Bounds){fmax(ceil(bounds.low), 0), floor(bounds.high)};
	}
	return (Bounds){fmin(bounds.low, estimate), fmax(bounds.high, estimate)};
}

void
calibration_save(const Calibration *calibration, Writer *writer)
{
	workload_save(&calibration->workload, writer);
	writer_cut(writer);
	for (Statistic i = 0; i < STATISTICS; i++)
	{
		write_varint(writer, (uint64_t) calibration->nbands[i]);
		for (int j = 0; j < calibration->nbands[i]; j++)
		{
			const Band *band = &calibration->bands[i][j];

			write_double(writer, band->rows);
			write_varint(writer, band->count - 1);
			write_array(writer, band->errors, band->count, sizeof(float));
		}
	}
}

void
calibration_load(Model *model, Reader *reader)
{
	Calibration *calibration = model->calibration = HOST_NEW(model->host, Calibration);

	calibration->workload = workload_load(model->host, model->encoding, reader);
	for (Statistic i = 0; i < STATISTICS; i++)
	{
		calibration->nbands[i] = (int) read_varint(reader, MOST_BANDS);
		for (int j = 0; j < calibration->nbands[i]; j++)
		{
			Band *band = &calibration->bands[i][j];

			band->rows = read_double(reader);
			band->count = (uint32_t) read_varint(reader, MOST_QUERIES) + 1;
			band->errors = HOST_ARRAY(model->host, float, band->count);
			read_array(reader, band->errors, band->count, sizeof(float));
		}
	}
}
