#include "metrics/calibration.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "core/numeric.h"
#include "models/pending.h"

/* A kind without bounds takes far longer to answer. */
#define QUERIES_WITHOUT_BOUNDS 512
#define ROWS_PER_QUERY 8
#define LEAST_BAND_QUERIES 150

/* Exact counts keep their own guess at the error true, until this share of the rows has changed. */
#define REFIT_SHARE 0.05

/* What a kind without bounds is taken to be off by, besides its own guess. */
#define NETWORK_ERROR 0.05

/* Rows are whole: a count that is uncertain at all may well be off by one. */
#define LEAST_VARIANCE 0.1
#define LEAST_ROWS 0.3
#define NO_VARIANCE 1e-9
#define NO_DEVIATION 1e-15

/* A mean moves even when the count is right, if one row stands in for another. */
#define SWAP_VARIANCE 0.9

/* Many small errors lean the same way.  Past this many rows, that outweighs chance. */
#define LEANING_ROWS 200

/* A large table has few broad queries, so past the last band errors are taken to go on growing. */
#define BROAD_POWER 0.08

/* As with a Poisson count, the truth lies further above a small estimate than below it. */
#define SKEW 0.7

/* More so in a cut bin, whose rows come in clumps: a rare value's, say, all in one week. */
#define BLUR_SKEW 3

/* Rows added at each end: queries that truly match few rows are the ones most often missed. */
#define SPARE_ROWS 2
#define FEW_ROWS 25

/* Standard errors by which a band's quantile is raised, since it rests on few queries. */
#define CAUTION 1.1

/* For the same reason, each neighbouring band has this share in it. */
#define NEIGHBOUR_SHARE 0.25

/* Relative error of arithmetic: in estimates, which use floats, and in certain sums. */
#define ESTIMATE_ROUNDING 2e-7
#define BOUND_ROUNDING 1e-12

/* A guess at the standard error of a count or a mean, as `unit` for each row that is miscounted. */
typedef struct Guess
{
	double unit;
	double variance;
	double blur;
	double skew; /* what the variance would gain for each row that the estimate falls short */
	double blur_skew;
	double size; /* estimated rows and one more, which sort guesses into bands */
} Guess;

typedef struct Trial
{
	double size;
	double error; /* in units of the guessed one */
} Trial;

typedef struct Trials
{
	uint32_t count;
	Trial items[MOST_QUERIES];
} Trials;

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
with_whole_rows(double variance)
{
	return variance > NO_VARIANCE ? variance + LEAST_VARIANCE : 0;
}

static double
unblurred_variance(const Partial *group)
{
	return group->variance * (1 - NO_VARIANCE) - group->blur;
}

static Guess
guess_at(const Model *model, const Partial *group, double unit, double extra)
{
	double variance = unblurred_variance(group) + extra;
	double size = group->rows + 1;

	if (!model->kind->has_bounds)
		variance += 1 + group->rows + pow(NETWORK_ERROR * group->rows, 2);
	return (Guess){.unit = unit,
				   .variance = with_whole_rows(variance) * (1 + sqrt(size / LEANING_ROWS)),
				   .blur = with_whole_rows(group->blur),
				   .size = size};
}

static Guess
guess_count(const Model *model, const Partial *group)
{
	Guess guess = guess_at(model, group, 1, 0);

	guess.skew = SKEW * fmin(guess.variance / (group->rows + LEAST_ROWS), 1);
	guess.blur_skew = BLUR_SKEW * fmin(group->blur / (group->rows + LEAST_ROWS), 1);
	return guess;
}

static Guess
guess_mean(const Model *model, const Partial *group)
{
	double mean = group->sum / group->rows;
	double deviation = group->sum_squares / group->rows - mean * mean;

	/* Below this the subtraction has left only rounding. */
	if (deviation <= mean * mean * NO_DEVIATION)
		return (Guess){0};

	double extra = group->spread / deviation;

	if (unblurred_variance(group) + extra > NO_VARIANCE)
		extra += SWAP_VARIANCE;
	return guess_at(model, group, sqrt(deviation) / GREATER(group->rows, 1), extra);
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
			means[query->measure] = column_finite_means(scratch, column);
		question.means = means[query->measure];
	}

	Host *arena = scratch->open_arena(scratch);

	model->kind->tabulate(arena, model, &question, &answer);
	arena->close_arena(arena);
	host_check(scratch);
	return answer;
}

