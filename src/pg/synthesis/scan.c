#include "postgres.h"

#include "pg/base/compat.h"
#include "pg/synthesis/scan.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "nodes/extensible.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "pg/synthesis/synthesize.h"

#define NODE_NAME "Synthetic Rows"

/* Preparing a model takes as long as handling so many rows; a join should not repeat it lightly. */
#define STARTUP_ROWS 10000

typedef struct SyntheticState
{
	CustomScanState base;
	List *arguments;       /* ExprStates */
	MemoryContext context; /* of one run */
	TupleDesc row;         /* NULL until the run has begun */
	Generator *generator;
	int64 left;
	bool keeps_seed; /* a rescan with the same arguments must give the same rows */
	uint64 seed;
} SyntheticState;

static set_rel_pathlist_hook_type next_hook;

static void
begin(CustomScanState *node, EState *executor, int flags)
{
	SyntheticState *state = (SyntheticState *) node;
	const CustomScan *plan = (CustomScan *) node->ss.ps.plan;
	Oid function = linitial_oid(plan->custom_private);

	if (!DatumGetBool(DirectFunctionCall2(has_function_privilege_id, ObjectIdGetDatum(function),
										  CStringGetTextDatum("EXECUTE"))))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FUNCTION, get_func_name(function));
	state->arguments = ExecInitExprList(plan->custom_exprs, &node->ss.ps);
	state->context =
		AllocSetContextCreate(CurrentMemoryContext, "unlearn synthesize", ALLOCSET_DEFAULT_SIZES);
}

/* A plan does not depend on the table whose type it returns, and may have outlived a column. */
static void
require_columns(const CustomScan *plan, TupleDesc row)
{
	ListCell *cell;

	foreach(cell, plan->custom_scan_tlist)
	{
		const Var *var = (Var *) ((TargetEntry *) lfirst(cell))->expr;

		if (var->varattno > row->natts ||
			(var->varattno > 0 && TupleDescAttr(row, var->varattno - 1)->atttypid != var->vartype))
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("type %s has changed since the query was planned",
						   format_type_be(row->tdtypeid)));
	}
}

static void
start_run(SyntheticState *state)
{
	const CustomScan *plan = (CustomScan *) state->base.ss.ps.plan;
	MemoryContext caller = MemoryContextSwitchTo(state->context);
	Oid type = exprType(linitial(plan->custom_exprs));
	Order order;

	LOCAL_FCINFO(call, SYNTHESIZE_ARGUMENTS);
	for (int i = 0; i < SYNTHESIZE_ARGUMENTS; i++)
		call->args[i].value = ExecEvalExpr(list_nth(state->arguments, i),
										   state->base.ss.ps.ps_ExprContext, &call->args[i].isnull);
	state->left = 0;
	if (synthesize_order(call, type, &order))
	{
		state->seed = order.seed = state->keeps_seed ? state->seed : order.seed;
		state->generator = generator_open(&order);
		state->left = order.rows;
	}
	state->row = lookup_rowtype_tupdesc_copy(type, -1);
	state->keeps_seed = true;
	require_columns(plan, state->row);
	MemoryContextSwitchTo(caller);
}

static TupleTableSlot *
next_row(ScanState *node)
{
	SyntheticState *state = (SyntheticState *) node;
	const List *columns = ((CustomScan *) node->ps.plan)->custom_scan_tlist;
	TupleTableSlot *slot = ExecClearTuple(node->ss_ScanTupleSlot);

	if (state->row == NULL)
		start_run(state);
	if (state->left == 0)
		return slot;
	state->left--;
	generator_next(state->generator);

	const Draft *draft = &state->generator->draft;
	MemoryContext caller = MemoryContextSwitchTo(node->ps.ps_ExprContext->ecxt_per_tuple_memory);

	for (int i = 0; i < list_length(columns); i++)
	{
		int index = ((Var *) ((TargetEntry *) list_nth(columns, i))->expr)->varattno - 1;

		slot->tts_isnull[i] = index >= 0 && draft->nulls[index];
		slot->tts_values[i] =
			index >= 0
				? draft->values[index]
				: HeapTupleGetDatum(heap_form_tuple(state->row, draft->values, draft->nulls));
	}
	MemoryContextSwitchTo(caller);
	return ExecStoreVirtualTuple(slot);
}

