#include "postgres.h"

#include "pg/approximate/aggregates.h"

#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "pg/base/expression.h"
#include "pg/filter/probe.h"

/* Each takes a pass over the model. */
#define MAX_FRACTIONS 128

static const NamedSummary named_summaries[] = {{"count", SUMMARY_COUNT},
											   {"sum", SUMMARY_SUM},
											   {"avg", SUMMARY_AVG},
											   {"var_pop", SUMMARY_VAR_POP},
											   {"var_samp", SUMMARY_VAR_SAMP},
											   {"variance", SUMMARY_VAR_SAMP},
											   {"stddev_pop", SUMMARY_STDDEV_POP},
											   {"stddev_samp", SUMMARY_STDDEV_SAMP},
											   {"stddev", SUMMARY_STDDEV_SAMP},
											   {"percentile_cont", SUMMARY_PERCENTILE_CONT},
											   {"percentile_disc", SUMMARY_PERCENTILE_DISC}};

static bool
is_number(const Node *expression)
{
	ColumnType type;

	return type_describe(exprType(expression), -1, InvalidOid, &type) && type.is_number;
}

/* False for an order other than the type's own, or its reverse. */
static bool
read_order(const List *clauses, Aggregation *aggregation)
{
	Oid sorter = linitial_node(SortGroupClause, clauses)->sortop;
	const TypeCacheEntry *type =
		lookup_type_cache(exprType(aggregation->measure), TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);

	aggregation->descending = sorter == type->gt_opr;
	return sorter == type->lt_opr || sorter == type->gt_opr;
}

static bool
read_arguments(const Aggref *reference, AggregateCall *call)
{
	Aggregation *aggregation = &call->aggregation;

	if (reference->aggstar)
		return true;
	if (list_length(reference->args) != 1)
		return false;
	aggregation->measure = (Node *) linitial_node(TargetEntry, reference->args)->expr;
	if (reference->aggkind == AGGKIND_ORDERED_SET)
	{
		call->fractions = linitial(reference->aggdirectargs);
		return !contain_var_clause(call->fractions) &&
			   read_order(reference->aggorder, aggregation) &&
			   (aggregation->summary == SUMMARY_PERCENTILE_DISC || is_number(aggregation->measure));
	}
	if (aggregation->summary != SUMMARY_COUNT)
		return reference->aggdistinct == NIL && is_number(aggregation->measure);
	if (reference->aggdistinct != NIL)
	{
		aggregation->summary = SUMMARY_COUNT_DISTINCT;
		return read_order(reference->aggdistinct, aggregation);
	}
	if (!contain_var_clause(aggregation->measure))
	{
		call->conditions = list_make1(expression_not_null(aggregation->measure));
		aggregation->measure = NULL;
	}
	return true;
}

const char *
aggregate_read(const Aggref *reference, AggregateCall *call)
{
	const char *name = get_func_name(reference->aggfnoid);
	const NamedSummary *named = named_summaries;
	const NamedSummary *end = named + lengthof(named_summaries);

	while (named < end && strcmp(named->name, name) != 0)
		named++;
	if (named == end || reference->aggfnoid >= FirstUnpinnedObjectId)
		return psprintf("models do not answer the aggregate %s", name);
	*call = (AggregateCall){reference, {named->summary}};
	if (!read_arguments(reference, call))
		return psprintf("models do not answer this form of %s", name);
	if (reference->aggfilter != NULL)
		call->conditions = lappend(call->conditions, reference->aggfilter);

	const char *objection = expression_objection(
		(Node *) list_make3(call->aggregation.measure, call->conditions, call->fractions));

	return objection != NULL ? psprintf("%s uses %s", name, objection) : NULL;
}

/* A sum has no more decimals than its terms. */
static Datum
to_numeric(const Aggregation *aggregation, double number)
{
	Datum value = DirectFunctionCall1(float8_numeric, Float8GetDatum(number));
	int32 typmod = exprTypmod(aggregation->measure);

	if (aggregation->summary != SUMMARY_SUM)
		return value;
	if (getBaseTypeAndTypmod(exprType(aggregation->measure), &typmod) != NUMERICOID)
		return DirectFunctionCall2(numeric_round, value, Int32GetDatum(0));
	if (typmod < 0)
		return value;

	return DirectFunctionCall2(numeric_round, value, Int32GetDatum(numeric_scale_of(typmod)));
}

