#include "postgres.h"

#include "pg/base/growth.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#define MAX_DEPTH 1000
#define MAX_PARTS 2000000
#define MAX_BUILT_BYTES (64e6)

/* What a node, a column's value or a number is taken to need */
#define PART_BYTES 64

#define MOST_FORMAT_FLAGS 4
#define MOST_FORMAT_WIDTH 10000

typedef struct RawSize
{
	const List *params;
	const char *role;
	int depth;
	double copies; /* that analysis makes of the node at hand */
	double parts;
} RawSize;

/* Of an analysed node's arguments, of which the first few are kept apart. */
typedef struct Sizes
{
	int count;
	double first[3];
	double sum;
	double *built;
} Sizes;

typedef enum Growth
{
	GROWTH_DOUBLES, /* at most, as quoting and encoding do */
	GROWTH_ADDS,
	GROWTH_REPEATS,
	GROWTH_PADS,
	GROWTH_REPLACES,
	GROWTH_SEPARATES,
	GROWTH_FORMATS,
	GROWTH_UNKNOWN
} Growth;

static const struct
{
	const char *names; /* each between spaces */
	Growth growth;
} growths[] = {
	{" textcat textanycat anytextcat concat byteacat array_cat array_append array_prepend text "
	 "varchar lower upper initcap btrim ltrim rtrim substr substring left right split_part "
	 "translate jsonb_concat jsonb_object_field jsonb_array_element ",
	 GROWTH_ADDS},
	{" repeat ", GROWTH_REPEATS},
	{" lpad rpad bpchar bit ", GROWTH_PADS},
	{" replace regexp_replace array_replace ", GROWTH_REPLACES},
	{" array_to_string concat_ws ", GROWTH_SEPARATES},
	{" format ", GROWTH_FORMATS},
	{" array_fill ", GROWTH_UNKNOWN},
};

static const char *
literal_text(const Node *node, const List *params)
{
	if (IsA(node, A_Const) && !((const A_Const *) node)->isnull &&
		IsA(&((const A_Const *) node)->val, String))
		return ((const A_Const *) node)->val.sval.sval;

	int number = IsA(node, ParamRef) ? ((const ParamRef *) node)->number : 0;

	return number >= 1 && number <= list_length(params) ? list_nth(params, number - 1) : NULL;
}

static bool
measure_raw(Node *node, void *context)
{
	RawSize *size = context;

	if (node == NULL)
		return false;

	const char *text = literal_text(node, size->params);
	const A_Expr *operation = IsA(node, A_Expr) ? (A_Expr *) node : NULL;
	RawSize before = *size;

	size->parts += size->copies * (1 + (text != NULL ? (double) strlen(text) / PART_BYTES : 0));
	size->depth += !IsA(node, List);
	if (size->depth > MAX_DEPTH)
		ereport(ERROR, errcode(ERRCODE_STATEMENT_TOO_COMPLEX),
				errmsg("a %s may be nested at most %d deep", size->role, MAX_DEPTH));
	if (size->parts > MAX_PARTS)
		ereport(
			ERROR, errcode(ERRCODE_STATEMENT_TOO_COMPLEX),
			errmsg("a %s may have at most %d parts", size->role, MAX_PARTS),
			errdetail("IN and BETWEEN repeat their left side, and each %d bytes of a literal or "
					  "parameter count as a part.",
					  PART_BYTES));
	if (operation != NULL && operation->rexpr != NULL && IsA(operation->rexpr, List))
	{
		int sides = operation->kind == AEXPR_BETWEEN_SYM || operation->kind == AEXPR_NOT_BETWEEN_SYM
						? 2
						: 1;

		size->copies *= sides;
		measure_raw(operation->rexpr, size);
		size->copies *= list_length((List *) operation->rexpr);
		measure_raw(operation->lexpr, size);
	}
	else
		raw_expression_tree_walker(node, measure_raw, size);
	size->copies = before.copies;
	size->depth = before.depth;
	return false;
}

void
growth_check_raw(Node *raw, const List *params, const char *role)
{
	measure_raw(raw, &(RawSize){.params = params, .role = role, .copies = 1});
}

