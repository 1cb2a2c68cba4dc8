#include "postgres.h"

#include "pg/base/expression.h"

#include "access/sysattr.h"
#include "access/transam.h"
#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parse_relation.h"
#include "parser/parse_type.h"
#include "parser/parser.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"
#include "utils/typcache.h"

#include "pg/base/advice.h"
#include "pg/base/attempt.h"
#include "pg/base/effort.h"
#include "pg/base/growth.h"
#include "pg/base/settings.h"

#define MAX_TEXT_BYTES (4 * 1024 * 1024)

/* The worker cannot give way meanwhile, and must within a second. */
#define ROW_SECONDS 0.5

#define CONDITION_FORM                                                                             \
	"Write only what would follow WHERE, as in: age BETWEEN 30 AND 35 AND city IN ('Oslo', "       \
	"'Rome')."
#define COLUMN_FORM "Give each column as an item of its own, as in ARRAY['city', 'age']."

typedef struct Parsing
{
	Relation table;
	const ExpressionText *source;
	const char *text; /* trimmed */
	const char *form; /* a hint for any error, while the text's form is being judged */
	MemoryContext memory;
} Parsing;

static void refuse(const Parsing *parsing, const char *what) __attribute__((noreturn));

static void
refuse(const Parsing *parsing, const char *what)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("a %s cannot use %s", parsing->source->role, what),
			parsing->source->takes_params
				? errhint("Compute the value first, and pass it in params.")
				: errhint("Use the table's columns, constants and built-in functions."));
}

/* People paste a whole WHERE clause, or the end of a statement. */
static const char *
trim_text(const char *text)
{
	static const char where[] = "where";
	size_t length;

	while (scanner_isspace(*text))
		text++;
	if (pg_strncasecmp(text, where, strlen(where)) == 0 &&
		(scanner_isspace(text[strlen(where)]) || text[strlen(where)] == '(' ||
		 text[strlen(where)] == '"'))
		text += strlen(where);
	for (length = strlen(text); length > 0; length--)
		if (!scanner_isspace(text[length - 1]) && text[length - 1] != ';')
			break;
	return text[length] == '\0' ? text : pnstrdup(text, length);
}

void
point_into_text(void *text)
{
	int position = geterrposition();

	if (position <= 0)
		return;
	errposition(0);
	internalerrposition(position);
	internalerrquery(text);
}

/* Of the error being raised, which cannot be copied into its own context. */
static const char *
error_message(const Parsing *parsing)
{
	MemoryContext caller = MemoryContextSwitchTo(parsing->memory);
	const char *message = CopyErrorData()->message;

	MemoryContextSwitchTo(caller);
	return message;
}

static const char *
advise(const Parsing *parsing, int code)
{
	const char *hint = NULL;

	if (code == ERRCODE_SYNTAX_ERROR || code == ERRCODE_UNDEFINED_COLUMN ||
		code == ERRCODE_UNDEFINED_FUNCTION)
		hint = advice_on_slips(parsing->text, code);
	if (hint == NULL && code == ERRCODE_UNDEFINED_FUNCTION)
		hint = advice_on_operator(error_message(parsing));
	if (hint == NULL && code == ERRCODE_SYNTAX_ERROR && !parsing->source->is_condition)
		hint = advice_on_column(parsing->table, parsing->text);
	if (code == ERRCODE_INVALID_DATETIME_FORMAT)
		return "Write a whole date, time or interval, as in '2024-03-01', '2024-03-01 14:30' or '7 "
			   "days'.";
	if (code == ERRCODE_GROUPING_ERROR && !parsing->source->is_condition)
		return "Name the column alone, without an aggregate around it.";
	return hint == NULL && (code == ERRCODE_SYNTAX_ERROR || code == ERRCODE_DATATYPE_MISMATCH)
			   ? parsing->form
			   : hint;
}

static void
explain_error(void *argument)
{
	const Parsing *parsing = argument;
	const char *hint = advise(parsing, geterrcode());

	point_into_text(unconstify(char *, parsing->text));
	if (hint != NULL)
		errhint("%s", hint);
}

