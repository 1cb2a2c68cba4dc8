/*
 * Answers from any kind that has `tabulate`, corrected for pending changes.
 *
 * Codes that no row holds any more are masked, the model is asked about the rest, and the pending
 * rows outside the mask are added or subtracted one by one.  A question about one column never
 * reaches the kind: the encoding's counts answer it exactly.
 */
#ifndef UNLEARN_MODELS_ANSWER_H
#define UNLEARN_MODELS_ANSWER_H

#include "models/pending.h"

/* Codes are those of the Pending's encoding. */
typedef struct Request
{
	Filter filter;
	int nkeys;
	const Key *keys;
	int measure; /* or NO_MEASURE.  With one, rows where it is NULL are left out. */
	bool wants_variance;
	bool wants_bounds;
} Request;

/* A Partial for each combination of the keys' labels, the last key varying fastest. */
extern Partial *answer_tabulate(Host *scratch, Pending *pending, const Request *request);

/* A guess at the squared error of taking a share of a bin's rows. */
extern double answer_cut_variance(double rows, double share);

/* The sum over the whole number of rows that is reported for a group: rows come in no fractions. */
static inline double
partial_whole_sum(const Partial *group, double rows)
{
	return group->sum * (rows / group->rows);
}

/* The share of rows that a network itself gives a filter, with no mask and no correction. */
extern double answer_belief(Host *scratch, const Model *model, Filter filter);

#endif
