/* What the links between filtered columns do to the chance of passing all filters. */
#ifndef UNLEARN_MODELS_TREE_COUPLING_H
#define UNLEARN_MODELS_TREE_COUPLING_H

#include "models/tree/factor.h"

/*
 * Writes, for each live lane, that chance divided by what independence gives.  False if no link
 * applies.  `spare` has two rows of lanes.
 */
extern bool couple_factors(Host *scratch, Index *index, const Factor *factors, int nfactors,
						   const Live *live, uint32_t *spare, float *ratios);

/* The same ratio from the affinities, for all cells that two filters cut. */
extern double couple_weakly(Host *scratch, Index *index, const Factor *factors, int nfactors);

#endif
