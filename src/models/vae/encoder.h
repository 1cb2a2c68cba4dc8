/* The encoder at work: from rows of codes to normal distributions over latent points. */
#ifndef UNLEARN_MODELS_VAE_ENCODER_H
#define UNLEARN_MODELS_VAE_ENCODER_H

#include "models/vae/autoencoder.h"

/* Stands for a code that the model lacks.  It adds nothing to the encoder's input. */
#define NO_CELL (-1)

/* The rows of one pass. */
typedef struct Inputs
{
	const Autoencoder *vae;
	int count;
	int (*cells)[PASS_EXAMPLES]; /* [nfields] */
	float *by_example;           /* [count][width] of the first hidden layer */
} Inputs;

extern Inputs inputs_allocate(Host *scratch, const Autoencoder *vae);
extern void inputs_read(Inputs *inputs, const Encoding *encoding, const Code *rows, int count);

/* Leaves means and then log deviations in the outputs, each [latent][count]. */
extern void encoder_forward(const Inputs *inputs, const float *parameters, const Signals *signals);

extern void encoder_backward(const Inputs *inputs, float *gradient, const Signals *signals,
							 const Signals *deltas);

/* Sets `size` coordinates of points to the means, plus the noise times the deviations. */
extern void place_points(const float *outputs, const float *noise, size_t size, float *points);

#endif