static Node *
parse_raw(const Parsing *parsing)
{
	RawStmt *statement = linitial(raw_parser(parsing->text, RAW_PARSE_PLPGSQL_EXPR));
	SelectStmt *select = castNode(SelectStmt, statement->stmt);
	ResTarget *target = list_length(select->targetList) == 1 ? linitial(select->targetList) : NULL;

	if (target == NULL || target->name != NULL || select->distinctClause || select->fromClause ||
		select->whereClause || select->groupClause || select->havingClause ||
		select->windowClause || select->sortClause || select->limitCount || select->limitOffset ||
		select->lockingClause)
		ereport(
			ERROR, errcode(ERRCODE_SYNTAX_ERROR),
			errmsg("a %s must be one expression, with nothing after it", parsing->source->role));
	return target->val;
}

static bool
is_built_in(Oid object)
{
	return object < FirstUnpinnedObjectId;
}

static void
vet_cast(const Parsing *parsing, const TypeCast *cast)
{
	Oid type = typenameTypeId(NULL, cast->typeName);
	Oid element = get_element_type(type);

	if (type == UNKNOWNOID)
		refuse(parsing, "a cast to the type unknown");
	if (!is_built_in(type) && !type_is_enum(OidIsValid(element) ? element : type) &&
		(OidIsValid(element) || get_typtype(type) != TYPTYPE_DOMAIN))
		refuse(parsing, psprintf("the user-defined type %s", format_type_be(type)));
}

/* Pins the call to pg_catalog, so that no other function's argument types reach its literals. */
static void
vet_call(const Parsing *parsing, FuncCall *call)
{
	char *schema;
	char *name;

	DeconstructQualifiedName(call->funcname, &schema, &name);
	if ((schema != NULL && strcmp(schema, "pg_catalog") != 0) ||
		FuncnameGetCandidates(SystemFuncName(name), -1, NIL, false, false, false, true) == NULL)
	{
		if (FuncnameGetCandidates(call->funcname, -1, NIL, false, false, false, true) != NULL)
			refuse(parsing,
				   psprintf("the user-defined function %s", NameListToString(call->funcname)));
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
				errmsg("function %s does not exist", NameListToString(call->funcname)),
				errhint("Use PostgreSQL's built-in functions, as in extract(year FROM day) or "
						"coalesce(x, 0)."));
	}
	call->funcname = SystemFuncName(name);
}

static bool
vet_raw(Node *node, void *parsing)
{
	if (node == NULL)
		return false;
	if (IsA(node, SubLink))
		refuse(parsing, "a subquery");
	if (IsA(node, TypeCast))
		vet_cast(parsing, (TypeCast *) node);
	if (IsA(node, FuncCall))
		vet_call(parsing, (FuncCall *) node);
	return raw_expression_tree_walker(node, vet_raw, parsing);
}

Expr *
expression_of_column(Relation table, const char *name)
{
	int attnum = attnameAttNum(table, name, false);

	if (attnum == InvalidAttrNumber)
		return NULL;

	Form_pg_attribute column = TupleDescAttr(RelationGetDescr(table), attnum - 1);

	return (Expr *) makeVar(1, column->attnum, column->atttypid, column->atttypmod,
							column->attcollation, 0);
}

static Node *
resolve_column(ParseState *state, ColumnRef *reference)
{
	const Parsing *parsing = state->p_ref_hook_state;
	const ExpressionText *source = parsing->source;
	const char *table = RelationGetRelationName(parsing->table);
	int nfields = list_length(reference->fields);

	if (!IsA(llast(reference->fields), String))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a %s cannot use *", source->role),
				errhint("Leave the argument out for all %s.",
						source->is_condition ? "rows" : "rows or columns"));

	const char *name = strVal(llast(reference->fields));
	const char *qualifier = nfields > 1 ? strVal(list_nth(reference->fields, nfields - 2)) : NULL;
	bool is_elsewhere = qualifier != NULL && strcmp(qualifier, table) != 0;
	Expr *outer = NULL;

	if (source->outer != NULL &&
		(qualifier != NULL ? is_elsewhere : expression_of_column(parsing->table, name) == NULL))
		outer = source->outer->find(source->outer, qualifier, name);
	if (outer != NULL)
		return (Node *) outer;
	if (is_elsewhere)
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
			errmsg("\"%s\" is not a column of \"%s\"", NameListToString(reference->fields), table),
			errhint("Write the column's name alone."),
			parser_errposition(state, reference->location));
	if (source->old_name != NULL && strcmp(name, source->old_name) == 0)
		name = source->new_name;

	Expr *column = expression_of_column(parsing->table, name);

	if (column != NULL)
		return (Node *) column;

	const char *advice = advice_on_column(parsing->table, name);

	ereport(
		ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
		errmsg("column \"%s\" of table \"%s\" does not exist", name, table),
		errhint(
			"%s",
			advice != NULL
				? advice
				: "Put text values in single quotes, and names with capitals in double quotes."),
		parser_errposition(state, reference->location));
}

