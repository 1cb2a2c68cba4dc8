/* The Adam optimiser (Kingma and Ba 2015). */
#ifndef UNLEARN_NN_ADAM_H
#define UNLEARN_NN_ADAM_H

#include "core/host.h"

typedef struct Adam
{
	int64_t steps;
	float decay; /* a Network's */
	float *mean;
	float *square;

	/* Of the step under way */
	float rate;
	float kept;
} Adam;

extern Adam adam_start(Host *host, size_t nparameters, float decay);

extern void adam_begin_step(Adam *adam, double learning_rate);

/* Moves the parameters in [first, end) against the gradient, and clears it.  `pace` may be NULL. */
extern void adam_move(const Adam *adam, float *parameters, float *gradient, const float *pace,
					  size_t first, size_t end);

#endif
