#include "models/completion/answers.h"

#include <math.h>

#include "models/completion/queries.h"
#include "models/completion/relevance.h"

typedef struct Matches
{
	double *tally;
	double infinite; /* the sum of the values that are not finite */
} Matches;

static const Column *
current_column(const Pending *pending, int column)
{
	return column < pending->encoding->ncolumns ? &pending->encoding->columns[column]
												: completion_column(pending->model, column);
}

/* The share of each stored row that passes: less than all in a bin that the filter cuts. */
static float *
passing_shares(Host *scratch, const Pending *pending, Filter filter)
{
	const Rows *rows = &((const Completion *) pending->model->state)->rows;
	float *shares = HOST_ARRAY(scratch, float, rows->count);
	float *in_box = HOST_ARRAY(scratch, float, rows->count);

	for (const Box *box = filter.boxes; box < filter.boxes + filter.nboxes; box++)
	{
		host_check(scratch);
		for (int64_t row = 0; row < rows->count; row++)
			in_box[row] = 1;
		for (const ColumnFilter *on = box->filters; on < box->filters + box->nfilters; on++)
		{
			Code ncodes = current_column(pending, on->column)->ncodes;
			float *weights = filter_new_weights(scratch, on, ncodes);

			for (int64_t row = 0; row < rows->count; row++)
				in_box[row] *= weights[rows_at(rows, row)[on->column]];
			scratch->release(scratch, weights);
		}
		for (int64_t row = 0; row < rows->count; row++)
			shares[row] += in_box[row];
	}
	return shares;
}

static bool
has_vanished(const Pending *pending, const Code *codes)
{
	for (int i = 0; i < pending->encoding->ncolumns && pending->count > 0; i++)
		if (pending->encoding->columns[i].counts[codes[i]] <= 0)
			return true;
	return false;
}

static Matches
match_rows(Host *scratch, const Pending *pending, Filter filter)
{
	const Model *model = pending->model;
	const Completion *completion = model->state;
	const float *shares = passing_shares(scratch, pending, filter);
	int measure = model->specialty.measure;
	Matches matches = {HOST_ARRAY(scratch, double, tally_size(completion))};

	for (int64_t row = 0; row < completion->rows.count; row++)
	{
		const Code *codes = rows_at(&completion->rows, row);

		if (shares[row] == 0 || (measure != NO_MEASURE && codes[measure] == NULL_CODE) ||
			has_vanished(pending, codes))
			continue;

		double value = measure != NO_MEASURE
						   ? column_mean(completion_column(model, measure), codes[measure])
						   : 0;

		if (!isfinite(value))
		{
			matches.infinite += value;
			value = 0;
		}
		tally_add_row(matches.tally, completion, row, shares[row], value);
	}
	return matches;
}

/*
 * Rows that stand for many are few, and none may happen to match.  This is the share of the
 * matching rows that one more of those would have.
 */
static double
pull_of_one_more(const Completion *completion, const double *tally)
{
	double missing = 0;
	double squares = 0;

	for (int64_t row = 0; row < completion->rows.count; row++)
	{
		missing += completion->missing[row];
		squares += (double) completion->missing[row] * completion->missing[row];
	}
	return squares / (squares + tally_rows(tally) * missing);
}

static bool
filters_column(Filter filter, int column)
{
	for (int i = 0; i < filter.nboxes; i++)
		if (box_filter(&filter.boxes[i], column) != NULL)
			return true;
	return false;
}

/*
 * The network supplies that one more row.  The pull counts twice, as the row's share and as the
 * chance that it went unseen, so it matters only where few rows match.  The embedding is then noisy
 * too, and is drawn towards the usual one.
 */
static double
consult_network(const Completion *completion, const double *tally, float *embedding, double average)
{
	const Answerer *answerer = &completion->answerer;
	double pull = pull_of_one_more(completion, tally);
	float trust = (float) ((1 - pull) * tally_reliability(tally));

	for (int i = 0; i < completion->nfeatures; i++)
		embedding[i] = answerer->offsets[i] + trust * (embedding[i] - answerer->offsets[i]);

	double predicted = answerer_predict(answerer, embedding);

	return isfinite(predicted + pull) ? average + pull * pull * (predicted - average) : average;
}

const char *
completion_answer(Host *scratch, Pending *pending, Filter filter, double confidence,
				  DirectAnswer *answer)
{
	const Completion *completion = pending->model->state;
	Specialty specialty = pending->model->specialty;
	Matches matches = match_rows(scratch, pending, filter);

	*answer = (DirectAnswer){.is_null = specialty.aggregate != AGGREGATE_COUNT};
	if (tally_rows(matches.tally) == 0)
		return NULL;

	float *embedding = HOST_ARRAY(scratch, float, completion->nfeatures);
	double rows = relevance_embed(completion, matches.tally, true, embedding);
	double average = matches.tally[TALLY_SUM] / tally_rows(matches.tally);

	/* An embedding does not show a filter on the measure, which all but settles the average. */
	if (completion->answerer.regressor.nlayers > 0 && !filters_column(filter, specialty.measure))
		average = consult_network(completion, matches.tally, embedding, average);
	average += matches.infinite;
	*answer = (DirectAnswer){.number = specialty.aggregate == AGGREGATE_COUNT ? rows
									   : specialty.aggregate == AGGREGATE_SUM ? rows * average
																			  : average};
	return NULL;
}
