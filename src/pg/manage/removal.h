/* Takes a model away. */
#ifndef UNLEARN_PG_REMOVAL_H
#define UNLEARN_PG_REMOVAL_H

#include "pg/catalog/definition.h"

/* Everything but its receipts, and the triggers that only it needed. */
extern void model_remove(const Definition *definition);

#endif
