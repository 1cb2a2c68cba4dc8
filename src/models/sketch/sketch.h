/* NeuroSketch (Zeighami, Shahabi and Sharan 2023): networks that learn one aggregate's answers. */
#ifndef UNLEARN_MODELS_SKETCH_H
#define UNLEARN_MODELS_SKETCH_H

#include "models/model.h"

extern const ModelKind sketch_kind;

#endif
