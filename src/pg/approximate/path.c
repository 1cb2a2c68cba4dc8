#include "postgres.h"

#include "pg/approximate/path.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/planner.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/typcache.h"

#include "pg/answers/groups.h"
#include "pg/approximate/circumstances.h"
#include "pg/approximate/node.h"
#include "pg/approximate/solve.h"
#include "pg/base/expression.h"
#include "pg/base/settings.h"
#include "pg/planner/report.h"

/* A pass over a model, in the planner's units.  It stays far below the threshold for JIT. */
#define MODEL_COST 10.0

static create_upper_paths_hook_type next_hook;

/* False if the FROM clause has a join, even one that the planner has removed. */
static bool
collect_clauses(Node *from, List **clauses)
{
	ListCell *cell;

	if (!IsA(from, FromExpr))
		return IsA(from, RangeTblRef);
	foreach(cell, ((FromExpr *) from)->fromlist)
		if (!collect_clauses(lfirst(cell), clauses))
			return false;
	*clauses = list_concat(*clauses, (List *) ((FromExpr *) from)->quals);
	return true;
}

/* False for an equality other than a type's own.  Constants divide nothing, and are left out. */
static bool
collect_keys(const Query *query, List **keys)
{
	ListCell *cell;

	foreach(cell, query->groupClause)
	{
		SortGroupClause *clause = lfirst(cell);
		Node *key = get_sortgroupclause_expr(clause, query->targetList);

		if (clause->eqop != lookup_type_cache(exprType(key), TYPECACHE_EQ_OPR)->eq_opr)
			return false;
		if (contain_var_clause(key))
			*keys = list_append_unique(*keys, key);
	}
	return true;
}

/* True if a column is read outside the keys and the aggregates. */
static bool
collect_aggregates(Node *node, void *context)
{
	Problem *problem = context;

	if (node == NULL || list_member(problem->keys, node))
		return false;
	if (IsA(node, Aggref))
	{
		problem->aggregates = list_append_unique(problem->aggregates, node);
		return false;
	}
	return IsA(node, Var) || IsA(node, PlaceHolderVar) || IsA(node, GroupingFunc) ||
		   expression_tree_walker(node, collect_aggregates, context);
}

static bool
reads_beyond_columns(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return ((Var *) node)->varattno <= 0;
	if (IsA(node, Param))
		return ((Param *) node)->paramkind != PARAM_EXTERN;
	return expression_tree_walker(node, reads_beyond_columns, context);
}

static bool
has_parameters(Node *node, void *context)
{
	return node != NULL &&
		   (IsA(node, Param) || expression_tree_walker(node, has_parameters, context));
}

/* Fills in the problem, still with the query's own varno.  Returns why it cannot, or NULL. */
static const char *
read_query(PlannerInfo *root, RelOptInfo *input, const RelOptInfo *output, Node *having,
		   Problem *problem)
{
	const Query *query = root->parse;
	const RangeTblEntry *entry = IS_SIMPLE_REL(input) ? planner_rt_fetch(input->relid, root) : NULL;

	if (entry != NULL)
		problem->table = entry->rtekind == RTE_RELATION ? entry->relid : modelled_view_of(entry);
	if (entry == NULL || !OidIsValid(problem->table) ||
		!collect_clauses((Node *) query->jointree, &problem->clauses))
		return "it aggregates something other than one table";
	problem->view_owner = input->userid;
	problem->is_grouped = query->groupClause != NIL;
	if (entry->securityQuals != NIL)
		return "the table is under row-level security";
	if (entry->tablesample != NULL)
		return "it samples the table";
	if (IS_DUMMY_REL(input))
		return "it reads no rows";
	if (query->groupingSets != NIL)
		return "it uses grouping sets";
	if (!collect_keys(query, &problem->keys))
		return "it groups by an operator of its own";
	if (list_length(problem->keys) > MAX_GROUP_KEYS)
		return psprintf("it groups by more than %d expressions", MAX_GROUP_KEYS);
	if (collect_aggregates((Node *) list_make2(output->reltarget->exprs, having), problem))
		return "it selects columns that are not grouped by";

	const char *objection =
		query->hasSubLinks
			? "a subquery"
			: expression_objection((Node *) list_make2(problem->clauses, problem->keys));

	if (objection == NULL && reads_beyond_columns(problem_expressions(problem), NULL))
		objection = "system columns, whole rows or an outer query's values";
	return objection != NULL ? psprintf("it uses %s", objection) : NULL;
}

