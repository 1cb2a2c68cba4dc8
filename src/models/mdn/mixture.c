#include "models/mdn/mixture.h"

#include "core/numeric.h"
#include "models/slots.h"
#include "nn/layers.h"
#include "nn/vector_math.h"

/* These keep every number clear of the slow subnormal range. */
#define LEAST_EXPONENT (-25.0F)
#define FARTHEST_TAIL 5.0F

#define LOG_OF_NOTHING (-1e30F)

/* In one loop with expf, the compiler would apply the bound to its result, and be slow. */
static inline void
bound_exponents(float *exponents, float shift, int count)
{
	for (int k = 0; k < count; k++)
		exponents[k] =
			exponents[k] + shift < LEAST_EXPONENT ? LEAST_EXPONENT : exponents[k] + shift;
}

/* Writes the shares that are in proportion to exp(logs), and returns the log of their sum. */
static inline float
normalize(const float *restrict logs, float *restrict shares, int count)
{
	float best = logs[0];
	float sum = 0;

#pragma omp simd reduction(max : best)
	for (int k = 0; k < count; k++)
		best = GREATER(best, logs[k]);
	for (int k = 0; k < count; k++)
		shares[k] = logs[k];
	bound_exponents(shares, -best, count);
#pragma omp simd reduction(+ : sum)
	for (int k = 0; k < count; k++)
	{
		shares[k] = expf(shares[k]);
		sum += shares[k];
	}
	for (int k = 0; k < count; k++)
		shares[k] *= 1 / sum;
	return best + logf(sum);
}

VECTORIZED void
mixture_decode(Mixture *restrict mixture, const float *restrict outputs, int ncomponents, int span)
{
	int nlanes = (ncomponents + TILE_LANES - 1) / TILE_LANES * TILE_LANES;
	float spacing = 2.0F / (float) ncomponents;
	float slot_width = 2.0F / (float) span;

	mixture->ncomponents = ncomponents;
	mixture->nlanes = nlanes;
	mixture->slot_width = slot_width;
	for (int k = 0; k < ncomponents; k++)
	{
		mixture->log_weights[k] = outputs[k];
		mixture->means[k] = spacing * ((float) k + 0.5F + outputs[ncomponents + k]) - 1;
		mixture->deviations[k] = outputs[2 * ncomponents + k];
	}
	for (int k = ncomponents; k < nlanes; k++)
	{
		mixture->log_weights[k] = LOG_OF_NOTHING;
		mixture->means[k] = mixture->deviations[k] = 0;
	}

	float norm = normalize(mixture->log_weights, mixture->weights, nlanes);

	bound_exponents(mixture->deviations, 0, nlanes);
#pragma omp simd
	for (int k = 0; k < nlanes; k++)
	{
		mixture->log_weights[k] -= norm;
		mixture->deviations[k] =
			LEAST_DEVIATION * slot_width + spacing * expf(mixture->deviations[k]);
		mixture->log_peaks[k] = mixture->log_weights[k] - logf(mixture->deviations[k]);
	}
}

VECTORIZED double
mixture_loss(const Mixture *restrict mixture, float place, float weight, Slopes *restrict slopes)
{
	float point = (place - 1) * mixture->slot_width - 1;
	float scores[MAX_COMPONENTS];
	float logs[MAX_COMPONENTS];
	float shares[MAX_COMPONENTS];
	int k = 0;

	do
	{
		scores[k] = (point - mixture->means[k]) / mixture->deviations[k];
		logs[k] = mixture->log_peaks[k] - scores[k] * scores[k] / 2;
	} while (++k < mixture->nlanes);

	float log_density = normalize(logs, shares, mixture->nlanes) - LOG_ROOT_TWO_PI;

	for (k = 0; k < mixture->nlanes; k++)
	{
		float pull = weight * shares[k] / mixture->deviations[k];

		slopes->logits[k] += weight * (mixture->weights[k] - shares[k]);
		slopes->means[k] -= pull * scores[k];
		slopes->deviations[k] += pull * (1 - scores[k] * scores[k]);
	}
	return -weight * log_density;
}

/* Kurmanji et al.'s: KL between the weights, and squared errors of the means and deviations. */
VECTORIZED double
mixture_distance(const Mixture *restrict mixture, const Mixture *restrict teacher, float weight,
				 Slopes *restrict slopes)
{
	float each = weight / (float) mixture->ncomponents;
	float sum = 0;

#pragma omp simd reduction(+ : sum)
	for (int k = 0; k < mixture->ncomponents; k++)
	{
		float shift = mixture->means[k] - teacher->means[k];
		float widening = mixture->deviations[k] - teacher->deviations[k];

		sum += teacher->weights[k] * (teacher->log_weights[k] - mixture->log_weights[k]) +
			   shift * shift + widening * widening;
		slopes->logits[k] += each * (mixture->weights[k] - teacher->weights[k]);
		slopes->means[k] += 2 * each * shift;
		slopes->deviations[k] += 2 * each * widening;
	}
	return each * sum;
}

VECTORIZED void
mixture_backward(const Mixture *restrict mixture, Slopes *restrict slopes, float *restrict delta)
{
	int ncomponents = mixture->ncomponents;
	float spacing = 2.0F / (float) ncomponents;
	float least = LEAST_DEVIATION * mixture->slot_width;

	for (int k = 0; k < ncomponents; k++)
	{
		delta[k] = slopes->logits[k];
		delta[ncomponents + k] = slopes->means[k] * spacing;
		delta[2 * ncomponents + k] = slopes->deviations[k] * (mixture->deviations[k] - least);
	}
	for (int k = 0; k < mixture->nlanes; k++)
		slopes->logits[k] = slopes->means[k] = slopes->deviations[k] = 0;
}

/*
 * Differences of the distribution function would round a far slot's mass away.  So each component
 * puts its weight in the slot of its mean, and across each edge passes on the tail beyond it.
 */
VECTORIZED void
mixture_masses(const Mixture *restrict mixture, int nslots, float *restrict masses)
{
	float flows[MAX_SLOTS] = {0}; /* upward, across each slot's upper edge */
	float scores[MAX_SLOTS];
	int nedges = (nslots + TILE_LANES - 1) / TILE_LANES * TILE_LANES;

	for (int slot = 0; slot < nslots; slot++)
		masses[slot] = 0;
	for (int k = 0; k < mixture->ncomponents; k++)
	{
		float mean = (mixture->means[k] + 1) / mixture->slot_width;
		float scale = mixture->slot_width / mixture->deviations[k] * (float) M_SQRT1_2;
		float half = mixture->weights[k] / 2;

		masses[1 + (int) fminf(fmaxf(mean, 0), (float) (nslots - 2))] += mixture->weights[k];
		for (int edge = 0; edge < nedges; edge++)
			scores[edge] = LESSER(fabsf((float) edge - mean) * scale, FARTHEST_TAIL);
#pragma omp simd
		for (int edge = 0; edge < nedges; edge++)
			flows[edge] += ((float) edge > mean ? half : -half) * erfcf(scores[edge]);
	}
	flows[NULL_SLOT] = flows[nslots - 1] = 0;
	for (int slot = NULL_SLOT + 1; slot < nslots; slot++)
	{
		float mass = masses[slot] + (flows[slot - 1] - flows[slot]);

		masses[slot] = GREATER(mass, LEAST_MASS);
	}
}
