/* Makes each column of the synthetic rows follow the table's exact counts. */
#ifndef UNLEARN_MODELS_VAE_MARGINS_H
#define UNLEARN_MODELS_VAE_MARGINS_H

#include "models/vae/autoencoder.h"

/* Sets the fields' `fits` and `beliefs`, from the decoder and the encoding alone. */
extern void margins_fit(Host *scratch, Autoencoder *vae, const Encoding *encoding);

#endif
