/* Uses a loaded model in every way that its kind allows, to see that nothing crashes or hangs. */
#ifndef UNLEARN_FUZZ_EXERCISE_H
#define UNLEARN_FUZZ_EXERCISE_H

#include "models/model.h"

extern void exercise_answers(Model *model, Random *random);

/* Changes the model, which is good for nothing afterwards. */
extern void exercise_update(Model *model, Random *random);

/* The options of a training that takes a moment. */
extern const Options brief_training;

#endif
