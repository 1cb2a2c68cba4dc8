/* How many of each cell's rows pass a box's filters. */
#ifndef UNLEARN_MODELS_TREE_ESTIMATE_H
#define UNLEARN_MODELS_TREE_ESTIMATE_H

#include "models/tree/factor.h"

/* Its arrays are the index's workspace. */
typedef struct Estimate
{
	int nfactors;
	Factor *factors; /* cheapest first, without those that all rows pass; then a zeroed one */
	Live live;
	double rows;
	double variance;

	/* By live lane, under independence: a row's chances to fail no filter, and two or more. */
	float *passes;
	float *fails_twice;
	const float *ratios; /* by which links have multiplied `passes`, or NULL */

	double scale;      /* the factors' scales, which those chances leave out */
	double correction; /* multiplies the rows of cells where two filters can fail */
	double doubt;      /* multiplies the variance that chance alone would give */
	double blur;       /* variance for each row, from cut buckets */
} Estimate;

extern Estimate estimate_box(Host *scratch, Index *index, const Box *box);

/* `chance` is their variance before any doubt, and `blur` their own as a share of them. */
static inline void
estimate_add_rows(const Estimate *estimate, Partial *group, double rows, double chance, double blur)
{
	blur = rows * (estimate->blur + blur);
	group->rows += rows;
	group->variance += chance * estimate->doubt * estimate->scale * estimate->scale + blur;
	group->blur += blur;
}

#endif
