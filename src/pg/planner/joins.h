/*
 * The rows of a query level's joins, from the models of views.
 *
 * A model says what share of the pairs of two inputs' rows join.  The inputs' own rows may come
 * from anywhere, so a join can mix modelled and other tables and conditions, in any order.
 */
#ifndef UNLEARN_PG_JOINS_H
#define UNLEARN_PG_JOINS_H

#include "pg/planner/scan.h"

typedef struct Joins Joins;

/*
 * `scans` is by range table index, with NULL for a table that has no model.  Filtered scans that no
 * model of their own has sized may be given a view's estimate.  NULL if no view's model knows any
 * of the joins.  Raises no error.
 */
extern Joins *joins_prepare(PlannerInfo *root, ScanEstimate **scans);

/* What PostgreSQL's selectivity is to be multiplied by, for clauses that join a scan to `outer`. */
extern double joins_correction(const ScanEstimate *scan, Relids outer, const List *clauses);

/* Call whenever paths are added to a join.  True if its rows have changed, which outdates them. */
extern bool joins_resize(Joins *joins, RelOptInfo *join, RelOptInfo *outer, RelOptInfo *inner,
						 const JoinPathExtraData *extra);

#endif
