#include "postgres.h"

#include "pg/planner/paths.h"

#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "utils/index_selfuncs.h"
#include "utils/selfuncs.h"

#include "pg/planner/hook.h"
#include "pg/planner/joins.h"

/* The index clauses that compare the table's columns with constants, exactly. */
typedef struct IndexConditions
{
	List *all;
	List *bounding; /* those that decide where the scan starts and ends */
} IndexConditions;

static bool
fixes_column(const RestrictInfo *clause)
{
	return clause->mergeopfamilies != NIL || IsA(clause->clause, ScalarArrayOpExpr) ||
		   (IsA(clause->clause, NullTest) &&
			((NullTest *) clause->clause)->nulltesttype == IS_NULL);
}

static IndexConditions
list_index_conditions(const IndexPath *path)
{
	IndexOptInfo *index = path->indexinfo;
	IndexConditions conditions = {NIL, NIL};
	int fixed = 0; /* leading columns */
	ListCell *cell;

	foreach(cell, path->indexclauses)
	{
		const IndexClause *clause = lfirst(cell);

		if (clause->indexcol == fixed && fixes_column(clause->rinfo))
			fixed++;
		if (clause->lossy || !bms_equal(clause->rinfo->clause_relids, index->rel->relids))
			continue;
		conditions.all = lappend(conditions.all, clause->rinfo);
		if (clause->indexcol <= fixed)
			conditions.bounding = lappend(conditions.bounding, clause->rinfo);
	}
	return (IndexConditions){add_predicate_to_index_quals(index, conditions.all),
							 add_predicate_to_index_quals(index, conditions.bounding)};
}

/* The model speaks of rows that pass the filter, so a low figure says nothing of the rest. */
static double
lookup_correction(const ScanEstimate *scan, const IndexPath *path)
{
	List *clauses = NIL;
	ListCell *cell;

	foreach(cell, path->indexclauses)
		clauses = lappend(clauses, lfirst_node(IndexClause, cell)->rinfo);

	double factor = joins_correction(scan, PATH_REQ_OUTER(&path->path), clauses);

	return path->indexinfo->unique ? 1 : Max(factor, 1);
}

/*
 * btcostestimate expects to visit the bounding clauses' share of its table's tuples, so it is shown
 * a copy of the table with as many as make that come out right.  Selectivities never read the copy.
 */
static void
cost_btree(PlannerInfo *root, IndexPath *path, double loop_count, Cost *startup_cost,
		   Cost *total_cost, Selectivity *selectivity, double *correlation, double *pages)
{
	ScanEstimate *scan = hook_scan(root, path->indexinfo->rel->relid);
	IndexConditions conditions = list_index_conditions(path);
	IndexPath scaled = *path;
	IndexOptInfo index = *path->indexinfo;
	RelOptInfo table = *index.rel;
	double lookups = scan != NULL ? lookup_correction(scan, path) : 1;

	scaled.indexinfo = &index;
	index.rel = &table;
	if (scan != NULL)
		table.tuples *= lookups * scan_correction(scan, conditions.bounding);
	btcostestimate(root, &scaled, loop_count, startup_cost, total_cost, selectivity, correlation,
				   pages);
	if (scan != NULL)
		*selectivity *= lookups * scan_correction(scan, conditions.all);
	CLAMP_PROBABILITY(*selectivity);
}

/*
 * BitmapAnd takes its indexes to be independent, yet it cannot find fewer rows than the scan
 * returns. Returns its bitmaps, since any of them alone may now be cheaper.
 */
static List *
recost_bitmap(PlannerInfo *root, RelOptInfo *rel, Path *path)
{
	if (!IsA(path, BitmapHeapPath) || path->param_info != NULL)
		return NIL;

	BitmapAndPath *bitmap = (BitmapAndPath *) ((BitmapHeapPath *) path)->bitmapqual;

	if (!IsA(bitmap, BitmapAndPath))
		return NIL;
	bitmap->bitmapselectivity = Max(bitmap->bitmapselectivity, rel->rows / rel->tuples);
	cost_bitmap_heap_scan(path, root, rel, NULL, &bitmap->path, 1);
	return bitmap->bitmapquals;
}

/* Adds what set_plain_rel_pathlist does to the index paths. */
static void
add_other_paths(PlannerInfo *root, RelOptInfo *rel)
{
	int workers =
		rel->consider_parallel && rel->lateral_relids == NULL
			? compute_parallel_worker(rel, rel->pages, -1, max_parallel_workers_per_gather)
			: 0;

	add_path(rel, create_seqscan_path(root, rel, rel->lateral_relids, 0));
	if (workers > 0)
		add_partial_path(rel, create_seqscan_path(root, rel, NULL, workers));
	(void) create_tidscan_paths(root, rel);
}

void
paths_rebuild(PlannerInfo *root, RelOptInfo *rel)
{
	rel->pathlist = rel->partial_pathlist = NIL;
	add_other_paths(root, rel);
	create_index_paths(root, rel);
}

bool
paths_resize_lookups(const ScanEstimate *scan)
{
	bool has_changed = false;
	ListCell *cell;

	foreach(cell, scan->rel->ppilist)
	{
		ParamPathInfo *info = lfirst(cell);
		double before = info->ppi_rows;
		double share = clauselist_selectivity(scan->root, info->ppi_clauses, (int) scan->rel->relid,
											  JOIN_INNER, NULL) *
					   joins_correction(scan, info->ppi_req_outer, info->ppi_clauses);

		info->ppi_rows = clamp_row_est(scan->rows * Min(share, 1));
		has_changed |= info->ppi_rows != before;
	}
	return has_changed;
}

void
paths_follow_model(ScanEstimate *scan)
{
	PlannerInfo *root = scan->root;
	RelOptInfo *rel = scan->rel;
	ListCell *cell;

	foreach(cell, rel->indexlist)
	{
		IndexOptInfo *index = lfirst(cell);

		if (index->amcostestimate == btcostestimate)
			index->amcostestimate = cost_btree;
	}
	rel->pathlist = rel->partial_pathlist = NIL;
	create_index_paths(root, rel);

	List *whole = rel->pathlist;
	List *partial = rel->partial_pathlist;
	List *bitmaps = NIL;

	rel->pathlist = rel->partial_pathlist = NIL;
	add_other_paths(root, rel);
	foreach(cell, whole)
	{
		bitmaps = list_concat(bitmaps, recost_bitmap(root, rel, lfirst(cell)));
		add_path(rel, lfirst(cell));
	}
	foreach(cell, partial)
	{
		(void) recost_bitmap(root, rel, lfirst(cell));
		add_partial_path(rel, lfirst(cell));
	}
	foreach(cell, bitmaps)
	{
		add_path(rel, (Path *) create_bitmap_heap_path(root, rel, lfirst(cell), NULL, 1, 0));
		if (rel->consider_parallel)
			create_partial_bitmap_paths(root, rel, lfirst(cell));
	}
}
