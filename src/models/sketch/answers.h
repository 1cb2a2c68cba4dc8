/* A sketch's answers, corrected for pending changes. */
#ifndef UNLEARN_MODELS_SKETCH_ANSWERS_H
#define UNLEARN_MODELS_SKETCH_ANSWERS_H

#include "models/pending.h"

/* As ModelKind.answer. */
extern const char *sketch_answer(Host *scratch, Pending *pending, Filter filter, double confidence,
								 DirectAnswer *answer);

#endif
