/* The foreign key between a model's table and one of its neighbours. */
#ifndef UNLEARN_PG_NEIGHBOURS_FOREIGN_KEY_H
#define UNLEARN_PG_NEIGHBOURS_FOREIGN_KEY_H

#include "core/source.h"
#include "pg/base/types.h"
#include "pg/catalog/definition.h"

typedef struct ForeignKey
{
	bool to_parent;
	List *own_columns; /* names */
	List *columns;     /* of the neighbour, in the same order */
	ColumnType *types;
} ForeignKey;

/*
 * It may be NOT VALID.  Of several it takes the one whose columns the model has.  Raises an error
 * if there is no one such, or if the types of its two sides differ.
 */
extern ForeignKey *foreign_key_find(const Definition *definition, Oid neighbour);

/* A Neighbour's `key_word`, where its `key_context` is the ForeignKey. */
extern int64_t foreign_key_word(const Neighbour *neighbour, int key, const Value *value);

#endif
