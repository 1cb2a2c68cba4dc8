#include "models/completion/moments.h"

#include <math.h>

/* What must be left of a feature's variance, in all and as a share, once the others are known. */
#define LEAST_VARIANCE 0.0025
#define LEAST_OWN_SHARE 0.09

Moments *
moments_create(Host *host, int nfeatures)
{
	Moments *moments = HOST_NEW(host, Moments);

	moments->nterms = 1 + nfeatures;
	return moments;
}

VECTORIZED void
moments_add(Moments *moments, const uint8_t *features, double weight)
{
	double terms[MAX_TERMS] = {1};

	for (int i = 1; i < moments->nterms; i++)
		terms[i] = features[i - 1] * (1 / FEATURE_UNIT);
	for (int i = 0; i < moments->nterms; i++)
	{
		double factor = weight * terms[i];

		if (factor == 0)
			continue;
#pragma omp simd
		for (int j = 0; j <= i; j++)
			moments->sums[i][j] += factor * terms[j];
	}
}

void
moments_merge(Moments *moments, const Moments *other, double weight)
{
	for (int i = 0; i < moments->nterms; i++)
		for (int j = 0; j <= i; j++)
			moments->sums[i][j] += weight * other->sums[i][j];
}

static double
mean_product(const Moments *moments, const double *axis, int term)
{
	double mean = 0;

	for (int i = 0; i < moments->nterms; i++)
		mean += axis[i] * moments_mean(moments, i, term);
	return mean;
}

/* Gram-Schmidt. */
Basis *
moments_basis(Host *host, const Moments *moments)
{
	Basis *basis = HOST_NEW(host, Basis);

	for (int term = 1; term < moments->nterms; term++)
	{
		double axis[MAX_TERMS] = {-moments_mean(moments, term, 0)};

		axis[term] = 1;

		double variance = mean_product(moments, axis, term);
		double own = variance;

		for (int earlier = 0; earlier < basis->count; earlier++)
		{
			double overlap = mean_product(moments, basis->axes[earlier], term);

			for (int i = 0; i < term; i++)
				axis[i] -= overlap * basis->axes[earlier][i];
			own -= overlap * overlap;
		}
		if (own < GREATER(LEAST_VARIANCE, LEAST_OWN_SHARE * variance))
			continue;
		for (int i = 0; i <= term; i++)
			basis->axes[basis->count][i] = axis[i] / sqrt(own);
		basis->count++;
	}
	return basis;
}
