#include "postgres.h"

#include "pg/approximate/circumstances.h"

#include "access/xact.h"
#include "catalog/pg_class.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/planner.h"
#include "tcop/pquery.h"
#include "tcop/utility.h"
#include "utils/fmgroids.h"
#include "utils/rls.h"

#include "pg/approximate/domains.h"
#include "pg/base/compat.h"
#include "pg/base/settings.h"
#include "pg/catalog/definition.h"

#define WRITES "the statement, or one around it, writes or locks rows"
#define UNDER_POLICY "it runs inside a statement under row-level security"

/* A statement that is being planned or run.  It lives on the stack of its hook. */
typedef struct Frame
{
	const PlannedStmt *running; /* in the executor; judged only when needed */
	const char *forbids_nested;
	bool is_planning;
	const char *forbids_own;
	struct Frame *outer;
} Frame;

static Frame *innermost;

static planner_hook_type next_planner;
static ExecutorStart_hook_type next_start;
static ExecutorRun_hook_type next_run;
static ExecutorFinish_hook_type next_finish;
static ProcessUtility_hook_type next_utility;

#define WITHIN_FRAME(frame, call)                                                                  \
	do                                                                                             \
	{                                                                                              \
		Frame entered = frame;                                                                     \
                                                                                                   \
		entered.outer = innermost;                                                                 \
		innermost = &entered;                                                                      \
		PG_TRY();                                                                                  \
		{                                                                                          \
			call;                                                                                  \
		}                                                                                          \
		PG_FINALLY();                                                                              \
		{                                                                                          \
			innermost = entered.outer;                                                             \
		}                                                                                          \
		PG_END_TRY();                                                                              \
	} while (0)

typedef struct Survey
{
	int tables;
	bool locks_rows;
	bool has_aggregates;
	RangeTblEntry *view; /* that has a model, and counts as one table */
} Survey;

Oid
modelled_view_of(const RangeTblEntry *entry)
{
	if (entry->rtekind != RTE_SUBQUERY)
		return InvalidOid;

	const RangeTblEntry *view = view_entry_of(entry);

	return view->relkind == RELKIND_VIEW && definition_list_on(view->relid) != NIL ? view->relid
																				   : InvalidOid;
}

static bool
survey_query(Node *node, void *context)
{
	Survey *survey = context;

	if (node == NULL)
		return false;
	if (IsA(node, RangeTblEntry))
	{
		RangeTblEntry *entry = (RangeTblEntry *) node;

		survey->tables += entry->rtekind == RTE_RELATION && entry->relkind != RELKIND_VIEW;
		if (OidIsValid(modelled_view_of(entry)))
		{
			survey->view = entry;
			survey->tables++;
		}
		return false;
	}
	if (!IsA(node, Query))
		return expression_tree_walker(node, survey_query, context);
	survey->locks_rows |= ((Query *) node)->rowMarks != NIL;
	survey->has_aggregates |= ((Query *) node)->hasAggs;
	if (survey->view != NULL && survey->view->subquery == (Query *) node)
		return false;
	return query_tree_walker((Query *) node, survey_query, context, QTW_EXAMINE_RTES_BEFORE);
}

/* Planning takes the query apart, so it is judged first. */
static Frame
judge_query(Query *query)
{
	Survey survey = {0};

	if (query->commandType != CMD_SELECT || query->hasModifyingCTE || query->rowMarks != NIL)
		return (Frame){.forbids_nested = WRITES, .is_planning = true, .forbids_own = WRITES};

	Frame frame = {.forbids_nested = query->hasRowSecurity ? UNDER_POLICY : NULL,
				   .is_planning = true};

	if (!setting_approximate)
	{
		frame.forbids_own = "unlearn.approximate is off";
		return frame;
	}
	survey_query((Node *) query, &survey);
	if (survey.locks_rows)
		frame.forbids_own = WRITES;
	else if (survey.tables > 1)
		frame.forbids_own = "the statement reads several tables, or one table twice";
	else if (contain_volatile_functions((Node *) query))
		frame.forbids_own = "the statement calls a volatile function";

	/* As a barrier it is not merged into the query, so the aggregate still reads its columns. */
	if (frame.forbids_own == NULL && survey.has_aggregates && survey.view != NULL)
		survey.view->security_barrier = true;
	return frame;
}

static bool
utility_only_reads(const Node *utility)
{
	switch (nodeTag(utility))
	{
		case T_ExplainStmt:
		{
			const Node *inner =
				castNode(Query, ((const ExplainStmt *) utility)->query)->utilityStmt;

			return inner == NULL || utility_only_reads(inner);
		}
		case T_CopyStmt:
			return !((const CopyStmt *) utility)->is_from;
		case T_CallStmt:
		case T_DeclareCursorStmt:
		case T_DoStmt:
		case T_ExecuteStmt:
		case T_FetchStmt:
			return true;
		default:
			return false;
	}
}

