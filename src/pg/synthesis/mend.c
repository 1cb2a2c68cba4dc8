/* Mends a row that fails a check: tries one field at a time, and the gentlest changes first. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "pg/synthesis/checks.h"
#include "pg/synthesis/invent.h"
#include "pg/synthesis/layout.h"

#define TRIES 6

/* A column with more values holds measurements, of which one between the known ones is as good. */
#define MOST_CATEGORIES 32

typedef struct Side
{
	Formula *formula;
	ColumnType type;
	const Field *field;  /* if the side is just that */
	Formula *assignment; /* the other side, in that field's type */
} Side;

typedef struct Comparison
{
	Side sides[2];
	bool is_equality;
	bool has_numbers;
} Comparison;

typedef struct Mending
{
	Draft *draft;
	const List *checks;
	int index;
	Check *check;
	Field *field;
	Datum value; /* as it was */
	bool was_null;
	Origin origin;
} Mending;

static void
study_side(const Draft *draft, Side *side, Expr *own, Expr *other)
{
	const Var *var = (Var *) strip_implicit_coercions((Node *) own);

	side->formula = formula_create(draft, own);
	if (!type_describe(exprType((Node *) own), -1, InvalidOid, &side->type))
		side->type.scale = SCALE_NONE;
	if (!IsA(var, Var) || var->varattno <= 0)
		return;

	Expr *assignment = field_assignment(&draft->fields[var->varattno - 1], other);

	if (assignment == NULL)
		return;
	side->field = &draft->fields[var->varattno - 1];
	side->assignment = formula_create(draft, assignment);
}

/* Only the nodes between which a value means the same as at the top are looked into. */
static bool
find_comparisons(Node *node, void *context)
{
	Mending *mending = context;

	if (node == NULL || (IsA(node, CaseExpr) && ((CaseExpr *) node)->arg != NULL) ||
		IsA(node, ArrayCoerceExpr) || IsA(node, CoerceToDomain))
		return false;
	if (IsA(node, OpExpr) && exprType(node) == BOOLOID && list_length(((OpExpr *) node)->args) == 2)
	{
		const OpExpr *operation = (OpExpr *) node;
		Comparison *comparison = palloc0(sizeof(Comparison));
		Side *sides = comparison->sides;

		for (int i = 0; i < 2; i++)
			study_side(mending->draft, &sides[i], list_nth(operation->args, i),
					   list_nth(operation->args, !i));
		comparison->is_equality = strcmp(get_opname(operation->opno), "=") == 0;
		comparison->has_numbers = sides[0].type.scale != SCALE_NONE &&
								  sides[1].type.scale != SCALE_NONE && sides[0].type.oid != BOOLOID;
		mending->check->comparisons = lappend(mending->check->comparisons, comparison);
	}
	return expression_tree_walker(node, find_comparisons, context);
}

/* The more values a column has, the less any one of them says about the rest of the row. */
static int64
freedom(const Field *field)
{
	if (field->is_reference || field->is_fresh)
		return 0;
	return field->mask != NULL ? field->mask->column->ncodes : PG_INT64_MAX;
}

static int
compare_freedom(const ListCell *left, const ListCell *right)
{
	const Field *a = lfirst(left);
	const Field *b = lfirst(right);

	return freedom(a) != freedom(b) ? (freedom(a) < freedom(b) ? 1 : -1) : b->index - a->index;
}

static void
study(Mending *mending)
{
	MemoryContext caller = MemoryContextSwitchTo(mending->draft->context);
	Check *check = mending->check;
	ListCell *cell;

	foreach(cell, mending->draft->drawn)
		if (bms_is_member(((Field *) lfirst(cell))->index, check->condition->fields))
			check->fields = lappend(check->fields, lfirst(cell));
	list_sort(check->fields, compare_freedom);
	if (check->name != NULL)
		find_comparisons((Node *) check->condition->expression, mending);
	check->is_studied = true;
	MemoryContextSwitchTo(caller);
}

/* Whether the field's new value will do. */
static bool
is_mended(const Mending *mending)
{
	Draft *draft = mending->draft;
	const Field *field = mending->field;

	if ((draft->nulls[field->index] && field->not_null) || draft_compute(draft) != NULL ||
		!check_holds(draft, mending->check) ||
		(!field->is_reference && field_is_forbidden(draft, field)))
		return false;
	for (int i = 0; i < mending->index; i++)
	{
		const Check *earlier = list_nth(mending->checks, i);

		if (bms_is_member(field->index, earlier->condition->fields) && !check_holds(draft, earlier))
			return false;
	}
	return true;
}

static void
undo(const Mending *mending)
{
	field_set(mending->draft, mending->field, mending->value, mending->was_null, mending->origin);
	draft_compute(mending->draft);
}

/* Sets the field to what it is compared with. */
static bool
assign(const Mending *mending, bool only_derived)
{
	ListCell *cell;

	foreach(cell, mending->check->comparisons)
		for (int i = 0; i < 2; i++)
		{
			const Comparison *comparison = lfirst(cell);
			const Side *side = &comparison->sides[i];
			Datum value;
			bool is_null;

			if (side->field != mending->field || mending->field->is_fresh ||
				(only_derived && (!comparison->is_equality || side->assignment->fields == NULL)) ||
				!formula_evaluate(mending->draft, side->assignment, &value, &is_null) || is_null)
				continue;
			field_set(mending->draft, mending->field, value, false, ORIGIN_BLURRED);
			if (is_mended(mending))
				return true;
			undo(mending);
		}
	return false;
}