static Datum
to_datum(const Aggregation *aggregation, Oid type, const Figure *figure)
{
	Datum number = Float8GetDatum(figure->number);

	if (aggregation->summary == SUMMARY_PERCENTILE_DISC)
		return figure->value;
	if (type == NUMERICOID)
		return to_numeric(aggregation, figure->number);
	if (type == FLOAT8OID)
		return number;
	return DirectFunctionCall1(type == INT8OID ? dtoi8 : dtof, number);
}

static void
evaluate_into(const Aggregation *aggregation, Oid type, Groups *groups, MemoryContext results,
			  NullableDatum *values, int stride)
{
	Figure *figures = groups_aggregate(groups, aggregation);
	MemoryContext caller = MemoryContextSwitchTo(results);
	int16 length;
	bool by_value;

	get_typlenbyval(type, &length, &by_value);
	for (size_t i = 0; i < groups->count; i++, values += stride)
	{
		CHECK_FOR_INTERRUPTS();
		values->isnull = figures[i].is_null;
		if (!values->isnull)
			values->value = datumCopy(to_datum(aggregation, type, &figures[i]), by_value, length);
	}
	MemoryContextSwitchTo(caller);
	groups->scratch->release(groups->scratch, figures);
}

static void
evaluate_percentiles(const AggregateCall *call, ArrayType *array, Groups *groups,
					 MemoryContext results, NullableDatum *values, int stride)
{
	Aggregation aggregation = call->aggregation;
	int count = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
	Oid type = get_element_type(call->reference->aggtype);
	Datum elements[MAX_FRACTIONS];
	int16 length;
	bool by_value;
	char alignment;

	if (count == 0 || count > MAX_FRACTIONS || array_contains_nulls(array) ||
		(double) count * (double) groups->count > MAX_COMBINATIONS)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("an array of fractions is empty, too long or holds NULL"));

	NullableDatum *all = HOST_ARRAY(groups->scratch, NullableDatum, groups->count * count);

	for (int i = 0; i < count; i++)
	{
		aggregation.fraction = ((const float8 *) ARR_DATA_PTR(array))[i];
		groups_require_fraction(aggregation.fraction);
		evaluate_into(&aggregation, type, groups, CurrentMemoryContext, all + i, count);
	}
	get_typlenbyvalalign(type, &length, &by_value, &alignment);

	MemoryContext caller = MemoryContextSwitchTo(results);

	for (size_t i = 0; i < groups->count; i++, values += stride, all += count)
	{
		for (int j = 0; j < count; j++)
			elements[j] = all[j].value;
		values->isnull = all->isnull;
		if (!values->isnull)
			values->value = PointerGetDatum(construct_md_array(elements, NULL, ARR_NDIM(array),
															   ARR_DIMS(array), ARR_LBOUND(array),
															   type, length, by_value, alignment));
	}
	MemoryContextSwitchTo(caller);
}

void
aggregate_evaluate(const AggregateCall *call, Groups *groups, MemoryContext results,
				   NullableDatum *values, int stride)
{
	Aggregation aggregation = call->aggregation;
	bool is_null = false;
	Datum fractions = call->fractions != NULL ? evaluate_constant(call->fractions, &is_null) : 0;

	if (is_null)
		for (size_t i = 0; i < groups->count; i++)
			values[i * stride].isnull = true;
	else if (call->fractions != NULL && exprType(call->fractions) != FLOAT8OID)
		evaluate_percentiles(call, DatumGetArrayTypeP(fractions), groups, results, values, stride);
	else
	{
		aggregation.fraction = call->fractions != NULL ? DatumGetFloat8(fractions) : 0;
		groups_require_fraction(aggregation.fraction);
		evaluate_into(&aggregation, call->reference->aggtype, groups, results, values, stride);
	}
}
