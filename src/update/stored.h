/* A model as bytes: what every kind has, and then the kind's own. */
#ifndef UNLEARN_UPDATE_STORED_H
#define UNLEARN_UPDATE_STORED_H

#include "models/model.h"

extern Writer model_save(Host *host, const Model *model);

/* NULL if damaged.  The bytes must last as long as the model. */
extern Model *model_load(Host *host, const uint8_t *bytes, size_t size);

#endif
