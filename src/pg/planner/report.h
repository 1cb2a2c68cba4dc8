/* What planning tells unlearn.explain.  Outside that function nothing is kept. */
#ifndef UNLEARN_PG_REPORT_H
#define UNLEARN_PG_REPORT_H

#include "nodes/pg_list.h"

#define NO_ESTIMATE (-1.0)

/* A row of unlearn.explain */
typedef struct Finding
{
	Oid table;             /* InvalidOid if it is not about one table */
	const char *model;     /* NULL if none was used */
	double estimate;       /* rows, or NO_ESTIMATE */
	double stock_estimate; /* the same, by PostgreSQL alone */
	const char *reason;    /* why no model was used, or a remark on its use; may be NULL */
} Finding;

/* Whether unlearn.explain is planning a query, so that reasons are worth composing. */
extern bool report_is_wanted(void);

/* A run of the planner starts (1) or ends (-1).  Nested ones, maybe another role's, go untold. */
extern void report_nest(int change);

/* Copies the texts. */
extern void report_add(Finding finding);

/* That `model` answers an aggregate query or, if it is NULL, why none does. */
extern void report_approximation(Oid table, const char *model, const char *why_not);

/* The Findings of a call that plans, in the current context. */
extern List *report_collect(void (*plan)(void *argument), void *argument);

#endif
