/*
 * The conditions on a single row: the filter, CHECK constraints, domains and partition bounds.
 *
 * A row that fails the filter is dropped, which makes the rest conditional on it.  One that fails a
 * constraint is mended by as small a change as will do: dropping it would favour the rows that a
 * constraint says nothing of, such as those with NULLs.
 */
#ifndef UNLEARN_PG_CHECKS_H
#define UNLEARN_PG_CHECKS_H

#include "pg/synthesis/draft.h"

typedef struct Check
{
	const char *name; /* as in a message: check constraint "x"; NULL for the filter */
	Formula *condition;
	List *fields;      /* that may be changed to meet it, the least telling first */
	List *comparisons; /* see mend.c */
	bool is_studied;
} Check;

/* The filter's clauses come first.  Also tells the fields of their domains and conditions. */
extern List *checks_read(Draft *draft, Relation table, const List *partitions, Expr *filter);

extern bool check_holds(const Draft *draft, const Check *check);

/* Changes a field so that the check at `index` holds, and those before it still do. */
extern bool checks_mend(Draft *draft, const List *checks, int index);

#endif
