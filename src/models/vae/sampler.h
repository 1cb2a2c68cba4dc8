/* Synthetic rows from an autoencoder, inside any box. */
#ifndef UNLEARN_MODELS_VAE_SAMPLER_H
#define UNLEARN_MODELS_VAE_SAMPLER_H

#include "models/model.h"

extern Sampler *vae_sample(Host *scratch, const Model *model, const Box *box);

#endif
