#include "update/comparison.h"

#include <math.h>
#include <stdlib.h>

#include "core/numeric.h"
#include "metrics/histogram.h"
#include "metrics/likelihood.h"
#include "metrics/matcher.h"
#include "models/answer.h"

#define MOST_SAMPLED_ROWS 8192
#define SAMPLES_IN_MEMORY 32
#define SEED 0x5eed

/* Of the queries around deleted rows, those that the delete changes most are scored. */
#define SCORED_DELETE_QUERIES 32

/* A kind that only has beliefs is far slower to give one. */
#define BELIEVED_QUERIES 128

typedef struct Trial
{
	Host *scratch;
	const Model *model;
	Pending *pending; /* with no rows */
	Encoding *known;  /* the model's, and then with the deleted rows counted again */
	Code *codes;      /* of the row being read */
	Rows *sample;
	Matcher *matchers[2]; /* the second may be NULL */
} Trial;

typedef struct Loss
{
	uint32_t query;
	double surprise;
} Loss;

static void
sample_row(void *context, const Value *row)
{
	Trial *trial = context;

	encoding_encode_row(trial->known, row, rows_at(trial->sample, trial->sample->count++));
}

/* Returns how many rows the source has. */
static int64_t
draw_sample(Trial *trial, RowSource *source, Rows *sample)
{
	size_t affordable =
		trial->scratch->memory / SAMPLES_IN_MEMORY / (source->ncolumns * sizeof(Code));
	int64_t capacity = (int64_t) CLAMP(affordable, 1, MOST_SAMPLED_ROWS);

	*sample = rows_allocate(trial->scratch, capacity, source->ncolumns);
	trial->sample = sample;
	return source->sample(source, capacity, SEED, sample_row, trial);
}

static void
count_row(void *context, const Value *row)
{
	Trial *trial = context;

	encoding_count_row(trial->known, row, 1, trial->codes);
}

/* A bin's probability is shared among its values, or models with other bins would not compare. */
static double
value_log_likelihood(const Trial *trial, const Rows *rows)
{
	double mean = likelihood_measure(trial->model, trial->known, rows, rows->count).mean;

	for (int i = 0; i < rows->ncolumns; i++)
	{
		const Column *column = &trial->known->columns[i];

		if (!column->binned)
			continue;
		for (int64_t row = 0; row < rows->count; row++)
			mean -=
				log(fmax(column_distinct(column, rows_at(rows, row)[i]), 1)) / (double) rows->count;
	}
	return mean;
}

static void
match_row(void *context, const Value *row)
{
	Trial *trial = context;

	encoding_encode_row(trial->known, row, trial->codes);
	for (size_t i = 0; i < COUNT_OF(trial->matchers) && trial->matchers[i] != NULL; i++)
		matcher_count_row(trial->matchers[i], trial->codes, row, 1);
}

/* `second` may be NULL. */
static void
count_queries(Trial *trial, RowSource *source, Workload *first, Workload *second)
{
	Host *arena = trial->scratch->open_arena(trial->scratch);

	trial->matchers[0] = matcher_create(arena, first, trial->known);
	trial->matchers[1] = second != NULL ? matcher_create(arena, second, trial->known) : NULL;
	source->scan(source, match_row, trial);
	for (size_t i = 0; i < COUNT_OF(trial->matchers) && trial->matchers[i] != NULL; i++)
		matcher_finish(trial->matchers[i]);
	arena->close_arena(arena);
}

/* A kind without `belief` holds nothing behind its mask, and one without `tabulate` has no mask. */
static double
estimate_box(const Trial *trial, Box box, bool unmasked)
{
	const Model *model = trial->model;
	Host *arena = trial->scratch->open_arena(trial->scratch);
	Request request = {.filter = {1, &box}, .measure = NO_MEASURE};
	double rows = model->kind->tabulate == NULL || (unmasked && model->kind->belief != NULL)
					  ? answer_belief(arena, model, request.filter) * (double) model->encoding->rows
					  : answer_tabulate(arena, trial->pending, &request)->rows;

	arena->close_arena(arena);
	return rows;
}

static double
estimate_query(const Trial *trial, const Query *query, bool unmasked)
{
	ColumnFilter filters[MOST_QUERY_FILTERS];
	CodeRange ranges[MOST_QUERY_FILTERS];
	Box box = query_box(query, filters, ranges);

	for (int i = 0; i < box.nfilters; i++)
	{
		ranges[i].end =
			LESSER(ranges[i].end, trial->model->encoding->columns[filters[i].column].ncodes);
		if (ranges[i].first >= ranges[i].end)
			return 0;
	}
	return estimate_box(trial, box, unmasked);
}

