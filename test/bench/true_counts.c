/*
 * For the join benchmark only: makes the planner use given row counts for a query's scans and
 * joins.
 *
 * SET true_counts.rows = '120 7 16' gives the counts of the tables in FROM, in order.
 * SET true_counts.joins = '3 40 7 900' gives pairs of a join, as a bit for each table, and its
 * count.
 */
#include "postgres.h"

#include "fmgr.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "utils/guc.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

static char *given_rows;
static char *given_joins;
static set_rel_pathlist_hook_type next_hook;

/* All at once, because the cost of one table's index scans depends on the others' counts. */
static void
set_counts(PlannerInfo *root)
{
	char *at = given_rows;

	for (int i = 1; i < root->simple_rel_array_size; i++)
		if (root->simple_rel_array[i] != NULL)
			root->simple_rel_array[i]->rows = clamp_row_est(strtod(at, &at));
}

static void
rebuild_paths(PlannerInfo *root, RelOptInfo *rel)
{
	ListCell *cell;

	foreach(cell, rel->ppilist)
	{
		ParamPathInfo *info = lfirst(cell);
		Selectivity joining =
			clauselist_selectivity(root, info->ppi_clauses, rel->relid, JOIN_INNER, NULL);

		info->ppi_rows = clamp_row_est(rel->rows * joining);
	}
	rel->pathlist = NIL;
	add_path(rel, create_seqscan_path(root, rel, NULL, 0));
	create_index_paths(root, rel);
}

static void
use_true_counts(PlannerInfo *root, RelOptInfo *rel, Index index, RangeTblEntry *entry)
{
	if (given_rows[0] != '\0')
	{
		set_counts(root);
		rebuild_paths(root, rel);
	}
	if (next_hook != NULL)
		next_hook(root, rel, index, entry);
}

static void
use_true_join_counts(PlannerInfo *root, RelOptInfo *join, RelOptInfo *outer, RelOptInfo *inner,
					 JoinType type, JoinPathExtraData *extra)
{
	long tables = 0;

	for (int i = -1; (i = bms_next_member(join->relids, i)) >= 0;)
		tables |= 1L << (i - 1);
	for (char *at = given_joins; *at != '\0';)
	{
		bool is_this = strtol(at, &at, 10) == tables;
		double rows = clamp_row_est(strtod(at, &at));

		if (!is_this || rows == join->rows)
			continue;
		join->rows = rows;
		join->pathlist = join->ppilist = NIL;
		add_paths_to_joinrel(root, join, outer, inner, type, extra->sjinfo, extra->restrictlist);
	}
}

void
_PG_init(void)
{
	DefineCustomStringVariable("true_counts.joins", "Row counts of their joins.", NULL,
							   &given_joins, "", PGC_USERSET, 0, NULL, NULL, NULL);
	set_join_pathlist_hook = use_true_join_counts;
	DefineCustomStringVariable("true_counts.rows", "Row counts of the tables in FROM.", NULL,
							   &given_rows, "", PGC_USERSET, 0, NULL, NULL, NULL);
	next_hook = set_rel_pathlist_hook;
	set_rel_pathlist_hook = use_true_counts;
}