/* A parameter is a quoted literal that never went through the lexer: its context types it. */
static Node *
resolve_parameter(ParseState *state, ParamRef *reference)
{
	const ExpressionText *source = ((const Parsing *) state->p_ref_hook_state)->source;
	const List *params = source->params;

	if (reference->number < 1 || reference->number > list_length(params))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_PARAMETER),
				errmsg("there is no parameter $%d", reference->number),
				source->takes_params
					? errhint("Pass its value as text in the array params.")
					: errhint("Write the value itself: this %s takes no parameters.", source->role),
				parser_errposition(state, reference->location));

	const char *text = list_nth(params, reference->number - 1);
	Const *literal =
		makeConst(UNKNOWNOID, -1, InvalidOid, -2, CStringGetDatum(text), text == NULL, false);

	literal->location = reference->location;
	return (Node *) literal;
}

static bool
object_to_function(Oid function, void *context)
{
	const char **objection = context;

	if (!is_built_in(function))
		*objection = psprintf("the user-defined function %s", get_func_name(function));
	else if (func_volatile(function) == PROVOLATILE_VOLATILE)
		*objection = psprintf("the volatile function %s", get_func_name(function));
	else if (func_parallel(function) != PROPARALLEL_SAFE)
		*objection = psprintf("the function %s, which reads other data", get_func_name(function));
	return *objection != NULL;
}

static bool
object_to_node(Node *node, void *context)
{
	const char **objection = context;

	if (node == NULL)
		return false;
	if (IsA(node, SubLink) || IsA(node, SubPlan) || IsA(node, AlternativeSubPlan))
		*objection = "a subquery";
	else if (IsA(node, CoerceToDomain) &&
			 DomainHasConstraints(((CoerceToDomain *) node)->resulttype))
		*objection = psprintf("a cast to the domain %s", format_type_be(exprType(node)));
	else if (IsA(node, FuncExpr) && ((FuncExpr *) node)->args != NIL &&
			 exprType(linitial(((FuncExpr *) node)->args)) == CSTRINGOID)
		*objection = "a type's input function, which can run a domain's checks";
	else if (IsA(node, CurrentOfExpr) || IsA(node, NextValueExpr) || IsA(node, PlaceHolderVar) ||
			 IsA(node, Aggref) || IsA(node, WindowFunc) || IsA(node, GroupingFunc))
		*objection = "values from outside the row";
	return *objection != NULL || check_functions_in_node(node, object_to_function, context) ||
		   expression_tree_walker(node, object_to_node, context);
}

const char *
expression_objection(Node *expression)
{
	const char *objection = NULL;

	if (!object_to_node(expression, (void *) &objection) && growth_is_excessive(expression))
		return "functions that may build more than 64 MB of values";
	return objection;
}

