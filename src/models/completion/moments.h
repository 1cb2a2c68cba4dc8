/* Weighted first and second moments of one neighbour's features. */
#ifndef UNLEARN_MODELS_COMPLETION_MOMENTS_H
#define UNLEARN_MODELS_COMPLETION_MOMENTS_H

#include "core/numeric.h"
#include "models/completion/completion.h"

/* Vectors here hold a constant 1 and then the features. */
#define MAX_TERMS (1 + MAX_FEATURES)

typedef struct Moments
{
	int nterms;
	double sums[MAX_TERMS][MAX_TERMS]; /* of products; only [i][j] with j <= i */
} Moments;

/* Linear functions of the terms that are uncorrelated, with mean 0 and variance 1. */
typedef struct Basis
{
	int count;
	double axes[MAX_FEATURES][MAX_TERMS];
} Basis;

extern Moments *moments_create(Host *host, int nfeatures);
extern void moments_add(Moments *moments, const uint8_t *features, double weight);
extern void moments_merge(Moments *moments, const Moments *other, double weight);

static inline double
moments_weight(const Moments *moments)
{
	return moments->sums[0][0];
}

/* The mean product of two terms.  The weight must be above 0. */
static inline double
moments_mean(const Moments *moments, int i, int j)
{
	return moments->sums[GREATER(i, j)][LESSER(i, j)] / moments_weight(moments);
}

/* Leaves out the features that are nearly constant, or nearly follow from earlier ones. */
extern Basis *moments_basis(Host *host, const Moments *moments);

#endif
