#include "postgres.h"

#include "pg/filter/compile.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/memutils.h"

#include "pg/base/arena.h"
#include "pg/base/effort.h"
#include "pg/base/text_list.h"
#include "pg/filter/condition.h"

#define MAX_BOXES 2000
#define MAX_PLANNED_BOXES 64
#define MAX_MEGABYTES 256

/* A test that tells false from NULL reads its argument twice, so nesting doubles the work. */
#define MAX_NESTED_TESTS 6

/* Planning runs an expression on no larger dictionary. */
#define MAX_PLANNED_EVALUATIONS 1000
#define PLANNED_EVALUATION_SECONDS 0.1

#define SLOW_FILTER_HINT "Its functions run on every value of a column.  Use simpler ones."

typedef struct Restriction
{
	int column;
	ValueSet set;
} Restriction;

/* A box before its sets become codes.  A region is a List of disjoint cells. */
typedef struct Cell
{
	int count;
	Restriction restrictions[FLEXIBLE_ARRAY_MEMBER]; /* in column order */
} Cell;

/* A region's rows for which a condition has some truth value, and all its other rows. */
typedef struct Halves
{
	List *match;
	List *rest;
} Halves;

typedef enum Wanted
{
	WANT_MATCH = 1,
	WANT_REST = 2
} Wanted;

typedef struct Compiler
{
	Host *scratch;
	const ModelView *view;
	int varno;
	Size allocated_before; /* in the scratch arena */
	int nested_tests;
	Refusal refusal; /* its message is NULL while all is well */
} Compiler;

typedef struct ColumnSearch
{
	const Definition *definition;
	const Shape *shape;
	int varno;
	int column;
	Refusal *refusal;
} ColumnSearch;

void
refusal_raise(const Refusal *refusal)
{
	ereport(ERROR, errcode(refusal->code), errmsg("%s", refusal->message),
			refusal->hint != NULL ? errhint("%s", refusal->hint) : 0);
}

static Refusal
refuse_var(const ColumnSearch *search, const Var *var)
{
	if (var->varno != search->varno || var->varlevelsup != 0 || var->varattno <= 0)
		return (Refusal){ERRCODE_FEATURE_NOT_SUPPORTED,
						 "the condition reads more than the table's own columns"};
	return (Refusal){
		ERRCODE_UNDEFINED_COLUMN,
		psprintf("model \"%s\" has no column \"%s\"", search->definition->name,
				 NameStr(TupleDescAttr(search->shape->table, var->varattno - 1)->attname)),
		psprintf("Its columns are: %s.", text_list_join(search->definition->columns))};
}

static bool
search_columns(Node *node, void *context)
{
	ColumnSearch *search = context;
	int column = node != NULL ? shape_match(search->shape, node, search->varno) : -1;

	if (column >= 0)
		search->column =
			search->column == NO_COLUMN || search->column == column ? column : SEVERAL_COLUMNS;
	else if (node != NULL && IsA(node, Var))
		*search->refusal = refuse_var(search, (Var *) node);
	else if (node != NULL && IsA(node, Param))
		*search->refusal =
			(Refusal){ERRCODE_FEATURE_NOT_SUPPORTED, "a parameter's value is not known yet"};
	else
		return expression_tree_walker(node, search_columns, context);
	return column < 0;
}

int
filter_sole_column(const Definition *definition, const Shape *shape, Node *expression, int varno,
				   Refusal *refusal)
{
	ColumnSearch search = {definition, shape, varno, NO_COLUMN, refusal};

	return search_columns(expression, &search) ? UNUSABLE : search.column;
}

/* Long lists, large dictionaries and many cases are each allowed, but they multiply. */
static void
check_resources(const Compiler *compiler)
{
	CHECK_FOR_INTERRUPTS();
	if (MemoryContextMemAllocated(arena_context(compiler->scratch), false) >
		compiler->allocated_before + ((Size) MAX_MEGABYTES << 20))
		ereport(ERROR, errcode(ERRCODE_STATEMENT_TOO_COMPLEX),
				errmsg("the filter takes more than %d MB to work out", MAX_MEGABYTES),
				errhint("Use shorter lists, or fewer ORs across different columns."));
}

