/* Answers from the weighted rows and the network. */
#ifndef UNLEARN_MODELS_COMPLETION_ANSWERS_H
#define UNLEARN_MODELS_COMPLETION_ANSWERS_H

#include "models/pending.h"

/* ModelKind.answer.  Of the pending rows it heeds only which of the table's values have gone. */
extern const char *completion_answer(Host *scratch, Pending *pending, Filter filter,
									 double confidence, DirectAnswer *answer);

#endif
