/*
 * The option "complete" of a kind that reads its table's neighbours: {table: filter}.
 *
 * It is stored with qualified names and respelled filters, so that it means the same to the worker
 * and after a restore.  The definition's bases are its tables, in the same order.
 */
#ifndef UNLEARN_PG_NEIGHBOURS_COMPLETE_H
#define UNLEARN_PG_NEIGHBOURS_COMPLETE_H

#include "nodes/parsenodes.h"

#include "pg/catalog/shape.h"

static inline bool
definition_has_neighbours(const Definition *definition)
{
	return definition->kind->gather != NULL;
}

/*
 * For a definition that a user has just written or altered: checks its options, foreign keys and
 * privileges, respells the option, and adds the keys to its columns.  Other kinds are left alone.
 * A restored one is only checked, and not for its foreign keys, which come later.
 */
extern void complete_take(Definition *definition, bool is_restored);

extern List *complete_bases(const Definition *definition);

/* The stored filter of the definition's nth base. */
extern const char *complete_filter(const Definition *definition, int base);

/* The names of a base's columns that models can hold. */
extern List *complete_attributes(const Base *base);

/* Spells the option anew after a statement that may have renamed what it names. */
extern void complete_follow_rename(const Definition *definition, const Node *statement);

#endif
