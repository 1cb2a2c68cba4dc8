/* Builds a scan's paths anew, since PostgreSQL offers no hook between sizing and costing. */
#ifndef UNLEARN_PG_PATHS_H
#define UNLEARN_PG_PATHS_H

#include "pg/planner/scan.h"

/* For a scan whose own rows are unchanged, but whose index costs read those of other tables. */
extern void paths_rebuild(PlannerInfo *root, RelOptInfo *rel);

/* Also corrects the rows of parameterized paths, and the costs of B-tree and bitmap scans. */
extern void paths_follow_model(ScanEstimate *scan);

#endif
