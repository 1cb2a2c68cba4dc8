#include "postgres.h"

#include "pg/planner/level.h"

#include "catalog/pg_class.h"
#include "optimizer/optimizer.h"

#include "pg/base/settings.h"
#include "pg/planner/report.h"

#define NO_MODEL "the table has no model"

static bool
is_planned(RelOptInfo *rel)
{
	return rel != NULL && IS_SIMPLE_REL(rel) && !IS_DUMMY_REL(rel);
}

bool
is_plain_scan(const PlannerInfo *root, RelOptInfo *rel)
{
	const RangeTblEntry *entry = root->simple_rte_array[rel->relid];

	return entry->rtekind == RTE_RELATION && !entry->inh && entry->tablesample == NULL &&
		   entry->relkind != RELKIND_FOREIGN_TABLE && is_planned(rel);
}

/* Why no model is asked, or NULL.  The cheapest tests come first. */
static const char *
reason_not_to_ask(PlannerInfo *root, RelOptInfo *rel)
{
	if (!setting_planner)
		return "unlearn.planner is off";
	if (!is_plain_scan(root, rel))
		return "it is not a plain scan of a table";
	if (!scan_may_have_model(root, rel))
		return NO_MODEL;
	if (rel->baserestrictinfo == NIL)
		return "the scan has no filter";
	return scan_is_lookup(root, rel) ? "the filter looks up a unique key" : NULL;
}

static ScanEstimate *
stock_estimate(PlannerInfo *root, RelOptInfo *rel, const char *reason)
{
	ScanEstimate *scan = palloc(sizeof(ScanEstimate));

	*scan = (ScanEstimate){root, rel, rel->rows, rel->rows, .reason = reason};
	return scan;
}

static void
resize(const PlannerInfo *root, RelOptInfo *rel, double rows)
{
	double change = rows - rel->rows;

	for (;;)
	{
		const AppendRelInfo *member = membership_of(root, rel->relid);

		rel->rows = clamp_row_est(rel->rows + change);

		rel->tuples = Max(rel->tuples, rel->rows);
		if (member == NULL)
			return;
		rel = root->simple_rel_array[member->parent_relid];
	}
}

/* Partitions are reported together, as the table that the query names. */
static void
note_finding(const PlannerInfo *root, Finding *findings, const ScanEstimate *scan)
{
	Index relid = scan->rel->relid;

	while (partitioned_parent(root, relid) != 0)
		relid = partitioned_parent(root, relid);

	Finding *finding = &findings[relid];

	if (!OidIsValid(finding->table) || (finding->model == NULL && scan->model != NULL))
	{
		finding->table = root->simple_rte_array[relid]->relid;
		finding->model = scan->model;
		finding->reason =
			scan->model != NULL && scan->reason != NULL
				? psprintf("part of the filter is left to PostgreSQL: %s", scan->reason)
				: scan->reason;
	}
	finding->estimate += clamp_row_est(scan->rows);
	finding->stock_estimate += scan->stock_rows;
}

static void
report_scans(const PlannerInfo *root, const List *scans)
{
	Finding *findings = palloc0(root->simple_rel_array_size * sizeof(Finding));
	ListCell *cell;

	foreach(cell, scans)
		note_finding(root, findings, lfirst(cell));
	for (int i = 1; i < root->simple_rel_array_size; i++)
	{
		if (findings[i].model == NULL)
			findings[i].estimate = NO_ESTIMATE;
		if (OidIsValid(findings[i].table))
			report_add(findings[i]);
	}
}

Level *
level_size(PlannerInfo *root)
{
	Level *level = palloc0(sizeof(Level));
	List *asked = NIL;
	List *passed_over = NIL; /* kept only for a report */
	ListCell *cell;

	level->root = root;
	for (int i = 1; i < root->simple_rel_array_size; i++)
	{
		RelOptInfo *rel = root->simple_rel_array[i];

		if (!is_planned(rel) || rel->rtekind != RTE_RELATION || root->simple_rte_array[i]->inh)
			continue;

		const char *reason = reason_not_to_ask(root, rel);

		if (reason == NULL)
			asked = lappend(asked, stock_estimate(root, rel, NO_MODEL));
		else if (report_is_wanted())
			passed_over = lappend(passed_over, stock_estimate(root, rel, reason));
	}
	scans_estimate(asked);
	foreach(cell, asked)
	{
		ScanEstimate *scan = lfirst(cell);

		if (scan->model == NULL)
			continue;
		if (level->scans == NULL)
			level->scans =
				(ScanEstimate **) palloc0(root->simple_rel_array_size * sizeof(ScanEstimate *));
		level->scans[scan->rel->relid] = scan;
		resize(root, scan->rel, clamp_row_est(scan->rows));
	}
	if (report_is_wanted())
		report_scans(root, list_concat(asked, passed_over));
	return level;
}
