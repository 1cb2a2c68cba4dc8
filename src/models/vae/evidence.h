/* What the networks alone believe: the ModelKind's unmasked callbacks. */
#ifndef UNLEARN_MODELS_VAE_EVIDENCE_H
#define UNLEARN_MODELS_VAE_EVIDENCE_H

#include "models/model.h"

extern double vae_belief(Host *scratch, const Model *model, const Box *box);
extern Scorer *vae_scorer(Host *host, const Model *model);

#endif
