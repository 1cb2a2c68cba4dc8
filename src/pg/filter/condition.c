#include "postgres.h"

#include "pg/filter/condition.h"

#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/lsyscache.h"

static Truth
negate(Truth truth)
{
	return (Truth){truth.fails, truth.holds};
}

/* True in the set and false elsewhere, never NULL. */
static Truth
exactly(const Subject *subject, ValueSet set)
{
	return (Truth){set,
				   value_set_combine(subject->scratch, value_set_everything, SET_DIFFERENCE, set)};
}

typedef struct Terms
{
	int count;
	ValueSet *holds;
	ValueSet *fails;
} Terms;

static Terms
terms_start(const Subject *subject, int capacity)
{
	return (Terms){0, HOST_ARRAY(subject->scratch, ValueSet, capacity),
				   HOST_ARRAY(subject->scratch, ValueSet, capacity)};
}

static void
terms_add(Terms *terms, Truth truth)
{
	terms->holds[terms->count] = truth.holds;
	terms->fails[terms->count++] = truth.fails;
}

/* OR if `any`, else AND. */
static Truth
terms_join(const Subject *subject, const Terms *terms, bool any)
{
	return (Truth){value_set_fold(subject->scratch, any ? SET_UNION : SET_INTERSECTION,
								  terms->holds, terms->count),
				   value_set_fold(subject->scratch, any ? SET_INTERSECTION : SET_UNION,
								  terms->fails, terms->count)};
}

static bool
search_boolean(const Subject *subject, const BoolExpr *expression, Truth *truth)
{
	Terms terms = terms_start(subject, list_length(expression->args));
	ListCell *cell;

	foreach(cell, expression->args)
	{
		if (!condition_by_search(subject, lfirst(cell), truth))
			return false;
		terms_add(&terms, *truth);
	}
	*truth = expression->boolop == NOT_EXPR
				 ? negate(*truth)
				 : terms_join(subject, &terms, expression->boolop == OR_EXPR);
	return true;
}

TestedValues
boolean_test_values(const BooleanTest *test)
{
	BoolTestType type = test->booltesttype;

	return (TestedValues){type == IS_TRUE || type == IS_NOT_FALSE || type == IS_NOT_UNKNOWN,
						  type == IS_FALSE || type == IS_NOT_TRUE || type == IS_NOT_UNKNOWN,
						  type == IS_UNKNOWN || type == IS_NOT_TRUE || type == IS_NOT_FALSE};
}

static bool
search_boolean_test(const Subject *subject, const BooleanTest *test, Truth *truth)
{
	TestedValues passing = boolean_test_values(test);
	ValueSet none = {0};

	if (!condition_by_search(subject, (Node *) test->arg, truth))
		return false;

	/* The rows where the result is not what it is for NULL */
	ValueSet others = value_set_combine(
		subject->scratch, passing.if_true != passing.if_null ? truth->holds : none, SET_UNION,
		passing.if_false != passing.if_null ? truth->fails : none);

	*truth = passing.if_null ? negate(exactly(subject, others)) : exactly(subject, others);
	return true;
}

/* IS DISTINCT FROM comes as an OpExpr too, with the operator for equality. */
static bool
search_operator(const Subject *subject, const OpExpr *expression, Truth *truth)
{
	if (list_length(expression->args) != 2)
		return false;

	bool column_on_left = contain_var_clause(linitial(expression->args));
	Node *constant_side = list_nth(expression->args, column_on_left);
	Comparison comparison;
	bool is_null;

	if (contain_var_clause(constant_side) ||
		!comparison_prepare(&comparison, subject, expression->opno, expression->inputcollid,
							list_nth(expression->args, !column_on_left), column_on_left))
		return false;

	Datum constant = evaluate_constant(constant_side, &is_null);

	*truth = comparison_truth(&comparison, constant, is_null);
	if (IsA(expression, DistinctExpr))
		*truth = negate(exactly(subject, is_null ? value_set_null : truth->holds));
	return true;
}

