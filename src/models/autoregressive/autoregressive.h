/* Naru (Yang et al. 2019): a network that predicts each column from those before it. */
#ifndef UNLEARN_MODELS_AUTOREGRESSIVE_H
#define UNLEARN_MODELS_AUTOREGRESSIVE_H

#include "models/model.h"

extern const ModelKind autoregressive_kind;

#endif