static Growth
growth_of(Oid function)
{
	char name[NAMEDATALEN + 2];

	snprintf(name, sizeof(name), " %s ", get_func_name(function));
	for (size_t i = 0; i < lengthof(growths); i++)
		if (strstr(growths[i].names, name) != NULL)
			return growths[i].growth;
	return GROWTH_DOUBLES;
}

static double
count_in(const Node *argument)
{
	if (!IsA(argument, Const))
		return INFINITY;
	return fmax(DatumGetInt32(((const Const *) argument)->constvalue), 1);
}

/* Infinite unless the format is a constant whose fields are narrow. */
static double
fields_in(const Node *argument)
{
	const Const *format = (const Const *) argument;
	double fields = 0;

	if (!IsA(argument, Const))
		return INFINITY;
	for (const char *at = format->constisnull ? "" : TextDatumGetCString(format->constvalue);
		 (at = strchr(at, '%')) != NULL; fields++)
	{
		size_t flags = strspn(++at, "-$0123456789");

		if (flags > MOST_FORMAT_FLAGS || at[flags] == '*')
			return INFINITY;
	}
	return fields;
}

static double
call_bytes(Oid function, const List *arguments, const Sizes *sizes)
{
	switch (growth_of(function))
	{
		case GROWTH_ADDS:
			return sizes->sum;
		case GROWTH_REPEATS:
			return sizes->first[0] * count_in(lsecond(arguments));
		case GROWTH_PADS:
			return sizes->sum + (sizes->count > 1 ? count_in(lsecond(arguments)) : 0);
		case GROWTH_REPLACES:
			return sizes->first[0] * sizes->first[2];
		case GROWTH_SEPARATES:
			return sizes->first[0] * (1 + sizes->sum - sizes->first[0]);
		case GROWTH_FORMATS:
			return sizes->sum +
				   fields_in(linitial(arguments)) * (2 * sizes->sum + MOST_FORMAT_WIDTH);
		case GROWTH_UNKNOWN:
			return INFINITY;
		default:
			return 2 * sizes->sum;
	}
}

static double
result_bytes(Node *node, const Sizes *sizes)
{
	if (IsA(node, Const))
	{
		const Const *constant = (Const *) node;

		return constant->constisnull || constant->constlen != -1
				   ? sizeof(Datum)
				   : fmax((double) datumGetSize(constant->constvalue, false, -1) - VARHDRSZ, 1);
	}
	if (IsA(node, ArrayCoerceExpr))
		return sizes->first[0] * fmax((sizes->first[1] - PART_BYTES) / VARHDRSZ, 1);
	if (!IsA(node, FuncExpr) && !IsA(node, OpExpr) && !IsA(node, CoerceViaIO) &&
		!IsA(node, XmlExpr))
		return sizes->count > 0 ? sizes->sum : PART_BYTES;

	Oid type = exprType(node);

	if (type == BOOLOID || type == NUMERICOID || get_typlen(type) > 0)
		return type == BOOLOID ? 1 : PART_BYTES;
	if (IsA(node, FuncExpr))
		return call_bytes(((FuncExpr *) node)->funcid, ((FuncExpr *) node)->args, sizes);
	if (IsA(node, OpExpr))
		return call_bytes(get_opcode(((OpExpr *) node)->opno), ((OpExpr *) node)->args, sizes);
	return 2 * sizes->sum;
}

static bool
measure_node(Node *node, void *context)
{
	Sizes *siblings = context;
	Sizes own = {.built = siblings->built};

	if (node == NULL)
		return false;
	if (IsA(node, List))
		return expression_tree_walker(node, measure_node, siblings);

	if (expression_tree_walker(node, measure_node, &own))
		return true;

	double bytes = result_bytes(node, &own);

	if (siblings->count < (int) lengthof(siblings->first))
		siblings->first[siblings->count] = bytes;
	siblings->count++;
	siblings->sum += bytes;
	if (IsA(node, FuncExpr) || IsA(node, OpExpr) || IsA(node, CoerceViaIO) ||
		IsA(node, ArrayCoerceExpr) || IsA(node, XmlExpr))
		*own.built += bytes;
	return !(*own.built <= MAX_BUILT_BYTES);
}

bool
growth_is_excessive(Node *expression)
{
	double built = 0;

	return measure_node(expression, &(Sizes){.built = &built});
}