/* Answers that are exact say nothing about the others. */
static void
add_trial(Trials *trials, Guess guess, double estimate, double truth)
{
	double short_by = (truth - estimate) / guess.unit;
	double unexplained = fmax(short_by * short_by - guess.blur, 0);
	double error = sqrt(unexplained / (guess.variance + guess.skew * fmax(short_by, 0)));

	if (guess.variance > 0 && isfinite(guess.size) && isfinite(short_by))
		trials->items[trials->count++] = (Trial){guess.size, fmin(error, FLT_MAX)};
}

static int
compare_errors(const void *a, const void *b)
{
	return COMPARE(((const Trial *) a)->error, ((const Trial *) b)->error);
}

static int
compare_sizes(const void *a, const void *b)
{
	int order = COMPARE(((const Trial *) a)->size, ((const Trial *) b)->size);

	return order != 0 ? order : compare_errors(a, b);
}

static void
fill_bands(Host *host, Bands *bands, Trials *trials)
{
	uint32_t count = trials->count;
	uint32_t nbands = count == 0 ? 0 : CLAMP(count / LEAST_BAND_QUERIES, 1, MOST_BANDS);

	qsort(trials->items, count, sizeof(Trial), compare_sizes);
	bands->count = (int) nbands;
	for (uint32_t i = 0; i < nbands; i++)
	{
		Band *band = &bands->items[i];
		Trial *first = trials->items + i * count / nbands;

		band->count = (i + 1) * count / nbands - i * count / nbands;
		band->size = first[band->count / 2].size;
		band->errors = HOST_ARRAY(host, float, band->count);
		qsort(first, band->count, sizeof(Trial), compare_errors);
		for (uint32_t j = 0; j < band->count; j++)
			band->errors[j] = (float) first[j].error;
	}
}

