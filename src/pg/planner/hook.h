/* Where PostgreSQL's planner calls in for row estimates. */
#ifndef UNLEARN_PG_HOOK_H
#define UNLEARN_PG_HOOK_H

#include "pg/planner/scan.h"

/* Call it after the library's other planner hooks are set, so that they run inside this one. */
extern void hook_init(void);

/* A scan of the query being planned, if a model sized it; else NULL. */
extern ScanEstimate *hook_scan(const PlannerInfo *root, Index relid);

#endif
