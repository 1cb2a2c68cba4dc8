/* Loads a model's current version, and checks that it fits its table. */
#ifndef UNLEARN_PG_STORED_MODEL_H
#define UNLEARN_PG_STORED_MODEL_H

#include "pg/catalog/shape.h"
#include "pg/catalog/state.h"

typedef enum ModelUse
{
	USE_TO_ANSWER, /* it may lie in memory that other connections read */
	USE_TO_CHANGE
} ModelUse;

/* NULL if it is damaged.  That of a truncated table has no rows, and no state of its kind. */
extern Model *stored_model_load(Host *host, const Definition *definition, const Shape *shape,
								const State *state, Snapshot snapshot, ModelUse use);

/* Whether a loaded column holds values of that type. */
extern bool stored_column_fits(const Column *column, const ColumnType *type);

#endif