static bool
derive(const Mending *mending)
{
	return !mending->was_null && assign(mending, true);
}

static bool
reblur(const Mending *mending)
{
	for (int i = 0; i < TRIES && mending->origin == ORIGIN_BLURRED && mending->field->mask; i++)
		if (field_take(mending->draft, mending->field, &mending->draft->row) && is_mended(mending))
			return true;
	return false;
}

/* The left side less the right with the field at a number, dates counting as their midnights. */
static double
difference_at(const Mending *mending, const Comparison *comparison, double number)
{
	Draft *draft = mending->draft;
	double sides[2];

	field_set(draft, mending->field, field_at(mending->field, number), false, ORIGIN_BLURRED);
	if (draft_compute(draft) != NULL)
		return NAN;
	for (int i = 0; i < 2; i++)
	{
		const Side *side = &comparison->sides[i];
		Datum datum;
		bool is_null;
		Value value;

		if (!formula_evaluate(draft, side->formula, &datum, &is_null) || is_null)
			return NAN;
		type_to_value(side->type.oid, datum, &value);
		sides[i] = value.number * (side->type.oid == DATEOID ? GRID_DAY : 1);
	}
	return sides[0] - sides[1];
}

/*
 * Finds where a straight line has the sides meet, and puts the field about as far on the right side
 * of that as it was on the wrong one.  At the boundary itself, rows would pile up.
 */
static bool
solve_comparison(const Mending *mending, const Comparison *comparison, double old)
{
	Field *field = mending->field;
	double step = field->step > 0 ? field->step : Max(fabs(old), 1) / 1024;
	double stride = step * (field->type.scale == SCALE_TIME ? ceil(GRID_DAY / 24 / step) : 1);

	if (old + stride > field->most)
		stride = -stride;

	double difference = difference_at(mending, comparison, old);
	double root =
		old - difference * stride / (difference_at(mending, comparison, old + stride) - difference);
	double excess = root - old;

	for (int i = 0; i < TRIES + 3 && isfinite(root); i++)
	{
		double number = i < TRIES ? root + excess : root + (i - TRIES - 1) * step;

		excess *= random_unit(&mending->draft->random);
		field_set(mending->draft, field, field_at(field, number), false, ORIGIN_BLURRED);
		if (is_mended(mending))
			return true;
	}
	return false;
}

static bool
solve(const Mending *mending)
{
	const Field *field = mending->field;
	ListCell *cell;

	if (mending->was_null || field->type.scale == SCALE_NONE || freedom(field) == 0)
		return false;

	double old = field_value(mending->draft, field).number;

	foreach(cell, mending->check->comparisons)
		if (((Comparison *) lfirst(cell))->has_numbers && isfinite(old) &&
			solve_comparison(mending, lfirst(cell), old))
			return true;
	return false;
}

static bool
solve_measurement(const Mending *mending)
{
	return freedom(mending->field) > MOST_CATEGORIES && solve(mending);
}

static bool
borrow(const Mending *mending, bool keeps_nulls)
{
	Field *field = mending->field;

	for (int i = 0; i < TRIES && field->mask != NULL && !field->is_fresh; i++)
		if (field_borrow(mending->draft, field) &&
			(!keeps_nulls || !mending->draft->nulls[field->index]) && is_mended(mending))
			return true;
	return false;
}

static bool
borrow_value(const Mending *mending)
{
	return !mending->was_null && borrow(mending, true);
}

static bool
change_anyhow(const Mending *mending)
{
	if (solve(mending) || borrow(mending, false))
		return true;
	undo(mending);
	if (assign(mending, false))
		return true;
	for (int i = 0; i < TRIES; i++)
		if (invent_next(mending->draft, mending->field, 0) && is_mended(mending))
			return true;
	field_set(mending->draft, mending->field, 0, true, ORIGIN_INVENTED);
	return is_mended(mending);
}

typedef bool (*Remedy)(const Mending *mending);

static const Remedy for_constraints[] = {derive,       reblur,        solve_measurement,
										 borrow_value, change_anyhow, NULL};

/* A rare number that passed may have been blurred across the filter's bound. */
static const Remedy for_filters[] = {reblur, NULL};

bool
checks_mend(Draft *draft, const List *checks, int index)
{
	Mending mending = {draft, checks, index, list_nth(checks, index)};
	ListCell *cell;

	if (!mending.check->is_studied)
		study(&mending);
	for (const Remedy *remedy = mending.check->name != NULL ? for_constraints : for_filters;
		 *remedy != NULL; remedy++)
		foreach(cell, mending.check->fields)
		{
			Field *field = mending.field = lfirst(cell);

			mending.value = draft->values[field->index];
			mending.was_null = draft->nulls[field->index];
			mending.origin = field->origin;
			if ((*remedy)(&mending))
				return true;
			undo(&mending);
		}
	return false;
}
