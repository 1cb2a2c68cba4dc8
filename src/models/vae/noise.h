/* Normal noise in bulk. */
#ifndef UNLEARN_MODELS_VAE_NOISE_H
#define UNLEARN_MODELS_VAE_NOISE_H

#include "core/random.h"

/* Fills `noise` from the standard normal distribution. */
extern void draw_noise(float *noise, size_t count, Random *random);

#endif
