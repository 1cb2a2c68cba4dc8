#include "metrics/calibration.h"

#include <float.h>
#include <math.h>

#include "core/numeric.h"
#include "models/pending.h"

/* A kind without bounds takes far longer to answer. */
#define QUERIES_WITHOUT_BOUNDS 512
#define ROWS_PER_QUERY 8

/* Exact counts keep their own guess at the error true, until this share of the rows has changed. */
#define REFIT_SHARE 0.05

/* A kind without bounds errs as if it had drawn its rows at random, and so many more. */
#define NETWORK_ROWS 5

/* Past this many rows its error grows toward a fixed share, and few queries are there to show it.
 */
#define NETWORK_BROAD_ROWS 30000

/* It may miss a whole clump of rows, so a small answer errs like one with so many more. */
#define NETWORK_CLUMP_ROWS 200

/* Rows are whole: a count that is uncertain at all may well be off by one. */
#define LEAST_VARIANCE 0.1
#define LEAST_ROWS 0.3
#define NO_VARIANCE 1e-9
#define NO_DEVIATION 1e-15

/* A mean moves even when the count is right, if one row stands in for another. */
#define SWAP_VARIANCE 0.9

/* A miscounted cell moves a mean less than a miscounted row would: rows in a cell are alike. */
#define MISCOUNT_IN_MEAN 0.5

/*
 * Many small errors lean the same way.  Past the first number of rows that outweighs chance, and
 * past the second it grows toward a fixed share of the answer.
 */
#define LEANING_ROWS 200
#define BROAD_ROWS 3300

/* As with a Poisson count, the truth lies further above a small estimate than below it. */
#define SKEW 0.7

/* More so in a cut bin, whose rows come in clumps: a rare value's, say, all in one week. */
#define BLUR_SKEW 3

/* Rows added at each end: queries that truly match few rows are the ones most often missed. */
#define SPARE_ROWS 2
#define FEW_ROWS 25

/*
 * Generated queries are drawn to common values, while groups include every rare one, and a tree's
 * links and sample do not tell one group from another.  So a group's variance is this many times a
 * filter's.
 */
#define GROUP_DOUBT 2.5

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
	double size;  /* estimated rows and one more */
	double clump; /* rows by which that may be short without any sign */
} Guess;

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

/* An estimate far below one row has a variance as small, and is no surer for that. */
static double
with_least(const Partial *group, double variance, double least)
{
	return variance > NO_VARIANCE * fmin(group->rows, 1) ? variance + least : 0;
}

static double
unblurred_variance(const Partial *group)
{
	return group->variance * (1 - NO_VARIANCE) - group->blur;
}

/* `drawn` is the variance that drawing the group's rows at random would give. */
static Guess
guess_at(const Model *model, const Partial *group, double unit, double variance, double drawn)
{
	double size = group->rows + 1;

	variance = with_least(group, variance, LEAST_VARIANCE);
	if (model->kind->has_bounds)
		variance *= 1 + sqrt(size / LEANING_ROWS) + size / BROAD_ROWS;
	else
		variance += NETWORK_ROWS + drawn * (1 + size / NETWORK_BROAD_ROWS);
	return (Guess){.unit = unit,
				   .variance = variance,
				   .blur = with_least(group, group->blur, LEAST_VARIANCE),
				   .size = size,
				   .clump = model->kind->has_bounds ? 0 : NETWORK_CLUMP_ROWS};
}

