/* Kind "vae": TVAE (Xu et al. 2019), a variational autoencoder that makes synthetic rows. */
#ifndef UNLEARN_MODELS_VAE_H
#define UNLEARN_MODELS_VAE_H

#include "models/model.h"

extern const ModelKind vae_kind;

#endif
