#include "nn/softmax.h"

#include "core/numeric.h"
#include "nn/vector_math.h"

/* Odds below e^-30 of the best class's are raised to it: subnormal numbers are very slow. */
#define LEAST_LOGIT (-30.0F)

static inline float
odds_against_best(float logit, float best)
{
	float gap = logit - best;

	return expf(gap < LEAST_LOGIT ? LEAST_LOGIT : gap);
}

VECTORIZED void
softmax(const float *restrict logits, size_t nclasses, size_t count, float scale,
		float *restrict out, float *restrict norms)
{
	float sums[PASS_EXAMPLES] = {0};

	for (size_t i = 0; i < count; i++)
		norms[i] = logits[i];
	for (size_t k = 1; k < nclasses; k++)
		for (size_t i = 0; i < count; i++)
			norms[i] = GREATER(norms[i], logits[k * count + i]);
	for (size_t k = 0; k < nclasses; k++)
		for (size_t i = 0; i < count; i++)
		{
			out[k * count + i] = odds_against_best(logits[k * count + i], norms[i]);
			sums[i] += out[k * count + i];
		}
	for (size_t i = 0; i < count; i++)
	{
		norms[i] += logf(sums[i]);
		sums[i] = scale / sums[i];
	}
	for (size_t k = 0; k < nclasses; k++)
		for (size_t i = 0; i < count; i++)
			out[k * count + i] *= sums[i];
}

/* Takes the teacher's side off `delta`.  Returns the distance, but for the student's norms. */
VECTORIZED static double
follow_teacher(const Logits *logits, float weight)
{
	size_t size = (size_t) logits->nclasses * logits->count;
	float norms[PASS_EXAMPLES];
	float distance = 0;

	softmax(logits->teacher, logits->nclasses, logits->count, weight, logits->scratch, norms);
#pragma omp simd reduction(+ : distance)
	for (size_t i = 0; i < size; i++)
	{
		distance += logits->scratch[i] * (logits->teacher[i] - logits->student[i]);
		logits->delta[i] -= logits->scratch[i];
	}
	for (int i = 0; i < logits->count; i++)
		distance -= weight * norms[i];
	return distance;
}

double
softmax_objective(const Logits *logits, const int *targets, const Objective *objective)
{
	float weight = objective->loss + objective->distance;
	float norms[PASS_EXAMPLES];
	double total = 0;

	softmax(logits->student, logits->nclasses, logits->count, weight, logits->delta, norms);
	for (int i = 0; i < logits->count; i++)
	{
		size_t target = (size_t) targets[i] * logits->count + i;

		total += weight * norms[i] - objective->loss * logits->student[target];
		logits->delta[target] -= objective->loss;
	}
	if (objective->teacher != NULL)
		total += follow_teacher(logits, objective->distance);
	return total;
}

VECTORIZED void
softmax_odds(float *logits, int nclasses)
{
	float best = logits[0];

#pragma omp simd reduction(max : best)
	for (int i = 0; i < nclasses; i++)
		best = GREATER(best, logits[i]);
	for (int i = 0; i < nclasses; i++)
		logits[i] = odds_against_best(logits[i], best);
}
