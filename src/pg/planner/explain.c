/* unlearn.explain: plans a query without running it, and tells what came from models. */
#include "postgres.h"

#include "executor/executor.h"
#include "funcapi.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"

#include "pg/base/compat.h"
#include "pg/base/expression.h"
#include "pg/base/text_list.h"
#include "pg/catalog/catalog.h"
#include "pg/planner/report.h"

enum
{
	EXPLAIN_RELATION,
	EXPLAIN_MODEL,
	EXPLAIN_ESTIMATE,
	EXPLAIN_STOCK_ESTIMATE,
	EXPLAIN_REASON,
	EXPLAIN_FIELDS
};

typedef struct Statement
{
	const char *text;
	List *queries;
} Statement;

static void
refuse_statement(void)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("unlearn.explain takes one SELECT, INSERT, UPDATE, DELETE or MERGE statement"),
			errhint("Pass the statement alone, without EXPLAIN."));
}

/* Parameters get their types from their context, and stay unknown as in a generic plan. */
static List *
analyze_text(const char *text)
{
	List *statements = pg_parse_query(text);
	Oid *types = NULL;
	int ntypes = 0;

	if (list_length(statements) != 1)
		refuse_statement();
	return pg_analyze_and_rewrite_varparams(linitial(statements), text, &types, &ntypes, NULL);
}

static void
plan_statement(void *argument)
{
	const Statement *statement = argument;
	ListCell *cell;

	foreach(cell, statement->queries)
	{
		Query *query = lfirst(cell);

		if (query->commandType != CMD_UTILITY)
		{
			PlannedStmt *plan = pg_plan_query(query, statement->text, CURSOR_OPT_PARALLEL_OK, NULL);

			require_plan_privileges(plan);
		}
		else if (query->querySource == QSRC_ORIGINAL)
			refuse_statement();
	}
}

static void
put_finding(const ReturnSetInfo *result, const Finding *finding)
{
	bool nulls[EXPLAIN_FIELDS] = {[EXPLAIN_RELATION] = !OidIsValid(finding->table),
								  [EXPLAIN_ESTIMATE] = finding->estimate < 0,
								  [EXPLAIN_STOCK_ESTIMATE] = finding->stock_estimate < 0};
	Datum values[EXPLAIN_FIELDS] = {[EXPLAIN_RELATION] = ObjectIdGetDatum(finding->table),
									[EXPLAIN_ESTIMATE] = Float8GetDatum(finding->estimate),
									[EXPLAIN_STOCK_ESTIMATE] =
										Float8GetDatum(finding->stock_estimate)};

	catalog_set_text(values, nulls, EXPLAIN_MODEL, finding->model);
	catalog_set_text(values, nulls, EXPLAIN_REASON, finding->reason);
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

SQL_FUNCTION(unlearn_explain)
{
	char *query = TEXT_ARGUMENT(0);
	ErrorContextCallback context = {error_context_stack, point_into_text, query};
	ListCell *cell;

	error_context_stack = &context;

	List *findings = report_collect(plan_statement, &(Statement){query, analyze_text(query)});

	error_context_stack = context.previous;
	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, findings)
		put_finding((ReturnSetInfo *) fcinfo->resultinfo, lfirst(cell));
	return 0;
}