void
calibration_fit(Model *model)
{
	Workload *workload = &model->calibration->workload;
	Host *scratch = model->host->open_arena(model->host);
	double **means = HOST_ARRAY(scratch, double *, model->encoding->ncolumns);
	Trials *of_counts = HOST_NEW(scratch, Trials);
	Trials *of_means = HOST_NEW(scratch, Trials);

	for (uint32_t i = 0; i < workload->count; i++)
	{
		const Query *query = &workload->queries[i];

		if (query->nspans == 0)
			continue;

		Partial answer = ask(scratch, model, query, means);

		/* These find only the row that they were drawn around, and would hide real errors. */
		if (query->rows == 1 && answer.rows < 2)
			continue;
		add_trial(of_counts, guess_count(model, &answer), answer.rows, (double) query->rows);
		if (query->measure != NO_MEASURE)
			add_trial(of_means, guess_mean(model, &answer), answer.sum / answer.rows,
					  query->sum / (double) query->rows);
	}
	fill_bands(model->host, &model->calibration->counts, of_counts);
	fill_bands(model->host, &model->calibration->means, of_means);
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
smoothed_quantile(const Bands *bands, const Band *band, double confidence)
{
	const Band *before = band > bands->items ? band - 1 : band;
	const Band *after = band + 1 < bands->items + bands->count ? band + 1 : band;

	return (1 - 2 * NEIGHBOUR_SHARE) * band_quantile(band, confidence) +
		   NEIGHBOUR_SHARE * (band_quantile(before, confidence) + band_quantile(after, confidence));
}

static double
errors_allowed(const Bands *bands, double size, double confidence)
{
	if (bands->count == 0)
		return 1 / sqrt(1 - confidence);

	const Band *band = bands->items;
	const Band *last = band + bands->count - 1;

	while (band < last && size >= band[1].size)
		band++;

	double errors = smoothed_quantile(bands, band, confidence);

	if (band < last && size > band->size)
		errors += (smoothed_quantile(bands, band + 1, confidence) - errors) *
				  log(size / band->size) / log(band[1].size / band->size);
	if (size > last->size)
		errors *= pow(size / last->size, BROAD_POWER);
	return errors;
}

/* How far the truth may lie below the estimate, and how far above. */
static Bounds
reach_of(const Bands *bands, Guess guess, double confidence)
{
	double allowed = pow(errors_allowed(bands, guess.size, confidence), 2);
	double laplace = -log(1 - confidence); /* cut bins' errors have tails like this law's */
	double blur_allowed = laplace * laplace / 2;
	double square = allowed * guess.variance + blur_allowed * guess.blur;
	double lean = (allowed * guess.skew + blur_allowed * guess.blur_skew) / 2;

	return (Bounds){guess.unit * sqrt(square), guess.unit * (lean + sqrt(lean * lean + square))};
}

static Bounds
likely_reach(const Model *model, const Partial *group, Statistic statistic, double confidence)
{
	/* A truncated table's model has none. */
	const Calibration *calibration =
		model->calibration != NULL ? model->calibration : &(Calibration){0};
	Bounds count = reach_of(&calibration->counts, guess_count(model, group), confidence);
	double unsure = model->kind->has_bounds ? fmin(group->variance / LEAST_VARIANCE, 1) : 1;
	double spare = count.high > 0 ? unsure * SPARE_ROWS / (1 + group->rows / FEW_ROWS) : 0;

	count = (Bounds){count.low + spare, count.high + spare};
	if (statistic == STATISTIC_COUNT ||
		(statistic == STATISTIC_SUM && count.high == 0 && group->rows <= 0))
		return count;

	Bounds mean = reach_of(&calibration->means, guess_mean(model, group), confidence);
	double each = group->sum / group->rows;
	double of_mean = mean.high * GREATER(group->rows, 1);

	if (statistic == STATISTIC_AVG)
		return mean;
	return (Bounds){hypot(each * (each > 0 ? count.low : count.high), of_mean),
					hypot(each * (each > 0 ? count.high : count.low), of_mean)};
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
	double estimate = statistic == STATISTIC_COUNT ? group->rows
					  : statistic == STATISTIC_SUM ? group->sum
												   : group->sum / group->rows;
	Bounds bounds = {NAN, NAN};

	if (confidence < 1)
	{
		Partial known = partial_scaled(*group, 1 / model_scale(model));
		Bounds reach = likely_reach(model, &known, statistic, confidence);
		double unit = statistic == STATISTIC_AVG ? 1 : model_scale(model);
		double rounding = ESTIMATE_ROUNDING * fabs(estimate);

		bounds = (Bounds){estimate - unit * reach.low - rounding,
						  estimate + unit * reach.high + rounding};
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

static void
save_bands(const Bands *bands, Writer *writer)
{
	write_varint(writer, (uint64_t) bands->count);
	for (const Band *band = bands->items; band < bands->items + bands->count; band++)
	{
		write_double(writer, band->size);
		write_varint(writer, band->count - 1);
		write_array(writer, band->errors, band->count, sizeof(float));
	}
}

void
calibration_save(const Calibration *calibration, Writer *writer)
{
	workload_save(&calibration->workload, writer);
	writer_cut(writer);
	save_bands(&calibration->counts, writer);
	save_bands(&calibration->means, writer);
}

static void
load_bands(Host *host, Bands *bands, Reader *reader)
{
	bands->count = (int) read_varint(reader, MOST_BANDS);
	for (Band *band = bands->items; band < bands->items + bands->count; band++)
	{
		band->size = read_double(reader);
		band->count = (uint32_t) read_varint(reader, MOST_QUERIES) + 1;
		band->errors = HOST_ARRAY(host, float, band->count);
		read_array(reader, band->errors, band->count, sizeof(float));
	}
}

void
calibration_load(Model *model, Reader *reader)
{
	Calibration *calibration = model->calibration = HOST_NEW(model->host, Calibration);

	calibration->workload = workload_load(model->host, model->encoding, reader);
	load_bands(model->host, &calibration->counts, reader);
	load_bands(model->host, &calibration->means, reader);
}