/* A path's custom_private: the packed problem, the expressions of the scan tuple, and HAVING. */
static Plan *
make_plan(PlannerInfo *root, RelOptInfo *relation, CustomPath *path, List *targets, List *clauses,
		  List *children)
{
	CustomScan *plan = makeNode(CustomScan);
	ListCell *cell;

	plan->scan.plan.targetlist = targets;
	plan->scan.plan.qual = lthird(path->custom_private);
	plan->custom_plans = children;
	plan->custom_private = linitial(path->custom_private);
	plan->methods = &approximate_node;
	foreach(cell, lsecond(path->custom_private))
		plan->custom_scan_tlist = lappend(
			plan->custom_scan_tlist, makeTargetEntry((Expr *) copyObjectImpl(lfirst(cell)),
													 foreach_current_index(cell) + 1, NULL, false));
	return &plan->scan.plan;
}

static const CustomPathMethods planning = {APPROXIMATE_NODE_NAME, make_plan};

/* The setting asks for the estimate, so it does not compete on cost. */
static void
replace_paths(RelOptInfo *output, List *private)
{
	CustomPath *path = makeNode(CustomPath);

	set_cheapest(output);
	path->path.pathtype = T_CustomScan;
	path->path.parent = output;
	path->path.pathtarget = output->reltarget;
	path->path.rows = output->cheapest_total_path->rows;
	path->path.startup_cost = MODEL_COST;
	path->path.total_cost = MODEL_COST + cpu_tuple_cost * path->path.rows;
	path->custom_paths = list_make1(output->cheapest_total_path);
	path->custom_private = private;
	path->methods = &planning;
	output->pathlist = list_make1(path);
	output->partial_pathlist = NIL;
	set_cheapest(output);
}

static void
consider(PlannerInfo *root, RelOptInfo *input, RelOptInfo *output, Node *having)
{
	Problem problem = {0};
	const char *unfit = read_query(root, input, output, having, &problem);
	const char *forbidden = circumstances_forbid_planning();

	if (forbidden != NULL || unfit != NULL)
	{
		report_approximation(problem.table, NULL, forbidden != NULL ? forbidden : unfit);
		return;
	}

	List *scanned = list_concat_copy(problem.keys, problem.aggregates);
	List *packed = copyObject(problem_pack(&problem));

	problem = problem_unpack(packed);
	ChangeVarNodes(problem_expressions(&problem), (int) input->relid, 1, 0);

	/* Some limits show only in the answer itself. */
	Solution solution = report_is_wanted() && !has_parameters(problem_expressions(&problem), NULL)
							? problem_solve(&problem, NULL)
							: problem_check(&problem);

	report_approximation(problem.table, solution.model, solution.why_not);
	if (solution.model != NULL)
		replace_paths(output, list_make3(packed, scanned, having));
}

static void
visit_upper_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input, RelOptInfo *output,
				  void *extra)
{
	if (next_hook != NULL)
		next_hook(root, stage, input, output, extra);
	if (setting_approximate && stage == UPPERREL_GROUP_AGG && root->parse->hasAggs &&
		!IS_OTHER_REL(input))
		consider(root, input, output, ((GroupPathExtraData *) extra)->havingQual);
}

void
approximate_init(void)
{
	circumstances_init();
	RegisterCustomScanMethods(&approximate_node);
	next_hook = create_upper_paths_hook;
	create_upper_paths_hook = visit_upper_paths;
}
