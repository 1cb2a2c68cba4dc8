/*
 * The rows that a model expects a filtered scan of one table or partition to return.
 *
 * Nothing here raises an error or waits for a lock: whatever goes wrong leaves PostgreSQL's
 * estimate.
 */
#ifndef UNLEARN_PG_SCAN_H
#define UNLEARN_PG_SCAN_H

#include "nodes/pathnodes.h"

typedef struct ScanEstimate
{
	PlannerInfo *root;
	RelOptInfo *rel;
	double stock_rows;
	double rows;        /* not rounded */
	const char *model;  /* NULL if the rows are PostgreSQL's */
	const char *reason; /* why they are, or why some clauses were left to it; may be NULL */
	Index source;       /* the range table entry of the model's table: this one, or one above it */
	bool may_be_in_view;
	struct Joins *joins; /* NULL unless a model may know its joins */

	/* Private to scan.c */
	int32 model_id;
	List *bounds;      /* of a partition: those that the model can apply */
	Bitmapset *loose;  /* the columns of its other bounds */
	double population; /* the model's rows within those bounds */
	List *corrections; /* that are known already */
} ScanEstimate;

/* Whether the table may have a model.  Quick enough for every planned scan. */
extern bool scan_may_have_model(PlannerInfo *root, const RelOptInfo *rel);

/* Whether the scan names its rows, by a unique key or a cursor. */
extern bool scan_is_lookup(PlannerInfo *root, RelOptInfo *rel);

/* Replaces PostgreSQL's rows, or else the reason, in each ScanEstimate whose table has a model. */
extern void scans_estimate(List *scans);

/* What PostgreSQL's selectivity for some clauses on a modelled scan is to be multiplied by. */
extern double scan_correction(ScanEstimate *scan, List *clauses);

/* The modelled views that read the table.  May raise errors. */
extern List *scan_views(const PlannerInfo *root, const RelOptInfo *rel);

/*
 * Returns NULL, or what kept the call from finishing.  Conditions run on values that the query may
 * never meet, and an error's message can quote one, so only its code is told.
 */
extern const char *scan_guarded(void (*call)(void *argument), void *argument);

/* The entry that a partition or a UNION ALL branch belongs to, or NULL. */
static inline AppendRelInfo *
membership_of(const PlannerInfo *root, Index relid)
{
	return root->append_rel_array != NULL ? root->append_rel_array[relid] : NULL;
}

/* The entry of the partitioned table above, or 0. */
extern Index partitioned_parent(const PlannerInfo *root, Index relid);

#endif