static int
find_restriction(const Cell *cell, int column)
{
	int at = 0;

	while (at < cell->count && cell->restrictions[at].column < column)
		at++;
	return at;
}

static const ValueSet *
cell_set(const Cell *cell, int column)
{
	int at = find_restriction(cell, column);

	return at < cell->count && cell->restrictions[at].column == column ? &cell->restrictions[at].set
																	   : &value_set_everything;
}

static Cell *
cell_with(const Cell *cell, int column, ValueSet set)
{
	int at = find_restriction(cell, column);
	int after = at + (cell_set(cell, column) != &value_set_everything);
	int count = at + 1 + cell->count - after;
	Cell *changed = palloc(offsetof(Cell, restrictions) + count * sizeof(Restriction));

	changed->count = count;
	memcpy(changed->restrictions, cell->restrictions, at * sizeof(Restriction));
	changed->restrictions[at] = (Restriction){column, set};
	memcpy(&changed->restrictions[at + 1], &cell->restrictions[after],
		   (cell->count - after) * sizeof(Restriction));
	return changed;
}

/* A cell that lies wholly on one side is passed on as it is, so long ORs stay small. */
static Halves
split_by_set(const Compiler *compiler, const List *region, int column, ValueSet set, int wanted)
{
	Halves halves = {NIL, NIL};
	ListCell *item;

	foreach(item, region)
	{
		check_resources(compiler);

		Cell *cell = lfirst(item);
		ValueSet own = *cell_set(cell, column);
		ValueSet inside = value_set_combine(compiler->scratch, own, SET_INTERSECTION, set);

		if (inside.ncuts == 0)
		{
			compiler->scratch->release(compiler->scratch, unconstify(Cut *, inside.cuts));
			halves.rest = lappend(halves.rest, cell);
			continue;
		}
		if (wanted & WANT_MATCH)
			halves.match = lappend(halves.match, cell_with(cell, column, inside));

		ValueSet outside = wanted & WANT_REST
							   ? value_set_combine(compiler->scratch, own, SET_DIFFERENCE, set)
							   : (ValueSet){0};

		if (outside.ncuts > 0)
			halves.rest = lappend(halves.rest, cell_with(cell, column, outside));
	}
	return halves;
}

static ValueSet
region_shadow(const Compiler *compiler, const List *region, int column)
{
	ValueSet *sets = HOST_ARRAY(compiler->scratch, ValueSet, list_length(region) + 1);

	for (int i = 0; i < list_length(region); i++)
		sets[i] = *cell_set(list_nth(region, i), column);
	return value_set_fold(compiler->scratch, SET_UNION, sets, list_length(region) + 1);
}

static Halves
leave_to_planner(Compiler *compiler, int column)
{
	compiler->refusal = (Refusal){
		ERRCODE_FEATURE_NOT_SUPPORTED,
		psprintf("column \"%s\" has too many values for this condition to be planned from a model",
				 compiler->view->shape->columns[column].name)};
	return (Halves){NIL, NIL};
}

static Truth
evaluate_in_time(const Subject *subject, Node *condition, const ValueSet *within)
{
	Effort effort = {subject->view->for_planning ? PLANNED_EVALUATION_SECONDS : QUESTION_SECONDS,
					 "the filter", SLOW_FILTER_HINT};
	Truth truth;

	WITHIN_EFFORT(&effort, truth = condition_by_evaluation(subject, condition, within));
	return truth;
}

