/* Distributions over classes, and the losses on them. */
#ifndef UNLEARN_NN_SOFTMAX_H
#define UNLEARN_NN_SOFTMAX_H

#include "nn/network.h"

/* The logits of one pass.  Arrays are [nclasses][count]. */
typedef struct Logits
{
	int nclasses;
	int count;
	float *student;
	float *teacher; /* used only if the objective has one */
	float *delta;
	float *scratch;
} Logits;

/* Sets `out` to `scale` times the probabilities, and `norms` to each example's log-sum-exp. */
extern void softmax(const float *restrict logits, size_t nclasses, size_t count, float scale,
					float *restrict out, float *restrict norms);

/*
 * Returns the objective summed over the examples, and sets `delta` to its gradient by the student's
 * logits.  The loss is the cross-entropy of `targets`, and the distance is KL(teacher | student).
 */
extern double softmax_objective(const Logits *logits, const int *targets,
								const Objective *objective);

/* Turns one example's logits into positive numbers in proportion to its probabilities. */
extern void softmax_odds(float *logits, int nclasses);

#endif