/* No row is rechecked: queries that lock rows keep the Function Scan. */
static TupleTableSlot *
execute(CustomScanState *node)
{
	return ExecScan(&node->ss, next_row, NULL);
}

static void
end_run(CustomScanState *node)
{
	SyntheticState *state = (SyntheticState *) node;

	MemoryContextReset(state->context);
	state->row = NULL;
	state->keeps_seed &= node->ss.ps.chgParam == NULL;
}

static const CustomExecMethods execution = {.CustomName = NODE_NAME,
											.BeginCustomScan = begin,
											.ExecCustomScan = execute,
											.EndCustomScan = end_run,
											.ReScanCustomScan = end_run};

static Node *
create_state(CustomScan *plan)
{
	SyntheticState *state = palloc0(sizeof(SyntheticState));

	NodeSetTag(state, T_CustomScanState);
	state->base.methods = &execution;
	return (Node *) state;
}

static const CustomScanMethods scanning = {NODE_NAME, create_state};

static FuncExpr *
call_in(const RangeTblEntry *entry)
{
	return (FuncExpr *) ((RangeTblFunction *) linitial(entry->functions))->funcexpr;
}

static Plan *
plan_path(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *targets, List *clauses,
		  List *children)
{
	const FuncExpr *call = call_in(planner_rt_fetch(rel->relid, root));
	CustomScan *plan = makeNode(CustomScan);
	ListCell *cell;

	plan->scan.plan.targetlist = targets;
	plan->scan.plan.qual = extract_actual_clauses(clauses, false);
	plan->custom_exprs = copyObject(call->args);
	plan->custom_private = list_make1_oid(call->funcid);
	plan->flags = path->flags;
	plan->methods = &scanning;
	foreach(cell, pull_var_clause((Node *) list_make2(rel->reltarget->exprs, plan->scan.plan.qual),
								  PVC_RECURSE_PLACEHOLDERS))
		if (((Var *) lfirst(cell))->varno == (int) rel->relid)
			plan->custom_scan_tlist =
				add_to_flat_tlist(plan->custom_scan_tlist, list_make1(lfirst(cell)));
	return &plan->scan.plan;
}

static const CustomPathMethods planning = {NODE_NAME, plan_path};

static bool
is_synthesize(const RangeTblEntry *entry)
{
	if (entry->rtekind != RTE_FUNCTION || entry->funcordinality ||
		list_length(entry->functions) != 1)
		return false;

	const FuncExpr *call = call_in(entry);
	FmgrInfo function;

	if (!IsA(call, FuncExpr) || call->funcid < FirstNormalObjectId ||
		list_length(call->args) != SYNTHESIZE_ARGUMENTS ||
		!OidIsValid(get_func_support(call->funcid)))
		return false;
	fmgr_info(call->funcid, &function);
	return function.fn_addr == unlearn_synthesize;
}

static void
replace_path(PlannerInfo *root, RelOptInfo *rel, Index index, RangeTblEntry *entry)
{
	if (next_hook != NULL)
		next_hook(root, rel, index, entry);
	if (root->rowMarks != NIL || !is_synthesize(entry) || list_length(rel->pathlist) != 1 ||
		((Path *) linitial(rel->pathlist))->pathtype != T_FunctionScan)
		return;

	CustomPath *path = makeNode(CustomPath);

	path->path = *(Path *) linitial(rel->pathlist);
	NodeSetTag(path, T_CustomPath);
	path->path.pathtype = T_CustomScan;
	path->path.startup_cost += STARTUP_ROWS * cpu_tuple_cost;
	path->path.total_cost += STARTUP_ROWS * cpu_tuple_cost;
	path->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	path->methods = &planning;
	rel->pathlist = list_make1(path);
}

void
synthetic_scan_init(void)
{
	RegisterCustomScanMethods(&scanning);
	next_hook = set_rel_pathlist_hook;
	set_rel_pathlist_hook = replace_path;
}