Expr *
expression_parse(Relation table, const ExpressionText *source)
{
	if (strnlen(source->text, MAX_TEXT_BYTES + 1) > MAX_TEXT_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a %s may be at most %d bytes long", source->role, MAX_TEXT_BYTES));

	Parsing parsing = {table, source, trim_text(source->text),
					   source->is_condition ? CONDITION_FORM : COLUMN_FORM, CurrentMemoryContext};
	ErrorContextCallback context = {error_context_stack, explain_error, &parsing};
	ParseState *state = make_parsestate(NULL);

	if (parsing.text[0] == '\0')
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR), errmsg("the %s is empty", source->role),
				source->is_condition ? errhint("Use 'true' for all rows.") : 0);
	error_context_stack = &context;
	state->p_sourcetext = parsing.text;
	state->p_pre_columnref_hook = resolve_column;
	state->p_paramref_hook = resolve_parameter;
	state->p_ref_hook_state = &parsing;

	Node *node = parse_raw(&parsing);

	parsing.form = NULL;
	growth_check_raw(node, source->params, source->role);
	vet_raw(node, &parsing);
	node = transformExpr(state, node,
						 source->is_condition ? EXPR_KIND_WHERE : EXPR_KIND_GENERATED_COLUMN);
	parsing.form = CONDITION_FORM;
	if (source->is_condition)
		node = coerce_to_boolean(state, node, "WHERE");
	assign_expr_collations(state, node);
	error_context_stack = context.previous;

	const char *objection = expression_objection(node);

	if (objection != NULL)
		refuse(&parsing, objection);
	return (Expr *) node;
}

static Datum
evaluate_discreetly(ExprState *state, ExprContext *context, bool *is_null, const char *role,
					const char *column)
{
	volatile Datum datum = 0;

	PG_TRY();
	{
		datum = ExecEvalExpr(state, context, is_null);
	}
	PG_CATCH();
	{
		int code = geterrcode();

		if (is_cancellation(code))
			PG_RE_THROW();
		MemoryContextSwitchTo(context->ecxt_per_query_memory);
		FlushErrorState();
		ereport(ERROR, errcode(code),
				errmsg("%s cannot be computed for some row",
					   column != NULL ? psprintf("column %s of the model", column) : role),
				errhint("Select the expression from the table to find the row."));
	}
	PG_END_TRY();
	return datum;
}

static Datum
evaluate_in_time(ExprState *state, ExprContext *context, bool *is_null, const char *role,
				 const char *column)
{
	Effort effort = {ROW_SECONDS, "an expression on one row", "Use a simpler expression."};
	volatile Datum datum = 0;

	WITHIN_EFFORT(&effort, datum = evaluate_discreetly(state, context, is_null, role, column));
	return datum;
}

Datum
expression_evaluate(ExprState *state, ExprContext *context, bool *is_null, const char *column)
{
	return evaluate_in_time(state, context, is_null, "the filter", column);
}

Datum
expression_evaluate_key(ExprState *state, ExprContext *context, bool *is_null)
{
	return evaluate_in_time(state, context, is_null, "a join key", NULL);
}

bool
expression_passes(ExprState *filter, ExprContext *context, TupleTableSlot *row)
{
	MemoryContext caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
	bool is_null;

	ResetExprContext(context);
	context->ecxt_scantuple = row;

	Datum passes = expression_evaluate(filter, context, &is_null, NULL);

	MemoryContextSwitchTo(caller);
	return !is_null && DatumGetBool(passes);
}

Node *
expression_not_null(Node *expression)
{
	NullTest *test = makeNode(NullTest);

	test->arg = (Expr *) expression;
	test->nulltesttype = IS_NOT_NULL;
	test->location = -1;
	return (Node *) test;
}

int
expression_fix_settings(void)
{
	static const char *const settings[][2] = {{"search_path", "pg_catalog, pg_temp"},
											  {"datestyle", "ISO, YMD"},
											  {"intervalstyle", "postgres"},
											  {"extra_float_digits", "3"},
											  {"standard_conforming_strings", "on"},
											  {"transform_null_equals", "off"},
											  {"array_nulls", "on"},
											  {"quote_all_identifiers", "off"}};
	int level = NewGUCNestLevel();

	for (size_t i = 0; i < lengthof(settings); i++)
		settings_override(settings[i][0], settings[i][1], GUC_ACTION_SAVE);
	return level;
}

char *
expression_deparse_in(List *naming, Node *expression)
{
	int level = expression_fix_settings();
	char *text = deparse_expression(expression, naming, false, false);

	AtEOXact_GUC(true, level);
	return text;
}

char *
expression_deparse(Oid table, Expr *expression)
{
	return expression_deparse_in(deparse_context_for(get_rel_name(table), table),
								 (Node *) expression);
}
