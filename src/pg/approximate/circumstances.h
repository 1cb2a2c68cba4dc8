/*
 * When a query must run exactly whatever it asks: where its result could be stored, decide a
 * constraint or a policy, or reach code that runs with another role's rights.
 */
#ifndef UNLEARN_PG_CIRCUMSTANCES_H
#define UNLEARN_PG_CIRCUMSTANCES_H

#include "nodes/parsenodes.h"
#include "nodes/plannodes.h"

/* Starts following which statements are under way. */
extern void circumstances_init(void);

/* These give the reason, or NULL if approximating is allowed. */
extern const char *circumstances_forbid_planning(void);
extern const char *circumstances_forbid_running(const PlannedStmt *statement);

/* The view that a range table entry was rewritten from, if it has a model; or InvalidOid. */
extern Oid modelled_view_of(const RangeTblEntry *entry);

#endif