static Guess
guess_count(const Model *model, const Partial *group)
{
	double left_out = fmax(1 - group->rows / (double) GREATER(model->encoding->rows, 1), 0);
	Guess guess = guess_at(model, group, 1, unblurred_variance(group), group->rows * left_out);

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
		return (Guess){.size = 1};

	double variance = MISCOUNT_IN_MEAN * unblurred_variance(group) + group->spread / deviation;

	return guess_at(model, group, sqrt(deviation) / GREATER(group->rows, 1),
					with_least(group, variance, SWAP_VARIANCE), group->rows);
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
add_trial(Trials *trials, Guess guess, int measure, double estimate, double truth)
{
	double short_by = (truth - estimate) / guess.unit;
	double unexplained = fmax(short_by * short_by - guess.blur, 0);
	double error = sqrt(unexplained / (guess.variance + guess.skew * fmax(short_by, 0)));

	if (guess.variance > 0 && isfinite(guess.size) && isfinite(short_by))
		trials->items[trials->count++] = (Trial){guess.size, fmin(error, FLT_MAX), measure};
}

/* Columns in which the query stops more than NULL. */
static int
filtered_columns(const Encoding *encoding, const Query *query)
{
	int count = 0;

	for (int i = 0; i < query->nspans; i++)
		count += query->firsts[i] > NULL_CODE + 1 ||
				 query->ends[i] < encoding->columns[query->columns[i]].ncodes;
	return count;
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

		/* So would those about one column, which its exact counts answer in a kind's place. */
		if (filtered_columns(model->encoding, query) > 1)
			add_trial(of_counts, guess_count(model, &answer), NO_MEASURE, answer.rows,
					  (double) query->rows);
		if (query->measure != NO_MEASURE && query->nspans > 1)
			add_trial(of_means, guess_mean(model, &answer), query->measure,
					  answer.sum / answer.rows, query->sum / (double) query->rows);
	}
	model->calibration->counts = error_law_fit(model->host, of_counts->items, of_counts->count, 0);
	model->calibration->means =
		error_law_fit(model->host, of_means->items, of_means->count, model->encoding->ncolumns);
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

/* How far the truth may lie below the estimate, and how far above. */
static Bounds
reach_of(const ErrorLaw *law, Guess guess, int measure, double confidence)
{
	double allowed =
		pow(fmax(error_law_quantile(law, guess.size, measure, confidence),
				 error_law_quantile(law, guess.size + guess.clump, measure, confidence)),
			2);
	double laplace = -log(1 - confidence); /* cut bins' errors have tails like this law's */
	double blur_allowed = laplace * laplace / 2;
	double square = allowed * guess.variance + blur_allowed * guess.blur;
	double lean = (allowed * guess.skew + blur_allowed * guess.blur_skew) / 2;

	return (Bounds){guess.unit * sqrt(square), guess.unit * (lean + sqrt(lean * lean + square))};
}

static Bounds
likely_reach(const Model *model, const Partial *group, Statistic statistic, int measure,
			 double confidence)
{
	/* A truncated table's model has none. */
	const Calibration *calibration =
		model->calibration != NULL ? model->calibration : &(Calibration){0};
	Bounds count =
		reach_of(&calibration->counts, guess_count(model, group), NO_MEASURE, confidence);
	double unsure = model->kind->has_bounds
						? fmin(group->variance / LEAST_VARIANCE / fmin(group->rows, 1), 1)
						: 1;
	double spare = count.high > 0 ? unsure * SPARE_ROWS / (1 + group->rows / FEW_ROWS) : 0;

	count = (Bounds){count.low + spare, count.high + spare};
	if (statistic == STATISTIC_COUNT ||
		(statistic == STATISTIC_SUM && count.high == 0 && group->rows <= 0))
		return count;

	Bounds mean = reach_of(&calibration->means, guess_mean(model, group), measure, confidence);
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

void
calibration_doubt_group(const Model *model, Partial *group)
{
	if (!model->kind->has_bounds)
		return;
	group->variance += (GROUP_DOUBT - 1) * fmax(unblurred_variance(group), 0);
	group->spread *= GROUP_DOUBT;
}

Bounds
calibration_interval(const Model *model, const Partial *group, Statistic statistic, int measure,
					 double confidence)
{
	double estimate = statistic == STATISTIC_COUNT ? group->rows
					  : statistic == STATISTIC_SUM ? group->sum
												   : group->sum / group->rows;
	Bounds bounds = {NAN, NAN};

	if (confidence < 1)
	{
		Partial known = partial_scaled(*group, 1 / model_scale(model));
		Bounds reach = likely_reach(model, &known, statistic, measure, confidence);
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

void
calibration_save(const Calibration *calibration, Writer *writer)
{
	workload_save(&calibration->workload, writer);
	writer_cut(writer);
	error_law_save(&calibration->counts, writer);
	error_law_save(&calibration->means, writer);
}

void
calibration_load(Model *model, Reader *reader)
{
	Calibration *calibration = model->calibration = HOST_NEW(model->host, Calibration);

	calibration->workload = workload_load(model->host, model->encoding, reader);
	calibration->counts = error_law_load(model->host, 0, reader);
	calibration->means = error_law_load(model->host, model->encoding->ncolumns, reader);
}