static double
retain_error(const Trial *trial, const Workload *workload)
{
	double sum = 0;
	double count = 0;

	for (const Query *query = workload->queries; query < workload->queries + workload->count;
		 query++)
		if (query->rows > 0)
		{
			sum += fabs(fmax(round(estimate_query(trial, query, false)), 1) / (double) query->rows -
						1);
			count++;
		}
	return count > 0 ? sum / count : NAN;
}

static int
compare_losses(const void *left, const void *right)
{
	const Loss *a = left;
	const Loss *b = right;

	return a->surprise != b->surprise ? COMPARE(b->surprise, a->surprise)
									  : COMPARE(a->query, b->query);
}

/* `lost` and `left` are the same queries, counted on the deleted and on the remaining rows. */
static double
delete_error(const Trial *trial, const Workload *lost, const Workload *left, double deleted_share)
{
	Loss *losses = HOST_ARRAY(trial->scratch, Loss, lost->count);
	uint32_t count = 0;
	double error = 0;
	double rows = 0;

	for (uint32_t i = 0; i < lost->count; i++)
	{
		double expected = deleted_share * (double) (lost->queries[i].rows + left->queries[i].rows);

		if (lost->queries[i].rows > 0)
			losses[count++] =
				(Loss){i, ((double) lost->queries[i].rows - expected) / sqrt(expected)};
	}
	qsort(losses, count, sizeof(Loss), compare_losses);
	for (uint32_t i = 0; i < LESSER(count, SCORED_DELETE_QUERIES); i++)
	{
		const Query *query = &lost->queries[losses[i].query];

		error +=
			fabs(estimate_query(trial, query, true) - (double) left->queries[losses[i].query].rows);
		rows += (double) query->rows;
	}
	return count > 0 ? error / rows : NAN;
}

/* Belief that falls on no code, as a density's may, is one more bar, with no rows of the table. */
static double
column_divergence(const Trial *trial, int column)
{
	const Encoding *encoding = trial->model->encoding;
	Histogram table = histogram_of(&encoding->columns[column], encoding->columns[column].ncodes);
	double truth[MOST_BARS + 1] = {0};
	double belief[MOST_BARS + 1];
	double stray = 1;

	for (int bar = 0; bar < table.count; bar++)
	{
		CodeRange range = histogram_range(&table, bar);

		truth[bar] = table.rows[bar] / (double) encoding->rows;
		belief[bar] = estimate_box(trial, (Box){1, &(ColumnFilter){column, 1, &range}}, true) /
					  (double) encoding->rows;
		stray -= belief[bar];
	}
	belief[table.count] = fmax(stray, 0);
	host_check(trial->scratch);
	return js_divergence(truth, belief, table.count + 1);
}

Scores
comparison_score(const Model *model, RowSource *kept, RowSource *deleted)
{
	Host *scratch = model->host->open_arena(model->host);
	Trial trial = {scratch, model, pending_create(scratch, model),
				   encoding_copy(scratch, model->encoding),
				   HOST_ARRAY(scratch, Code, kept->ncolumns)};
	Scores scores = {NAN, NAN, NAN, NAN, NAN};
	Rows kept_sample;
	Rows deleted_sample;
	int64_t kept_rows = draw_sample(&trial, kept, &kept_sample);
	Workload retained =
		workload_generate(scratch, trial.known, &kept_sample,
						  model->kind->tabulate != NULL ? MOST_QUERIES : BELIEVED_QUERIES, SEED);
	int64_t deleted_rows = draw_sample(&trial, deleted, &deleted_sample);

	deleted->scan(deleted, count_row, &trial);
	scores.retain_log_likelihood = value_log_likelihood(&trial, &kept_sample);
	scores.delete_log_likelihood = value_log_likelihood(&trial, &deleted_sample);
	if ((model->kind->tabulate != NULL || model->kind->belief != NULL) && kept_rows > 0)
	{
		Workload lost =
			workload_generate(scratch, trial.known, &deleted_sample, MOST_QUERIES, SEED);
		Workload left =
			workload_generate(scratch, trial.known, &deleted_sample, MOST_QUERIES, SEED);

		count_queries(&trial, deleted, &lost, NULL);
		count_queries(&trial, kept, &left, &retained);
		scores.retain_error = retain_error(&trial, &retained);
		scores.delete_error = delete_error(
			&trial, &lost, &left, (double) deleted_rows / (double) (deleted_rows + kept_rows));
		for (int i = 0; i < kept->ncolumns; i++)
			scores.js_divergence = fmax(scores.js_divergence, column_divergence(&trial, i));
	}
	scratch->close_arena(scratch);
	return scores;
}
