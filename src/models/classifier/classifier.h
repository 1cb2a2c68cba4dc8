/* The kind "classifier": a tabular ResNet (Gorishniy et al. 2021) that predicts one column. */
#ifndef UNLEARN_MODELS_CLASSIFIER_H
#define UNLEARN_MODELS_CLASSIFIER_H

#include "models/model.h"

extern const ModelKind classifier_kind;

#endif
