/* The Adam optimiser (Kingma and Ba 2015). */
#ifndef UNLEARN_NN_ADAM_H
#define UNLEARN_NN_ADAM_H

#include "core/host.h"

typedef struct Adam
{
	size_t nparameters;
	int64_t steps;
	float decay;     /* a Network's */
	float *gradient; /* the caller adds to it between steps */
	float *mean;
	float *square;
} Adam;

extern Adam adam_start(Host *host, size_t nparameters, float decay);

/* Moves the parameters against the gradient, and clears it.  `pace` is a Network's. */
extern void adam_step(Adam *adam, float *parameters, double learning_rate, const float *pace);

#endif