static Halves
split_by_column(Compiler *compiler, Node *condition, int column, bool value, List *region,
				int wanted)
{
	const char *limit = NULL;
	Subject subject = {compiler->scratch, compiler->view, compiler->varno, column, &limit};
	Truth truth;

	if (!condition_by_search(&subject, condition, &truth) || limit != NULL)
	{
		if (compiler->view->pending->encoding->columns[column].binned)
		{
			compiler->refusal = (Refusal){
				ERRCODE_FEATURE_NOT_SUPPORTED,
				psprintf("model \"%s\" keeps column \"%s\" in bins, so it %s",
						 compiler->view->definition->name,
						 compiler->view->shape->columns[column].name,
						 limit != NULL ? limit : "can only compare it with values"),
				"List the column in the option exact_columns, or add the expression as a column."};
			return (Halves){NIL, NIL};
		}
		if (compiler->view->for_planning &&
			view_ranking(compiler->view, column)->count > MAX_PLANNED_EVALUATIONS)
			return leave_to_planner(compiler, column);

		ValueSet within = region_shadow(compiler, region, column);

		truth = evaluate_in_time(&subject, condition, &within);
	}

	ValueSet set = value ? truth.holds : truth.fails;

	if (column == NO_COLUMN)
		return set.ncuts > 0 ? (Halves){region, NIL} : (Halves){NIL, region};
	if (set.blurred && compiler->view->for_planning)
		return leave_to_planner(compiler, column);
	return split_by_set(compiler, region, column, set, wanted);
}

static Halves split(Compiler *compiler, Node *condition, bool value, List *region, int wanted);

static Halves
split_by_test(Compiler *compiler, const BooleanTest *test, bool value, List *region)
{
	TestedValues passing = boolean_test_values(test);
	bool twice = passing.if_false != passing.if_null;

	if (compiler->nested_tests + twice > MAX_NESTED_TESTS)
	{
		compiler->refusal =
			(Refusal){ERRCODE_STATEMENT_TOO_COMPLEX,
					  psprintf("the filter nests IS FALSE or IS UNKNOWN more than %d deep",
							   MAX_NESTED_TESTS)};
		return (Halves){NIL, NIL};
	}
	compiler->nested_tests += twice;

	Halves trues = split(compiler, (Node *) test->arg, true, region, WANT_MATCH | WANT_REST);
	Halves falses = {NIL, trues.rest};
	List *halves[2] = {NIL, NIL};

	if (twice)
		falses = split(compiler, (Node *) test->arg, false, trues.rest, WANT_MATCH | WANT_REST);
	compiler->nested_tests -= twice;
	halves[passing.if_true] = list_concat(halves[passing.if_true], trues.match);
	halves[passing.if_false] = list_concat(halves[passing.if_false], falses.match);
	halves[passing.if_null] = list_concat(halves[passing.if_null], falses.rest);
	return (Halves){halves[value], halves[!value]};
}

/* Joins each column's terms into one, in their order: together they split a region only once. */
static List *
gather_terms(Compiler *compiler, const BoolExpr *expression)
{
	const ModelView *view = compiler->view;
	BoolExpr **gathered = palloc0(view->shape->ncolumns * sizeof(BoolExpr *));
	List *terms = NIL;
	ListCell *cell;

	foreach(cell, expression->args)
	{
		int column = filter_sole_column(view->definition, view->shape, lfirst(cell),
										compiler->varno, &compiler->refusal);

		if (column < 0)
			terms = lappend(terms, lfirst(cell));
		else if (gathered[column] != NULL)
			gathered[column]->args = lappend(gathered[column]->args, lfirst(cell));
		else
		{
			gathered[column] =
				(BoolExpr *) makeBoolExpr(expression->boolop, list_make1(lfirst(cell)), -1);
			terms = lappend(terms, gathered[column]);
		}
	}
	foreach(cell, terms)
		if (IsA(lfirst(cell), BoolExpr) && !is_notclause(lfirst(cell)) &&
			list_length(((BoolExpr *) lfirst(cell))->args) == 1)
			lfirst(cell) = linitial(((BoolExpr *) lfirst(cell))->args);
	pfree(gathered);
	return terms;
}

