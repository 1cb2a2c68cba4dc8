#include "models/completion/answers.h"

#include <math.h>

#include "core/numeric.h"
#include "models/completion/queries.h"
#include "models/completion/relevance.h"

typedef struct Matches
{
	double *tally;
	double least; /* of the measure */
	double greatest;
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
			float *weights = HOST_ARRAY(scratch, float, ncodes);

			filter_weights(on, ncodes, weights);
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
	Matches matches = {HOST_ARRAY(scratch, double, tally_size(completion)), INFINITY, -INFINITY};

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
		matches.least = LESSER(matches.least, value);
		matches.greatest = GREATER(matches.greatest, value);
		tally_add_row(matches.tally, completion, row, shares[row], value);
	}
	return matches;
}

/*
 * The squared error of the matching rows' average, in the unit of the network's target.  Rows that
 * stand for many are few, and none may happen to match, so it allows for one more of those.
 */
static double
sampling_error(const Completion *completion, const double *tally, double average)
{
	const Answerer *answerer = &completion->answerer;
	const double *noise = tally + TALLY_NOISE;
	double rows = tally_rows(tally);
	double scatter = noise[2] - 2 * average * noise[1] + average * average * noise[0];
	double offset = (average - answerer->centre) / answerer->spread;
	double missing = 0;
	double squares = 0;

	for (int64_t row = 0; row < completion->rows.count; row++)
	{
		missing += completion->missing[row];
		squares += (double) completion->missing[row] * completion->missing[row];
	}

	double pull = squares / (squares + rows * missing);

	return scatter / (rows * rows * answerer->spread * answerer->spread) +
		   pull * pull * (1 + offset * offset);
}

static bool
filters_column(Filter filter, int column)
{
	for (int i = 0; i < filter.nboxes; i++)
		if (box_filter(&filter.boxes[i], column) != NULL)
			return true;
	return false;
}

/* Each of the two estimates counts by the other's squared error (Fay and Herriot 1979). */
static double
consult_network(const Completion *completion, const Matches *matches, float *embedding,
				double average)
{
	double predicted = answerer_predict(&completion->answerer, embedding);
	double error = sampling_error(completion, matches->tally, average);
	double share = error / (error + completion->answerer.error);

	if (!isfinite(predicted) || !(share > 0 && share <= 1))
		return average;
	return CLAMP(average + share * (predicted - average), matches->least, matches->greatest);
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
		average = consult_network(completion, &matches, embedding, average);
	average += matches.infinite;
	*answer = (DirectAnswer){.number = specialty.aggregate == AGGREGATE_COUNT ? rows
									   : specialty.aggregate == AGGREGATE_SUM ? rows * average
																			  : average};
	return NULL;
}
