#include "postgres.h"

#include "pg/planner/level.h"

#include "catalog/pg_class.h"
#include "optimizer/optimizer.h"

#include "pg/base/settings.h"
#include "pg/planner/report.h"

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
		return "the table has no model";
	if (rel->baserestrictinfo == NIL)
		return "the scan has no filter";
	return scan_is_lookup(root, rel) ? "the filter looks up a unique key" : NULL;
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
note_finding(const PlannerInfo *root, Finding *findings, Index relid, const ScanEstimate *scan)
{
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
report_findings(const PlannerInfo *root, Finding *findings)
{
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
	int size = root->simple_rel_array_size;
	Level *level = palloc0(sizeof(Level));
	Finding *findings = report_is_wanted() ? palloc0(size * sizeof(Finding)) : NULL;

	level->root = root;
	for (int i = 1; i < size; i++)
	{
		RelOptInfo *rel = root->simple_rel_array[i];

		if (!is_planned(rel) || rel->rtekind != RTE_RELATION || root->simple_rte_array[i]->inh)
			continue;

		ScanEstimate stock = {root, rel, rel->rows, rel->rows,
							  .reason = reason_not_to_ask(root, rel)};
		ScanEstimate *scan = stock.reason == NULL ? scan_estimate(root, rel) : &stock;

		if (findings != NULL)
			note_finding(root, findings, i, scan);
		if (scan->model == NULL)
			continue;
		if (level->scans == NULL)
			level->scans = (ScanEstimate **) palloc0(size * sizeof(ScanEstimate *));
		level->scans[i] = scan;
		resize(root, rel, clamp_row_est(scan->rows));
	}
	if (findings != NULL)
		report_findings(root, findings);
	return level;
}