static bool
search_array(const Subject *subject, const ScalarArrayOpExpr *expression, Truth *truth)
{
	Comparison comparison;
	bool is_null;

	if (contain_var_clause(lsecond(expression->args)) ||
		!comparison_prepare(&comparison, subject, expression->opno, expression->inputcollid,
							linitial(expression->args), true))
		return false;

	Datum constant = evaluate_constant(lsecond(expression->args), &is_null);

	*truth = (Truth){0};
	if (is_null)
		return true;

	ArrayType *array = DatumGetArrayTypeP(constant);
	ArrayIterator elements = array_create_iterator(array, 0, NULL);
	ValueSet *decided =
		HOST_ARRAY(subject->scratch, ValueSet, ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)));
	int count = 0;
	bool has_null = false;

	/* One element can make ANY true, or ALL false.  All other values go the other way. */
	while (array_iterate(elements, &constant, &is_null))
	{
		Truth term = comparison_truth(&comparison, constant, is_null);

		CHECK_FOR_INTERRUPTS();
		decided[count++] = expression->useOr ? term.holds : term.fails;
		has_null |= is_null;
	}
	if (count == 0)
		*truth = exactly(subject, (ValueSet){0});
	else
		truth->holds = value_set_fold(subject->scratch, SET_UNION, decided, count);
	if (count > 0 && !has_null)
		truth->fails =
			value_set_combine(subject->scratch, value_set_not_null, SET_DIFFERENCE, truth->holds);
	if (!expression->useOr)
		*truth = negate(*truth);
	return true;
}

static bool
search_null_test(const Subject *subject, const NullTest *test, Truth *truth)
{
	const Shape *shape = subject->view->shape;
	bool always_null = false;

	if (plain_column(shape, (Node *) test->arg, subject->varno) < 0)
	{
		if (!axis_is_by_number(&subject->view->pending->encoding->columns[subject->column]) ||
			!expression_is_monotone(shape, (Node *) test->arg, subject->varno))
			return false;

		/* A monotone function is NULL only where an argument is. */
		probe_at(probe_create(shape, (Node *) test->arg, subject->varno),
				 type_at_position(&shape->columns[subject->column].type, 0), false, &always_null);
	}
	*truth = exactly(subject, always_null ? value_set_everything : value_set_null);
	if (test->nulltesttype == IS_NOT_NULL)
		*truth = negate(*truth);
	return true;
}

bool
condition_by_search(const Subject *subject, Node *condition, Truth *truth)
{
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (!contain_var_clause(condition))
	{
		bool is_null;
		bool holds = DatumGetBool(evaluate_constant(condition, &is_null));

		*truth =
			is_null ? (Truth){0} : exactly(subject, holds ? value_set_everything : (ValueSet){0});
		return true;
	}

	/* A Boolean column, or an expression that the model has as one, has no parts to look into. */
	if (shape_match(subject->view->shape, condition, subject->varno) >= 0)
		return false;
	switch (nodeTag(condition))
	{
		case T_BoolExpr:
			return search_boolean(subject, (BoolExpr *) condition, truth);
		case T_BooleanTest:
			return search_boolean_test(subject, (BooleanTest *) condition, truth);
		case T_OpExpr:
		case T_DistinctExpr:
			return search_operator(subject, (OpExpr *) condition, truth);
		case T_ScalarArrayOpExpr:
			return search_array(subject, (ScalarArrayOpExpr *) condition, truth);
		case T_NullTest:
			return search_null_test(subject, (NullTest *) condition, truth);
		default:
			return false;
	}
}

/* Adds a position past all that the set has; `joins` extends the last interval up to it. */
static void
append_position(ValueSet *set, Cut *cuts, double position, bool joins)
{
	if (!joins)
	{
		cuts[set->ncuts] = (Cut){position, false};
		set->ncuts += 2;
	}
	cuts[set->ncuts - 1] = (Cut){position, true};
}

Truth
condition_by_evaluation(const Subject *subject, Node *condition, const ValueSet *within)
{
	const Ranking *ranking = view_ranking(subject->view, subject->column);
	const int64_t *counts = ranking->axis.column->counts;
	Probe *probe = probe_create(subject->view->shape, condition, subject->varno);
	size_t most_cuts = (size_t) 2 * ranking->count + 2;
	Cut *cuts[2] = {HOST_ARRAY(subject->scratch, Cut, most_cuts),
					HOST_ARRAY(subject->scratch, Cut, most_cuts)};
	ValueSet sets[2] = {{.cuts = cuts[false]}, {.cuts = cuts[true]}};
	int previous = -1;

	/* Rank -1 is NULL. */
	for (int64 rank = -1; rank < (int64) ranking->count; rank++)
	{
		double position = rank < 0 ? NULL_POSITION : (double) rank + FIRST_RANK;
		bool is_null = true;
		bool holds = false;

		CHECK_FOR_INTERRUPTS();
		if (counts[rank < 0 ? NULL_CODE : ranking->codes[rank]] > 0 &&
			value_set_contains(within, position))
			holds = DatumGetBool(
				probe_at(probe, rank < 0 ? 0 : ranking->values[rank], rank < 0, &is_null));
		if (!is_null)
			append_position(&sets[holds], cuts[holds], position, previous == holds);
		previous = is_null ? -1 : holds;
	}
	return (Truth){sets[true], sets[false]};
}
