/*
 * Progressive sampling: follows the likely values of some links down the chain, skipping the rest.
 *
 * At each link every path branches by token.  Branches that are heavy enough are all kept, with
 * their exact weights, and the others are thinned without bias (Fearnhead and Clifford 2003).  No
 * two paths are alike, and each computes a hidden unit once.  The last link is not sampled.
 */
#ifndef UNLEARN_MODELS_AUTOREGRESSIVE_PATHS_H
#define UNLEARN_MODELS_AUTOREGRESSIVE_PATHS_H

#include "models/autoregressive/made.h"

/* What is asked of one link.  Arrays have an item for each token. */
typedef struct Step
{
	int link;
	float *passing;  /* share of the token's rows that pass */
	float *marginal; /* its true share of the table, to correct the network's by; or NULL */
	float *emphasis; /* how much sampling should favour it; or NULL */
	bool even;       /* rare tokens need paths as much as common ones do */
	bool traced;     /* paths remember their token */
} Step;

typedef struct Path
{
	double weight;  /* share of the table */
	uint64_t trace; /* TOKEN_BITS for each traced step but the last, the latest lowest */
	float *chances; /* of each token of the last step, and of passing with it */
	float priority; /* its claim to be kept, against the other paths' */
	float *units;   /* every hidden layer, as far as it is known */
} Path;

/* The share of the table that passes a step that has marginals. */
extern double step_share(const Made *made, const Step *step);

/* Takes one or more steps, in the chain's order, and returns how many paths are left. */
extern int paths_follow(Host *scratch, const Made *made, const Step *steps, int nsteps,
						Path **paths);

#endif
