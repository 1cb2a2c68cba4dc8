/* What the networks alone believe: the ModelKind's unmasked callbacks. */
#ifndef UNLEARN_MODELS_VAE_EVIDENCE_H
#define UNLEARN_MODELS_VAE_EVIDENCE_H

#include "models/model.h"

extern double vae_belief(Host *scratch, const Model *model, const Box *box);
extern void vae_log_likelihood(Host *scratch, const Model *model, const Encoding *known,
							   const Rows *rows, double *logs);

#endif
