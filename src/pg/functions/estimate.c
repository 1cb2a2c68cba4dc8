/* The SQL functions that need groups or a distribution.  NULL arguments work as in approx.c. */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/tuplestore.h"

#include "pg/answers/ask.h"
#include "pg/answers/groups.h"
#include "pg/base/compat.h"
#include "pg/base/text_list.h"
#include "pg/shards/shards.h"

static const NamedSummary named_summaries[] = {{"count", SUMMARY_COUNT},
											   {"sum", SUMMARY_SUM},
											   {"avg", SUMMARY_AVG},
											   {"stddev", SUMMARY_STDDEV_SAMP},
											   {"median", SUMMARY_PERCENTILE_CONT}};

static Aggregate
learnable_as(const Aggregation *aggregation)
{
	switch (aggregation->summary)
	{
		case SUMMARY_COUNT:
			return AGGREGATE_COUNT;
		case SUMMARY_SUM:
			return AGGREGATE_SUM;
		case SUMMARY_AVG:
			return AGGREGATE_AVG;
		case SUMMARY_STDDEV_SAMP:
			return AGGREGATE_STDDEV;
		case SUMMARY_PERCENTILE_CONT:
			return aggregation->fraction == 0.5 ? AGGREGATE_MEDIAN : AGGREGATE_OTHER;
		default:
			return AGGREGATE_OTHER;
	}
}

static Figure *
figure_of_direct(const DirectAnswer *direct)
{
	Figure *figure = palloc(sizeof(Figure));

	*figure = (Figure){.is_null = direct->is_null,
					   .number = direct->number,
					   .has_bounds = direct->has_bounds,
					   .bounds = {direct->low, direct->high}};
	return figure;
}

static void
require_whole_join(const ModelView *view)
{
	bool is_sampled = view->pending->model->whole != NULL;

	if (is_sampled || view->pending->lags)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("model \"%s\" has no certain bounds %s", view->definition->name,
				   is_sampled ? "because it counts a sample of its join"
							  : "while changes to its join's tables are pending"),
			errhint("Use a confidence below 1%s.", is_sampled ? "" : ", or CALL unlearn.wait()"));
}

/* Sets the groups, and returns their figures. */
static Figure *
answer(Asked asked, Aggregation aggregation, Groups *groups)
{
	const Definition *definition = asked.view->definition;

	groups->view = asked.view;
	if (asked.direct != NULL)
	{
		groups->count = 1;
		return figure_of_direct(asked.direct);
	}
	if (aggregation.summary != SUMMARY_COUNT && aggregation.summary != SUMMARY_COUNT_DISTINCT)
		asked_require_number(&asked);
	if (groups->confidence == 1 && !definition->kind->has_bounds)
		definition_report_unable(definition, "has no certain bounds",
								 "Use a confidence below 1, or a model of kind tree.");
	if (groups->confidence == 1)
		require_whole_join(asked.view);
	if (asked.measure != NO_MEASURE)
		aggregation.measure = (Node *) asked.view->shape->columns[asked.measure].expression;
	groups->scratch = asked.scratch;
	groups->filter = asked.filter;
	groups->keys = asked.key_expressions;
	groups->is_grouped = asked.key_expressions != NIL;
	groups_find(groups, &aggregation);
	return groups_aggregate(groups, &aggregation);
}

/* `filter` is the place of that argument; all up to it are needed. */
static Figure
answer_call(FunctionCallInfo fcinfo, int filter, Aggregation aggregation)
{
	for (int i = 0; i <= filter; i++)
		if (PG_ARGISNULL(i))
			return (Figure){.is_null = true};

	Ask ask = ask_from_arguments(fcinfo, filter);

	ask.measure = TEXT_ARGUMENT(1);
	ask.aggregate = learnable_as(&aggregation);
	return *answer(ask_prepare(&ask), aggregation, &(Groups){0});
}

SQL_FUNCTION(approx_count_distinct)
{
	Figure figure = answer_call(fcinfo, 2, (Aggregation){SUMMARY_COUNT_DISTINCT});

	fcinfo->isnull = figure.is_null;
	PG_RETURN_INT64((int64) figure.number);
}

SQL_FUNCTION(approx_percentile)
{
	double fraction = PG_ARGISNULL(2) ? 0 : PG_GETARG_FLOAT8(2);

	groups_require_fraction(fraction);

	Figure figure =
		answer_call(fcinfo, 3, (Aggregation){SUMMARY_PERCENTILE_CONT, .fraction = fraction});

	fcinfo->isnull = figure.is_null;
	PG_RETURN_FLOAT8(figure.number);
}

static Summary
summary_by_name(const char *name)
{
	List *names = NIL;

	for (size_t i = 0; i < lengthof(named_summaries); i++)
	{
		if (name != NULL && pg_strcasecmp(name, named_summaries[i].name) == 0)
			return named_summaries[i].summary;
		names = lappend(names, unconstify(char *, named_summaries[i].name));
	}
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			name != NULL ? errmsg("unknown aggregate \"%s\"", name)
						 : errmsg("aggregate cannot be NULL"),
			errhint("The aggregates are: %s.", text_list_join(names)));
}

