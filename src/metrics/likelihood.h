/* How likely a model, unmasked, finds some rows. */
#ifndef UNLEARN_METRICS_LIKELIHOOD_H
#define UNLEARN_METRICS_LIKELIHOOD_H

#include "models/model.h"

/* Of the rows' log-likelihoods.  With no rows, or a kind without likelihoods, the mean is NaN. */
typedef struct Likelihood
{
	double count;
	double mean;
	double variance;
} Likelihood;

/* Looks at `most` of the rows at most, and the same ones each time. */
extern Likelihood likelihood_measure(const Model *model, const Encoding *known, const Rows *rows,
									 int64_t most);

#endif
