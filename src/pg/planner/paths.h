/* Builds a scan's paths anew, since PostgreSQL offers no hook between sizing and costing. */
#ifndef UNLEARN_PG_PATHS_H
#define UNLEARN_PG_PATHS_H

#include "pg/planner/scan.h"

/* For a scan whose own rows are unchanged, but whose index costs read those of other tables. */
extern void paths_rebuild(PlannerInfo *root, RelOptInfo *rel);

/* Corrects the rows of parameterized paths, and says whether any changed. */
extern bool paths_resize_lookups(const ScanEstimate *scan);

/* After that.  It also corrects the costs of B-tree and bitmap scans. */
extern void paths_follow_model(ScanEstimate *scan);

#endif
