/* The scans of one query level, all sized before any of them gets its final paths. */
#ifndef UNLEARN_PG_LEVEL_H
#define UNLEARN_PG_LEVEL_H

#include "pg/planner/joins.h"

typedef struct Level
{
	PlannerInfo *root;
	ScanEstimate **scans; /* by range table index; may be NULL */
	bool has_resized;
	Joins *joins; /* NULL if no model knows any */
} Level;

/* Sets the rows of every scan that a model can size, and of the tables and unions above them. */
extern Level *level_size(PlannerInfo *root);

/* NULL unless a model sized it, or may know its joins. */
static inline ScanEstimate *
level_scan(const Level *level, Index relid)
{
	return level != NULL && level->scans != NULL ? level->scans[relid] : NULL;
}

/* Whether it is read by the ordinary scans of a table: not sampled, foreign or proven empty. */
extern bool is_plain_scan(const PlannerInfo *root, RelOptInfo *rel);

#endif