static void
check_arguments(const Ask *ask, Summary summary)
{
	if (!(ask->confidence > 0 && ask->confidence <= 1))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("confidence must be above 0 and at most 1"), errhint("Give 0.95 for 95%%."));
	if (summary != SUMMARY_COUNT && ask->measure == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("every aggregate but count needs a measure"),
				errhint("Name a column of numbers in the argument measure."));
	if (list_length(ask->keys) > MAX_GROUP_KEYS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("group_by may have at most %d items", MAX_GROUP_KEYS));
	if (list_member_ptr(ask->keys, NULL))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("group_by cannot contain NULL"));
}

/* A call of jsonb_build_object, which learns its arguments' types from the expression. */
static FunctionCallInfo
prepare_key_call(const Oid *types, const List *names)
{
	FunctionCallInfo call = palloc0(SizeForFunctionCallInfo(2 * MAX_GROUP_KEYS));
	FmgrInfo *function = palloc(sizeof(FmgrInfo));
	List *arguments = NIL;

	fmgr_info(F_JSONB_BUILD_OBJECT_ANY, function);
	InitFunctionCallInfoData(*call, function, 2 * list_length(names), InvalidOid, NULL, NULL);
	for (int i = 0; i < list_length(names); i++)
	{
		call->args[2 * i].value = CStringGetTextDatum(list_nth(names, i));
		arguments = lappend(arguments, makeNullConst(TEXTOID, -1, InvalidOid));
		arguments = lappend(arguments, makeNullConst(types[i], -1, InvalidOid));
	}
	fmgr_info_set_expr((Node *) makeFuncExpr(F_JSONB_BUILD_OBJECT_ANY, JSONBOID, arguments,
											 InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL),
					   function);
	return call;
}

typedef struct Output
{
	ReturnSetInfo *result;
	FunctionCallInfo key_call;
	MemoryContext row_context;
} Output;

static Output
output_start(FunctionCallInfo fcinfo, const Oid *key_types, const List *names)
{
	return (Output){
		(ReturnSetInfo *) fcinfo->resultinfo, prepare_key_call(key_types, names),
		AllocSetContextCreate(CurrentMemoryContext, "unlearn group", ALLOCSET_DEFAULT_SIZES)};
}

/* A version of 0 is shown as NULL. */
static void
put_group(const Output *output, const NullableDatum *key, const Figure *figure, const char *model,
		  int64 version)
{
	MemoryContext caller = MemoryContextSwitchTo(output->row_context);

	CHECK_FOR_INTERRUPTS();
	for (int i = 0; i < output->key_call->nargs / 2; i++)
		output->key_call->args[2 * i + 1] = key[i];

	Datum values[] = {FunctionCallInvoke(output->key_call), Float8GetDatum(figure->number),
					  Float8GetDatum(figure->bounds.low),   Float8GetDatum(figure->bounds.high),
					  CStringGetTextDatum(model),           Int64GetDatum(version)};
	bool nulls[] = {false, figure->is_null, !figure->has_bounds, !figure->has_bounds,
					false, version == 0};

	tuplestore_putvalues(output->result->setResult, output->result->setDesc, values, nulls);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(output->row_context);
}

static void
put_own_groups(FunctionCallInfo fcinfo, const Ask *ask, const Asked *asked, Aggregation aggregation)
{
	Groups groups = {.confidence = ask->confidence};
	const Figure *figures = answer(*asked, aggregation, &groups);
	int nkeys = list_length(ask->keys);
	NullableDatum key[MAX_GROUP_KEYS];
	Oid types[MAX_GROUP_KEYS];

	for (int i = 0; i < nkeys; i++)
		types[i] = groups.labels[i]->type;

	Output output = output_start(fcinfo, types, ask->keys);

	for (size_t group = 0; group < groups.count; group++)
	{
		for (int i = 0; i < nkeys; i++)
		{
			const Label *label = groups_key(&groups, group, i);

			key[i] = (NullableDatum){label->value, label->is_null};
		}
		put_group(&output, key, &figures[group], groups.view->definition->name,
				  groups.view->version);
	}
}

static void
put_pooled_groups(FunctionCallInfo fcinfo, const Ask *ask, const Parsed *parsed)
{
	Oid types[MAX_GROUP_KEYS];
	List *groups = shards_answer(ask, parsed, types);
	Output output = output_start(fcinfo, types, ask->keys);
	ListCell *cell;

	foreach(cell, groups)
	{
		const PooledGroup *group = lfirst(cell);

		put_group(&output, group->key, figure_of_direct(&group->answer), group->models, 0);
	}
}

SQL_FUNCTION(unlearn_estimate)
{
	InitMaterializedSRF(fcinfo, 0);
	if (PG_ARGISNULL(0) || PG_ARGISNULL(3))
		PG_RETURN_VOID();

	Aggregation aggregation = {summary_by_name(TEXT_ARGUMENT(1)), .fraction = 0.5};
	Ask ask = ask_from_arguments(fcinfo, 3);

	ask.measure = TEXT_ARGUMENT(2);
	ask.keys = PG_ARGISNULL(6) ? NIL : text_list_from_array(PG_GETARG_DATUM(6));
	ask.aggregate = learnable_as(&aggregation);
	ask.confidence = PG_ARGISNULL(7) ? 0 : PG_GETARG_FLOAT8(7);
	check_arguments(&ask, aggregation.summary);

	Asked asked = ask_prepare(&ask);

	if (asked.for_shards != NULL)
		put_pooled_groups(fcinfo, &ask, asked.for_shards);
	else
		put_own_groups(fcinfo, &ask, &asked, aggregation);
	PG_RETURN_VOID();
}
