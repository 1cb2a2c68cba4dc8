#include "postgres.h"

#include "pg/approximate/node.h"

#include "commands/explain.h"
#include "executor/executor.h"

#include "pg/approximate/circumstances.h"
#include "pg/approximate/solve.h"
#include "pg/base/compat.h"

typedef struct ApproximateState
{
	CustomScanState base;
	Solution solution;
	size_t next;      /* group */
	PlanState *exact; /* NULL if the solution stands */
} ApproximateState;

/* All is computed here, since in parallel mode, which may follow, errors cannot be caught. */
static void
begin(CustomScanState *node, EState *executor, int flags)
{
	ApproximateState *state = (ApproximateState *) node;
	const CustomScan *plan = (CustomScan *) node->ss.ps.plan;
	Problem problem = problem_unpack(plan->custom_private);

	state->solution.why_not = circumstances_forbid_running(executor->es_plannedstmt);
	if (state->solution.why_not == NULL)
		state->solution = problem_solve(&problem, executor->es_param_list_info);
	if (state->solution.model != NULL)
		return;
	state->exact = ExecInitNode(linitial(plan->custom_plans), executor, flags);
	node->custom_ps = list_make1(state->exact);
}

static TupleTableSlot *
next_group(ScanState *node)
{
	ApproximateState *state = (ApproximateState *) node;
	TupleTableSlot *slot = ExecClearTuple(node->ss_ScanTupleSlot);
	int width = slot->tts_tupleDescriptor->natts;

	if (state->next == state->solution.ngroups)
		return slot;

	const NullableDatum *values = state->solution.values + state->next++ * width;

	for (int i = 0; i < width; i++)
	{
		slot->tts_values[i] = values[i].value;
		slot->tts_isnull[i] = values[i].isnull;
	}
	return ExecStoreVirtualTuple(slot);
}

static bool
recheck(ScanState *node, TupleTableSlot *slot)
{
	return true;
}

static TupleTableSlot *
execute(CustomScanState *node)
{
	ApproximateState *state = (ApproximateState *) node;

	if (state->exact == NULL)
		return ExecScan(&node->ss, next_group, recheck);

	TupleTableSlot *slot = ExecProcNode(state->exact);

	/* The nodes above expect this node's kind of slot. */
	return TupIsNull(slot) ? NULL : ExecCopySlot(node->ss.ps.ps_ResultTupleSlot, slot);
}

static void
end(CustomScanState *node)
{
	ExecEndNode(((ApproximateState *) node)->exact);
}

static void
rescan(CustomScanState *node)
{
	ApproximateState *state = (ApproximateState *) node;

	state->next = 0;
	if (state->exact == NULL)
		return;
	if (node->ss.ps.chgParam != NULL)
		UpdateChangedParamSet(state->exact, node->ss.ps.chgParam);
	if (state->exact->chgParam == NULL)
		ExecReScan(state->exact);
}

static void
explain(CustomScanState *node, List *ancestors, ExplainState *output)
{
	const Solution *solution = &((ApproximateState *) node)->solution;

	if (solution->model != NULL)
		ExplainPropertyText("Model", solution->model, output);
	else
		ExplainPropertyText("Runs Exactly", solution->why_not, output);
}

static const CustomExecMethods execution = {.CustomName = APPROXIMATE_NODE_NAME,
											.BeginCustomScan = begin,
											.ExecCustomScan = execute,
											.EndCustomScan = end,
											.ReScanCustomScan = rescan,
											.ExplainCustomScan = explain};

static Node *
create_state(CustomScan *plan)
{
	ApproximateState *state = palloc0(sizeof(ApproximateState));

	NodeSetTag(state, T_CustomScanState);
	state->base.methods = &execution;
	return (Node *) state;
}

const CustomScanMethods approximate_node = {APPROXIMATE_NODE_NAME, create_state};