/* Each term decides some rows and leaves the others to the next, so the cells stay disjoint. */
static Halves
split_by_terms(Compiler *compiler, const List *terms, bool needs_all, bool value, List *region,
			   int wanted)
{
	bool wants_decided = wanted & (needs_all ? WANT_REST : WANT_MATCH);
	int each_wanted = wanted | (needs_all ? WANT_MATCH : WANT_REST);
	int most = compiler->view->for_planning ? MAX_PLANNED_BOXES : MAX_BOXES;
	List *decided = NIL;
	ListCell *cell;

	foreach(cell, terms)
	{
		Halves halves = split(compiler, lfirst(cell), value, region, each_wanted);

		region = needs_all ? halves.match : halves.rest;
		if (wants_decided)
			decided = list_concat(decided, needs_all ? halves.rest : halves.match);
		if (Max(list_length(decided), list_length(region)) > most)
			compiler->refusal =
				(Refusal){ERRCODE_STATEMENT_TOO_COMPLEX,
						  psprintf("the filter falls into more than %d separate cases", most),
						  "Use fewer ORs across different columns."};
		if (compiler->refusal.message != NULL)
			return (Halves){NIL, NIL};
	}
	return needs_all ? (Halves){region, decided} : (Halves){decided, region};
}

/* Halves that are not `wanted` may be left incomplete. */
static Halves
split(Compiler *compiler, Node *condition, bool value, List *region, int wanted)
{
	const ModelView *view = compiler->view;
	int column = filter_sole_column(view->definition, view->shape, condition, compiler->varno,
									&compiler->refusal);

	check_stack_depth();
	check_resources(compiler);
	if (compiler->refusal.message != NULL)
		return (Halves){NIL, NIL};
	if (column != SEVERAL_COLUMNS)
		return split_by_column(compiler, condition, column, value, region, wanted);
	if (is_notclause(condition))
		return split(compiler, (Node *) get_notclausearg(condition), !value, region, wanted);
	if (IsA(condition, BoolExpr))
		return split_by_terms(compiler, gather_terms(compiler, (BoolExpr *) condition),
							  is_andclause(condition) == value, value, region, wanted);
	if (IsA(condition, BooleanTest))
		return split_by_test(compiler, (BooleanTest *) condition, value, region);
	compiler->refusal =
		(Refusal){ERRCODE_FEATURE_NOT_SUPPORTED,
				  "a filter cannot compare or combine the values of several columns",
				  "Add the expression to the model as a column, in parentheses."};
	return (Halves){NIL, NIL};
}

/* False if the cell holds no code. */
static bool
cell_to_box(const Compiler *compiler, const Cell *cell, Box *box)
{
	ColumnFilter *filters = HOST_ARRAY(compiler->scratch, ColumnFilter, cell->count);
	const Encoding *trained = model_table(compiler->view->pending->model);

	for (int i = 0; i < cell->count; i++)
	{
		int column = cell->restrictions[i].column;

		check_resources(compiler);
		filters[i] = axis_filter(compiler->scratch, &view_ranking(compiler->view, column)->axis,
								 &trained->columns[column], cell->restrictions[i].set);
		filters[i].column = column;
		if (filters[i].nranges == 0)
			return false;
	}
	*box = (Box){cell->count, filters};
	return true;
}

static Compiled
compile_clauses(Host *scratch, const ModelView *view, const List *clauses, int varno)
{
	Compiler compiler = {scratch, view, varno,
						 MemoryContextMemAllocated(arena_context(scratch), false)};
	List *region = list_make1(palloc0(sizeof(Cell)));
	Compiled compiled = {0};
	ListCell *item;

	foreach(item, clauses)
	{
		List *narrowed = split(&compiler, lfirst(item), true, region, WANT_MATCH).match;

		if (compiler.refusal.message == NULL)
		{
			region = narrowed;
			continue;
		}
		if (compiled.untaken == NIL)
			compiled.refusal = compiler.refusal;
		compiled.untaken = lappend(compiled.untaken, lfirst(item));
		compiler.refusal.message = NULL;
	}

	Box *boxes = HOST_ARRAY(scratch, Box, list_length(region));

	foreach(item, region)
		compiled.filter.nboxes +=
			cell_to_box(&compiler, lfirst(item), &boxes[compiled.filter.nboxes]);
	compiled.filter.boxes = boxes;
	return compiled;
}

Compiled
filter_compile(Host *scratch, const ModelView *view, const List *clauses, int varno)
{
	Effort effort = {QUESTION_SECONDS, "the filter", SLOW_FILTER_HINT};
	Compiled compiled;

	WITHIN_EFFORT(&effort, compiled = compile_clauses(scratch, view, clauses, varno));
	return compiled;
}
