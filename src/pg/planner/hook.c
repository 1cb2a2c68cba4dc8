#include "postgres.h"

#include "pg/answers/holds.h"
#include "pg/planner/hook.h"

#include "optimizer/paths.h"
#include "optimizer/planner.h"

#include "pg/base/settings.h"
#include "pg/planner/level.h"
#include "pg/planner/paths.h"
#include "pg/planner/report.h"

/* One run of the planner.  Runs nest when it evaluates a function that holds queries. */
typedef struct Planning
{
	List *levels; /* that have been sized */
} Planning;

static Planning *planning;
static planner_hook_type next_planner;
static set_rel_pathlist_hook_type next_pathlist_hook;
static set_join_pathlist_hook_type next_join_hook;

static Level *
find_level(const PlannerInfo *root)
{
	for (int i = planning != NULL ? list_length(planning->levels) - 1 : -1; i >= 0; i--)
		if (((Level *) list_nth(planning->levels, i))->root == root)
			return list_nth(planning->levels, i);
	return NULL;
}

ScanEstimate *
hook_scan(const PlannerInfo *root, Index relid)
{
	return level_scan(find_level(root), relid);
}

static void
correct_paths(PlannerInfo *root, RelOptInfo *rel)
{
	Level *level = find_level(root);
	bool is_first = level == NULL;

	if (is_first)
	{
		level = level_size(root);
		planning->levels = lappend(planning->levels, level);
	}

	ScanEstimate *scan = level_scan(level, rel->relid);
	bool has_new_lookups = scan != NULL && paths_resize_lookups(scan);

	if (scan != NULL && (scan->model != NULL || has_new_lookups))
		paths_follow_model(scan);
	else if (is_first && level->has_resized && rel->ppilist != NIL && is_plain_scan(root, rel) &&
			 !scan_is_lookup(root, rel))
		paths_rebuild(root, rel);
}

/* Rebuilding discards paths, so the hooks that add their own come after it. */
static void
visit_paths(PlannerInfo *root, RelOptInfo *rel, Index relid, RangeTblEntry *entry)
{
	if (planning != NULL && (setting_planner || report_is_wanted()))
		correct_paths(root, rel);
	if (next_pathlist_hook != NULL)
		next_pathlist_hook(root, rel, relid, entry);
}

/* Paths that were costed with the old rows are built anew, and the next hook sees only those. */
static void
visit_join(PlannerInfo *root, RelOptInfo *join, RelOptInfo *outer, RelOptInfo *inner, JoinType type,
		   JoinPathExtraData *extra)
{
	const Level *level = find_level(root);

	if (level != NULL && level->joins != NULL &&
		joins_resize(level->joins, join, outer, inner, extra))
	{
		join->pathlist = join->partial_pathlist = join->ppilist = NIL;
		add_paths_to_joinrel(root, join, outer, inner, type, extra->sjinfo, extra->restrictlist);
	}
	else if (next_join_hook != NULL)
		next_join_hook(root, join, outer, inner, type, extra);
}

static PlannedStmt *
plan_query(Query *query, const char *text, int options, ParamListInfo params)
{
	Planning *outer = planning;
	Planning own = {NIL};
	PlannedStmt *plan;

	planning = &own;
	report_nest(1);
	cache_hold(true);
	PG_TRY();
	{
		plan =
			(next_planner != NULL ? next_planner : standard_planner)(query, text, options, params);
	}
	PG_FINALLY();
	{
		cache_hold(outer != NULL);
		report_nest(-1);
		planning = outer;
	}
	PG_END_TRY();
	cache_sweep();
	return plan;
}

void
hook_init(void)
{
	next_planner = planner_hook;
	planner_hook = plan_query;
	next_pathlist_hook = set_rel_pathlist_hook;
	set_rel_pathlist_hook = visit_paths;
	next_join_hook = set_join_pathlist_hook;
	set_join_pathlist_hook = visit_join;
}
