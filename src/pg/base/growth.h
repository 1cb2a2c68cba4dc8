/*
 * Reckons what an expression will take before any of it runs.
 *
 * PostgreSQL caps each value at 1 GB, but not their number, and some functions fill one without
 * looking for interrupts.  The reckoning is rough: it is there to refuse bombs, not to budget.
 */
#ifndef UNLEARN_PG_GROWTH_H
#define UNLEARN_PG_GROWTH_H

#include "nodes/pg_list.h"

/* Raises an error if a raw tree is too deep, or if analysis would copy it to too great a size. */
extern void growth_check_raw(Node *raw, const List *params, const char *role);

/* Whether one evaluation of an analysed expression may build values that are too large. */
extern bool growth_is_excessive(Node *expression);

#endif
