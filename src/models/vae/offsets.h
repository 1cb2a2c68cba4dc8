/*
 * Where in its mode a number lies.  Given a latent point the offset is logistic, around the
 * decoder's output and with a sharpness that each mode learns.  A cell's probability is that of its
 * stretch of offsets, so an output of 0 and a sharpness of 1 give every cell its share of the mode.
 */
#ifndef UNLEARN_MODELS_VAE_OFFSETS_H
#define UNLEARN_MODELS_VAE_OFFSETS_H

#include "models/vae/field.h"

/* One field of one pass.  Arrays are [count] unless they say otherwise. */
typedef struct Offsets
{
	const Field *field;
	int count;
	const float *centres;
	const float *sharpness; /* [nclasses] parameters */
} Offsets;

/*
 * Returns `weight` times the negative log probabilities of the cells within their modes.  Sets its
 * gradient by the centres, and adds that by the sharpness parameters.
 */
extern double offsets_loss(const Offsets *offsets, const int *cells, float weight, float *deltas,
						   float *sharpness_gradient);

/* Multiplies the odds of the cells' modes by the cells' probabilities within them. */
extern void offsets_narrow(const Offsets *offsets, const int *cells, float *odds);

/* Shares out the modes' odds, [nclasses][count], among their cells: [ncells][count]. */
extern void offsets_spread(const Offsets *offsets, const float *modes, float *cells);

#endif
