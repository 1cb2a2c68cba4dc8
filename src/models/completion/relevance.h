/*
 * Row relevance and query embeddings.
 *
 * A neighbour's relevance to a query is the number of matching rows that join it, and the query's
 * embedding is the mean of the neighbours' features, weighted by relevance.  Observed rows are
 * counted.  For missing rows, matching is regressed on the features, by ridge regression over the
 * rows that stand for them, and predicted for the neighbours that lack rows.  Both steps are
 * linear in the matching rows' sums, so one matrix, Relevance.shift, does them for any query.
 */
#ifndef UNLEARN_MODELS_COMPLETION_RELEVANCE_H
#define UNLEARN_MODELS_COMPLETION_RELEVANCE_H

#include "models/completion/completion.h"

/* A tally is an array of sums over matching rows, so tallies add up item by item. */
enum
{
	TALLY_OBSERVED,
	TALLY_MISSING,
	TALLY_SUM,     /* of the measure, over both */
	TALLY_SQUARES, /* of the number of rows that each stands for */
	TALLY_FEATURES /* those of observed rows, then those of missing rows */
};

static inline size_t
tally_size(const Completion *completion)
{
	return TALLY_FEATURES + 2 * (size_t) completion->nfeatures;
}

static inline double
tally_rows(const double *tally)
{
	return tally[TALLY_OBSERVED] + tally[TALLY_MISSING];
}

/* From 0 to 1, and a half for a tally that is worth ten equally weighted rows. */
static inline double
tally_reliability(const double *tally)
{
	double sample_size = tally_rows(tally) * tally_rows(tally) / tally[TALLY_SQUARES];

	return sample_size / (sample_size + 10);
}

/* Adds a share of a stored row, whose measure is `value`. */
extern void tally_add_row(double *tally, const Completion *completion, int64_t row, double share,
						  double value);

/* Sets each neighbour's shift, once the rows have their weights. */
extern void relevance_fit(Host *host, Completion *completion);

/*
 * Writes the [nfeatures] embedding of a tally that has rows, and returns its total relevance: the
 * number of true rows that match.  Unless it `predicts`, the weighted rows are taken for the truth.
 */
extern double relevance_embed(const Completion *completion, const double *tally, bool predicts,
							  float *embedding);

#endif
