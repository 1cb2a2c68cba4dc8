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
report_scans(const PlannerInfo *root, ScanEstimate *const *scans)
{
	Finding *findings = palloc0(root->simple_rel_array_size * sizeof(Finding));

	for (int i = 1; i < root->simple_rel_array_size; i++)
		if (scans[i] != NULL && !root->simple_rte_array[i]->inh)
			note_finding(root, findings, scans[i]);
	for (int i = 1; i < root->simple_rel_array_size; i++)
	{
		if (findings[i].model == NULL)
			findings[i].estimate = NO_ESTIMATE;
		if (OidIsValid(findings[i].table))
			report_add(findings[i]);
	}
}

/* A view's model knows a table as a whole, and not its partitions. */
static bool
may_be_in_view(PlannerInfo *root, RelOptInfo *rel)
{
	return setting_planner && rel->reloptkind == RELOPT_BASEREL &&
		   (is_plain_scan(root, rel) ||
			root->simple_rte_array[rel->relid]->relkind == RELKIND_PARTITIONED_TABLE) &&
		   scan_may_have_model(root, rel);
}

/* By range table index: the tables that a model may read, or for a report all.  NULL if none. */
static ScanEstimate **
list_scans(PlannerInfo *root, List **asked)
{
	ScanEstimate **scans = NULL;

	for (int i = 1; i < root->simple_rel_array_size; i++)
	{
		RelOptInfo *rel = root->simple_rel_array[i];

		if (!is_planned(rel) || rel->rtekind != RTE_RELATION)
			continue;

		const char *reason = reason_not_to_ask(root, rel);
		bool is_alone = bms_membership(root->all_baserels) == BMS_SINGLETON;
		bool in_view = (reason == NULL || !is_alone) && may_be_in_view(root, rel);

		if (reason != NULL && !in_view && !report_is_wanted())
			continue;
		if (scans == NULL)
			scans = (ScanEstimate **) palloc0(root->simple_rel_array_size * sizeof(ScanEstimate *));
		scans[i] = stock_estimate(root, rel, reason != NULL ? reason : NO_MODEL);
		scans[i]->may_be_in_view = in_view;
		if (reason == NULL)
			*asked = lappend(*asked, scans[i]);
	}
	return scans;
}

Level *
level_size(PlannerInfo *root)
{
	Level *level = palloc0(sizeof(Level));
	List *asked = NIL;
	ScanEstimate **scans = list_scans(root, &asked);

	level->root = root;
	if (scans == NULL)
		return level;
	scans_estimate(asked);
	level->joins = joins_prepare(root, scans);
	if (report_is_wanted())
		report_scans(root, scans);
	for (int i = 1; i < root->simple_rel_array_size; i++)
		if (scans[i] != NULL && scans[i]->model != NULL)
		{
			level->has_resized = true;
			resize(root, scans[i]->rel, clamp_row_est(scans[i]->rows));
		}
		else if (scans[i] != NULL && (scans[i]->joins == NULL || root->simple_rte_array[i]->inh))
			scans[i] = NULL;
	level->scans = scans;
	return level;
}
