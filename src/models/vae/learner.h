/* The autoencoder as training sees it. */
#ifndef UNLEARN_MODELS_VAE_LEARNER_H
#define UNLEARN_MODELS_VAE_LEARNER_H

#include "models/vae/autoencoder.h"

extern Network *autoencoder_network(Host *scratch, Autoencoder *vae, const Encoding *encoding);

#endif
