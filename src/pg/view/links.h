/* Arranges a join's equalities into a tree of its tables. */
#ifndef UNLEARN_PG_JOIN_LINKS_H
#define UNLEARN_PG_JOIN_LINKS_H

#include "pg/view/join.h"

/* An equality between two tables, as the view has it. */
typedef struct Link
{
	const OpExpr *equality;
	Traced sides[2];
} Link;

/*
 * Sets the join's edges, and adds the filters that the links imply within a table.  Returns NULL,
 * or what the join uses that makes it no tree.
 */
extern const char *links_arrange(ViewJoin *join, const List *links);

#endif
