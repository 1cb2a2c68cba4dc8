/* Fits a sketch's networks to newly drawn and labelled queries.  The profiles must be finished. */
#ifndef UNLEARN_MODELS_SKETCH_FIT_H
#define UNLEARN_MODELS_SKETCH_FIT_H

#include "models/sketch/state.h"

/* From nothing, the kd-tree included. */
extern void sketch_fit(Model *model, const Options *options, const Rows *sample);

/* Only the leaves whose queries the batch touches.  False if the model should be trained anew. */
extern bool sketch_refit(Model *model, const Options *options, const Batch *batch);

#endif
