#include "postgres.h"

#include "pg/base/attempt.h"
#include "pg/filter/probe.h"

#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

struct Probe
{
	const Shape *shape;
	int varno;
	int column;
	ExprState *state;
	ExprContext *context;
	ParamExecData value; /* stands in for the column */
};

typedef struct Monotone
{
	Oid function;
	int argument; /* that it grows with */
} Monotone;

/* Those that pass through local time step back where clocks change: see clock.h. */
static const Monotone monotone_functions[] = {
	{F_INT4_INT2, 0},
	{F_INT8_INT2, 0},
	{F_INT8_INT4, 0},
	{F_NUMERIC_INT2, 0},
	{F_NUMERIC_INT4, 0},
	{F_NUMERIC_INT8, 0},
	{F_NUMERIC_FLOAT4, 0},
	{F_NUMERIC_FLOAT8, 0},
	{F_FLOAT8_INT2, 0},
	{F_FLOAT8_INT4, 0},
	{F_FLOAT8_INT8, 0},
	{F_FLOAT8_FLOAT4, 0},
	{F_FLOAT8_NUMERIC, 0},
	{F_FLOOR_FLOAT8, 0},
	{F_FLOOR_NUMERIC, 0},
	{F_CEIL_FLOAT8, 0},
	{F_CEIL_NUMERIC, 0},
	{F_CEILING_FLOAT8, 0},
	{F_CEILING_NUMERIC, 0},
	{F_ROUND_FLOAT8, 0},
	{F_ROUND_NUMERIC, 0},
	{F_ROUND_NUMERIC_INT4, 0},
	{F_TRUNC_FLOAT8, 0},
	{F_TRUNC_NUMERIC, 0},
	{F_TRUNC_NUMERIC_INT4, 0},
	{F_DATE_TIMESTAMP, 0},
	{F_DATE_TIMESTAMPTZ, 0},
	{F_TIMESTAMP_DATE, 0},
	{F_TIMESTAMPTZ_DATE, 0},
	{F_TIMESTAMP_TIMESTAMPTZ, 0},
	{F_TIMESTAMPTZ_TIMESTAMP, 0},
	{F_INTERVAL_TIME, 0},
	{F_TIMEZONE_TEXT_TIMESTAMP, 1},
	{F_TIMEZONE_TEXT_TIMESTAMPTZ, 1},
	{F_TIMEZONE_INTERVAL_TIMESTAMP, 1},
	{F_TIMEZONE_INTERVAL_TIMESTAMPTZ, 1},
	{F_DATE_TRUNC_TEXT_TIMESTAMP, 1},
	{F_DATE_TRUNC_TEXT_TIMESTAMPTZ, 1},
	{F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT, 1},
	{F_DATE_BIN_INTERVAL_TIMESTAMP_TIMESTAMP, 1},
	{F_DATE_BIN_INTERVAL_TIMESTAMPTZ_TIMESTAMPTZ, 1},
};

/* These are monotone for the fields that never wrap around. */
static const Oid field_functions[] = {F_EXTRACT_TEXT_DATE,        F_EXTRACT_TEXT_TIMESTAMP,
									  F_EXTRACT_TEXT_TIMESTAMPTZ, F_DATE_PART_TEXT_DATE,
									  F_DATE_PART_TEXT_TIMESTAMP, F_DATE_PART_TEXT_TIMESTAMPTZ};

/* These are monotone without months: a month on, the last days of January all fall on one. */
static const Oid shifts[] = {F_TIMESTAMP_PL_INTERVAL, F_TIMESTAMP_MI_INTERVAL,
							 F_TIMESTAMPTZ_PL_INTERVAL, F_TIMESTAMPTZ_MI_INTERVAL};

/* These are monotone for a positive divisor. */
static const Oid divisions[] = {F_INT4DIV,   F_INT8DIV,    F_INT84DIV,   F_INT48DIV,
								F_FLOAT8DIV, F_FLOAT48DIV, F_NUMERIC_DIV};

static Node *
replace_column(Node *node, void *context)
{
	Probe *probe = context;
	int column = node != NULL ? shape_match(probe->shape, node, probe->varno) : -1;

	if (column < 0)
		return expression_tree_mutator(node, replace_column, context);

	Param *value = makeNode(Param);

	probe->column = column;
	value->paramkind = PARAM_EXEC;
	value->paramtype = exprType(node);
	value->paramtypmod = exprTypmod(node);
	value->paramcollid = exprCollation(node);
	value->location = -1;
	return (Node *) value;
}

Probe *
probe_create(const Shape *shape, Node *expression, int varno)
{
	Probe *probe = palloc(sizeof(Probe));

	*probe = (Probe){.shape = shape, .varno = varno, .context = CreateStandaloneExprContext()};
	probe->state =
		ExecInitExpr(expression_planner((Expr *) replace_column(expression, probe)), NULL);
	probe->context->ecxt_param_exec_vals = &probe->value;
	return probe;
}

/* Whether an error's text is fixed, or can only repeat the expression's own constants. */
static bool
holds_no_value(const ErrorData *error, const ColumnType *type)
{
	int code = error->sqlerrcode;

	if (code == ERRCODE_INVALID_REGULAR_EXPRESSION || code == ERRCODE_OUT_OF_MEMORY)
		return true;

	/* A mistyped unit or time zone */
	if (code == ERRCODE_INVALID_PARAMETER_VALUE || code == ERRCODE_FEATURE_NOT_SUPPORTED)
		if (type->scale != SCALE_NONE)
			return true;
	return error->detail == NULL && error->message_id != NULL &&
		   strchr(error->message_id, '%') == NULL;
}

