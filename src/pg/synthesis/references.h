/* Foreign keys.  A drawn key stays if its parent exists, and otherwise becomes one that does. */
#ifndef UNLEARN_PG_REFERENCES_H
#define UNLEARN_PG_REFERENCES_H

#include "pg/synthesis/draft.h"

typedef struct Reference
{
	const char *name;  /* as in a message */
	Bitmapset *fields; /* their indexes */
	bool is_unique;    /* it shares a field with a unique key, so rows may need a parent each */
	struct Parents *parents;
} Reference;

/* Also marks their fields. */
extern List *references_read(Draft *draft, Relation table);

/* Returns the first that no parent can be found for, or NULL. */
extern const Reference *references_settle(Draft *draft, const List *references);

/* Moves on to the next parent.  False once all have had their turn. */
extern bool reference_walk(Draft *draft, const Reference *reference);

/* Offers a finished row as a parent to those that follow, where the table refers to itself. */
extern void references_record(const Draft *draft, const List *references);

#endif
