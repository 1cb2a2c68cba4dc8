/* Where PostgreSQL's planner calls in for row estimates. */
#ifndef UNLEARN_PG_HOOK_H
#define UNLEARN_PG_HOOK_H

#include "pg/planner/scan.h"

extern void hook_init(void);

/* A scan of the query being planned, if a model sized it; else NULL. */
extern ScanEstimate *hook_scan(const PlannerInfo *root, Index relid);

#endif
