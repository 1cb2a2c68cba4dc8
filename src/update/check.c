#include "update/check.h"

#include <math.h>

#include "methods/netting.h"
#include "metrics/drift.h"
#include "metrics/histogram.h"
#include "models/answer.h"

/* A network is clearly worse when its loss on a row has grown by these nats and this share. */
#define WORSE_NATS 0.1
#define WORSE_SHARE 0.03

/* A bar is thinned when it keeps less than this of its rows, and of its share of the table. */
#define THINNED_SHARE 0.75

/* Beliefs are too rough to show whether a network has forgotten less of the table than this. */
#define LEAST_LOST_SHARE 0.002

/* It has not forgotten while it believes in this much of what the thinned bars lost. */
#define REMEMBERED_SHARE 0.5

typedef struct Thinning
{
	int column;
	int nranges;
	CodeRange ranges[MOST_BARS];
	double share; /* of the table now */
	double lost;
} Thinning;

static Thinning
find_thinning(const Encoding *before, const Encoding *now, int column)
{
	Histogram old = histogram_of(&before->columns[column], now->columns[column].ncodes);
	Histogram new = histogram_of(&now->columns[column], old.ncodes);
	Thinning thinning = {.column = column};

	for (int bar = 0; bar < new.count; bar++)
	{
		double old_share = old.rows[bar] / (double) before->rows;
		double new_share = new.rows[bar] / (double) now->rows;

		if ((new.rows[bar] < THINNED_SHARE *old.rows[bar]) &&
			(new_share < THINNED_SHARE * old_share))
		{
			thinning.ranges[thinning.nranges++] = histogram_range(&new, bar);
			thinning.share += new_share;
			thinning.lost += old_share - new_share;
		}
	}
	return thinning;
}

static double
belief_in(const Model *model, const Thinning *thinning)
{
	if (thinning->nranges == 0 || model->kind->belief == NULL)
		return 0;

	Box box = {1, &(ColumnFilter){thinning->column, thinning->nranges, thinning->ranges}};
	Host *scratch = model->host->open_arena(model->host);
	double belief = answer_belief(scratch, model, (Filter){1, &box});

	scratch->close_arena(scratch);
	return belief;
}

/* The codes of the column that has lost the largest share of the table, if chance would not. */
static Thinning
find_most_thinned(const Encoding *before, const Encoding *now, const Batch *batch)
{
	Thinning most = {.lost = LEAST_LOST_SHARE};

	for (int i = 0; i < now->ncolumns && before->rows > 0 && now->rows > 0; i++)
	{
		Thinning thinning = find_thinning(before, now, i);

		if (thinning.lost > most.lost && drift_of_column(before, now, batch, i) > SHIFT_DEVIATIONS)
			most = thinning;
	}
	return most;
}

/* The loss on a row of a model that knows nothing but the codes. */
static double
blind_loss(const Encoding *encoding)
{
	double loss = 0;

	for (int i = 0; i < encoding->ncolumns; i++)
		loss += log(encoding->columns[i].ncodes);
	return loss;
}

Outcome
tune_and_check(const Model *before, Model *model, const Method *method, const Options *options,
			   Batch *batch)
{
	const Encoding *now = model->encoding;
	Likelihood old = likelihood_measure(before, now, &batch->current, TESTED_ROWS);
	Thinning thinned = find_most_thinned(before->encoding, now, batch);
	double excess = fmax(thinned.lost, belief_in(before, &thinned) - thinned.share);

	/* In this order, since what netting leaves of random changes does not look random. */
	batch->shifted = batch->inserted_rows > 0 && drift_measure(before, now, batch).shifted;
	batch_net_out(model->host, batch);
	if (!method->tune(model, options, batch) ||
		(model->kind->settle != NULL && !model->kind->settle(model, options)))
		return OUTCOME_OUTGROWN;

	double fall = old.mean - likelihood_measure(model, now, &batch->current, TESTED_ROWS).mean;

	/* Adam's steps are bounded, so a run that has gone astray usually keeps finite numbers. */
	if (old.count > 0 && !(fall <= blind_loss(now) + WORSE_NATS))
		host_fail(model->host, FAILURE_DIVERGED,
				  "Lower the option \"learning_rate\", or use another method.",
				  "training diverged: the network no longer describes the remaining rows");
	if (!method->standing)
		return OUTCOME_UPDATED;
	if (fall > WORSE_NATS + WORSE_SHARE * fabs(old.mean))
		return OUTCOME_WORSE;
	if (belief_in(model, &thinned) - thinned.share > REMEMBERED_SHARE * excess)
		return OUTCOME_REMEMBERS;
	return OUTCOME_UPDATED;
}