static bool
only_reads(const PlannedStmt *statement)
{
	if (statement->commandType == CMD_UTILITY)
		return utility_only_reads(statement->utilityStmt);
	return statement->commandType == CMD_SELECT && !statement->hasModifyingCTE &&
		   statement->rowMarks == NIL;
}

/* Any function that such a statement calls may be part of a policy. */
static bool
reads_under_policies(const PlannedStmt *statement)
{
	ListCell *cell;

	foreach(cell, statement->rtable)
	{
		const RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind == RTE_RELATION &&
			check_enable_rls(entry->relid, InvalidOid, true) != RLS_NONE)
			return true;
	}
	return false;
}

static const char *
forbid_within(const Frame *frame)
{
	ListCell *cell;

	if (DatumGetInt32(OidFunctionCall0(F_PG_TRIGGER_DEPTH)) > 0)
		return "it runs inside a trigger";
	if (domain_check_may_be_running())
		return "it runs inside a function that a domain's constraint calls";
	if (InLocalUserIdChange() || InSecurityRestrictedOperation())
		return "it runs with another role's rights";
	if (MyBackendType != B_BACKEND || IsInParallelMode())
		return "it runs inside a background process or a parallel query";
	for (; frame != NULL; frame = frame->outer)
	{
		if (frame->forbids_nested != NULL)
			return frame->forbids_nested;
		if (frame->running != NULL && !only_reads(frame->running))
			return WRITES;
		if (frame->running != NULL && reads_under_policies(frame->running))
			return UNDER_POLICY;
	}

	/* The statement during which the library was loaded has no frame. */
	foreach(cell, ActivePortal != NULL ? ActivePortal->stmts : NIL)
		if (!only_reads(lfirst(cell)))
			return WRITES;
	return NULL;
}

const char *
circumstances_forbid_planning(void)
{
	if (innermost == NULL || !innermost->is_planning)
		return "its planning began before the library was loaded";
	return innermost->forbids_own != NULL ? innermost->forbids_own
										  : forbid_within(innermost->outer);
}

const char *
circumstances_forbid_running(const PlannedStmt *statement)
{
	if (!setting_approximate)
		return "unlearn.approximate is off";
	return forbid_within(innermost != NULL && innermost->running == statement ? innermost->outer
																			  : innermost);
}

static PlannedStmt *
on_planning(Query *query, const char *text, int options, ParamListInfo params)
{
	PlannedStmt *volatile plan = NULL;

	WITHIN_FRAME(judge_query(query), plan = next_planner(query, text, options, params));
	return plan;
}

static void
on_start(QueryDesc *query, int flags)
{
	WITHIN_FRAME((Frame){query->plannedstmt}, next_start(query, flags));
}

static void
on_run(EXECUTOR_RUN_PARAMETERS)
{
	WITHIN_FRAME((Frame){query->plannedstmt}, next_run(EXECUTOR_RUN_ARGUMENTS));
}

static void
on_finish(QueryDesc *query)
{
	WITHIN_FRAME((Frame){query->plannedstmt}, next_finish(query));
}

static void
on_utility(PlannedStmt *statement, const char *text, bool read_only_tree,
		   ProcessUtilityContext context, ParamListInfo params, QueryEnvironment *environment,
		   DestReceiver *receiver, QueryCompletion *completion)
{
	/* A procedure's ROLLBACK can free the statement while it runs, so it is judged now. */
	WITHIN_FRAME((Frame){.forbids_nested = only_reads(statement) ? NULL : WRITES},
				 next_utility(statement, text, read_only_tree, context, params, environment,
							  receiver, completion));
}

void
circumstances_init(void)
{
	domains_init();
	next_planner = planner_hook != NULL ? planner_hook : standard_planner;
	planner_hook = on_planning;
	next_start = ExecutorStart_hook != NULL ? ExecutorStart_hook : standard_ExecutorStart;
	ExecutorStart_hook = on_start;
	next_run = ExecutorRun_hook != NULL ? ExecutorRun_hook : standard_ExecutorRun;
	ExecutorRun_hook = on_run;
	next_finish = ExecutorFinish_hook != NULL ? ExecutorFinish_hook : standard_ExecutorFinish;
	ExecutorFinish_hook = on_finish;
	next_utility = ProcessUtility_hook != NULL ? ProcessUtility_hook : standard_ProcessUtility;
	ProcessUtility_hook = on_utility;
}
