/* Tunes a network, and judges the result against what it was before, unmasked. */
#ifndef UNLEARN_UPDATE_CHECK_H
#define UNLEARN_UPDATE_CHECK_H

#include "update/update.h"

/*
 * `before` shares the model's state, and has its encoding from before the batch.  Methods that are
 * not meant to stand are not held to accuracy or forgetting.  Fails if the tuning diverges.
 */
extern Outcome tune_and_check(const Model *before, Model *model, const Method *method,
							  const Options *options, Batch *batch);

#endif
