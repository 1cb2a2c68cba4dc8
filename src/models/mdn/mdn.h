/* DBEst++ (Ma et al. 2021): a mixture density network of one number, given some categories. */
#ifndef UNLEARN_MODELS_MDN_H
#define UNLEARN_MODELS_MDN_H

#include "models/model.h"

extern const ModelKind mdn_kind;

#endif
