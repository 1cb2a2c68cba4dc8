#include "postgres.h"

#include "pg/answers/step.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"

#include "pg/filter/probe.h"

typedef struct FieldFunction
{
	Oid function;
	Oid to_date;
} FieldFunction;

static const FieldFunction field_functions[] = {{F_EXTRACT_TEXT_TIMESTAMP, F_DATE_TIMESTAMP},
												{F_DATE_PART_TEXT_TIMESTAMP, F_DATE_TIMESTAMP},
												{F_EXTRACT_TEXT_TIMESTAMPTZ, F_DATE_TIMESTAMPTZ},
												{F_DATE_PART_TEXT_TIMESTAMPTZ, F_DATE_TIMESTAMPTZ}};

/* Not the hour: bins of a day would spread it evenly, and add that error up over all the days. */
static const char *const date_fields[] = {"day",   "dow",     "isodow",  "doy", "week",
										  "month", "quarter", "isoyear", NULL};

/* For a field of a timestamp's date, that date; otherwise NULL. */
static Node *
date_under(const Node *expression)
{
	const FuncExpr *call = (const FuncExpr *) expression;

	for (size_t i = 0; IsA(expression, FuncExpr) && i < lengthof(field_functions); i++)
		if (call->funcid == field_functions[i].function &&
			names_one_of(linitial(call->args), date_fields))
			return (Node *) makeFuncExpr(field_functions[i].to_date, DATEOID,
										 list_make1(lsecond(call->args)), InvalidOid, InvalidOid,
										 COERCE_EXPLICIT_CAST);
	return NULL;
}

typedef struct Search
{
	const Shape *shape;
	Node *step;
} Search;

/* True if the column is read outside a step, or in two different ones. */
static bool
search_steps(Node *node, void *context)
{
	Search *search = context;

	if (node == NULL)
		return false;
	if (plain_column(search->shape, node, 1) >= 0)
		return true;

	Node *date = date_under(node);
	Node *step = date != NULL ? date : node;

	if (!expression_is_monotone(search->shape, step, 1))
		return expression_tree_walker(node, search_steps, context);
	if (search->step == NULL)
		search->step = step;
	return !equal(search->step, step);
}

Node *
step_of(const Shape *shape, Node *expression)
{
	Search search = {shape};

	return search_steps(expression, &search) ? NULL : search.step;
}
