/* Which of a scan's clauses a model may be asked about.  These functions may raise errors. */
#ifndef UNLEARN_PG_CLAUSES_H
#define UNLEARN_PG_CLAUSES_H

#include "pg/filter/compile.h"
#include "pg/planner/scan.h"

/* Clauses of a scan, sorted by whether any model might take them. */
typedef struct Clauses
{
	List *offered;      /* as the planner has them */
	List *conditions;   /* the same, with constants folded and in terms of the model's table */
	List *left;         /* to PostgreSQL */
	const char *reason; /* for one of those */
} Clauses;

/* Folding can run any stable function, and so plan other queries. */
extern Clauses clauses_sort(ScanEstimate *scan, const List *clauses);

/* Returns the offered clauses that were compiled, and adds the others to those left. */
extern List *clauses_taken(Clauses *clauses, const Compiled *compiled);

/* Why the role may not learn anything of an expression of the scan's columns, or NULL. */
extern const char *clauses_secrecy(PlannerInfo *root, RelOptInfo *rel, Node *expression);

/* Makes the scan's Vars those of the model's table, in place. */
extern void clauses_raise_vars(ScanEstimate *scan, Node *expression);

#endif