Datum
probe_at(Probe *probe, Datum value, bool value_is_null, bool *is_null)
{
	MemoryContext caller = CurrentMemoryContext;
	volatile Datum result = 0;

	ResetExprContext(probe->context);
	probe->value.value = value;
	probe->value.isnull = value_is_null;
	PG_TRY();
	{
		result = ExecEvalExprSwitchContext(probe->state, probe->context, is_null);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);

		const ErrorData *error = CopyErrorData();

		if (is_cancellation(error->sqlerrcode) ||
			holds_no_value(error, &probe->shape->columns[probe->column].type))
			PG_RE_THROW();
		FlushErrorState();
		ereport(ERROR, errcode(error->sqlerrcode),
				errmsg("the expression cannot be computed for some value of column \"%s\"",
					   probe->shape->columns[probe->column].name),
				errhint("Select the expression from the table to find the row."));
	}
	PG_END_TRY();
	return result;
}

Datum
evaluate_constant(Node *expression, bool *is_null)
{
	while (IsA(expression, RelabelType))
		expression = (Node *) ((RelabelType *) expression)->arg;
	if (!IsA(expression, Const))
		expression = (Node *) expression_planner((Expr *) expression);
	if (!IsA(expression, Const))
		return ExecEvalExpr(ExecInitExpr((Expr *) expression, NULL), CreateStandaloneExprContext(),
							is_null);
	*is_null = ((Const *) expression)->constisnull;
	return ((Const *) expression)->constvalue;
}

int
plain_column(const Shape *shape, Node *expression, int varno)
{
	int column = shape_match(shape, expression, varno);

	if (column < 0 && IsA(expression, RelabelType))
		return plain_column(shape, (Node *) ((RelabelType *) expression)->arg, varno);
	if (column < 0 && IsA(expression, CollateExpr))
		return plain_column(shape, (Node *) ((CollateExpr *) expression)->arg, varno);
	return column;
}

static const char *const growing_fields[] = {"year", "epoch", NULL};

/* An interval of 36 hours has no days, and its bin does not say which kind it holds. */
static const char *const interval_units[] = {"hour",   "hours",   "minute",       "minutes",
											 "second", "seconds", "milliseconds", NULL};

bool
names_one_of(const Node *argument, const char *const *names)
{
	if (!IsA(argument, Const) || ((const Const *) argument)->constisnull)
		return false;

	const char *field = TextDatumGetCString(((const Const *) argument)->constvalue);

	while (*names != NULL && pg_strcasecmp(field, *names) != 0)
		names++;
	return *names != NULL;
}

static bool
is_constant_without_months(Node *argument)
{
	bool is_null;

	if (contain_var_clause(argument))
		return false;

	Datum span = evaluate_constant(argument, &is_null);

	return is_null || DatumGetIntervalP(span)->month == 0;
}

static bool
is_positive_constant(Node *argument)
{
	bool is_null;
	Value value;

	if (contain_var_clause(argument))
		return false;

	Datum constant = evaluate_constant(argument, &is_null);

	if (is_null)
		return false;
	type_to_value(getBaseType(exprType(argument)), constant, &value);
	return value.number > 0 && isfinite(value.number);
}

int
growing_argument(Oid function, const List *arguments)
{
	for (size_t i = 0; i < lengthof(monotone_functions); i++)
		if (monotone_functions[i].function == function)
			return monotone_functions[i].argument;
	for (size_t i = 0; i < lengthof(field_functions); i++)
		if (field_functions[i] == function && names_one_of(linitial(arguments), growing_fields))
			return 1;
	if (function == F_DATE_TRUNC_TEXT_INTERVAL && names_one_of(linitial(arguments), interval_units))
		return 1;
	for (size_t i = 0; i < lengthof(shifts); i++)
		if (shifts[i] == function && is_constant_without_months(lsecond(arguments)))
			return 0;
	for (size_t i = 0; i < lengthof(divisions); i++)
		if (divisions[i] == function && is_positive_constant(lsecond(arguments)))
			return 0;
	return -1;
}

const List *
call_arguments(Node *call, Oid *function)
{
	if (IsA(call, FuncExpr))
	{
		*function = ((FuncExpr *) call)->funcid;
		return ((FuncExpr *) call)->args;
	}
	set_opfuncid(castNode(OpExpr, call));
	*function = ((OpExpr *) call)->opfuncid;
	return ((OpExpr *) call)->args;
}

bool
expression_is_monotone(const Shape *shape, Node *expression, int varno)
{
	if (plain_column(shape, expression, varno) >= 0)
		return true;
	if (!IsA(expression, OpExpr) && !IsA(expression, FuncExpr))
		return false;

	Oid function;
	const List *arguments = call_arguments(expression, &function);
	int growing = growing_argument(function, arguments);

	for (int i = 0; i < list_length(arguments) && growing >= 0; i++)
		if (i == growing ? !expression_is_monotone(shape, list_nth(arguments, i), varno)
						 : contain_var_clause(list_nth(arguments, i)))
			return false;
	return growing >= 0;
}
