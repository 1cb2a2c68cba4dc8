#include "postgres.h"

#include "pg/filter/comparison.h"

#include "access/nbtree.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#define MAX_BISECTIONS 80

/* Where an expression comes to reach a constant.  No row lies between the two places. */
typedef struct Turn
{
	double short_at; /* the last position that was seen to fall short */
	Cut cut;
} Turn;

static const ColumnType *
type_of(const Comparison *comparison)
{
	return &comparison->subject->view->shape->columns[comparison->subject->column].type;
}

static bool
compares_bytes(Oid collation)
{
	return !OidIsValid(collation) || get_collation_isdeterministic(collation);
}

/* A hash bin can be found only for a constant whose hash is that of the values equal to it. */
static bool
can_hash_constants(const Comparison *comparison)
{
	const ColumnType *type = type_of(comparison);

	if (type->has_spellings)
		return true;
	if (type->oid == BPCHAROID && type->typmod < 0)
		return false;
	return type->is_enum ||
		   comparison->constant_type == (type->oid == VARCHAROID ? TEXTOID : type->oid);
}

bool
comparison_prepare(Comparison *comparison, const Subject *subject, Oid operator, Oid collation,
				   Node *column_side, bool column_on_left)
{
	const Shape *shape = subject->view->shape;
	const ColumnType *type = &shape->columns[subject->column].type;
	const Column *column = &subject->view->pending->encoding->columns[subject->column];
	bool plain = plain_column(shape, column_side, subject->varno) >= 0;

	if (!plain &&
		!(axis_is_by_number(column) && expression_is_monotone(shape, column_side, subject->varno)))
		return false;

	Oid family =
		lookup_type_cache(plain ? type->oid : exprType(column_side), TYPECACHE_BTREE_OPFAMILY)
			->btree_opf;
	int strategy = get_op_opfamily_strategy(operator, family);
	bool negated = strategy == InvalidStrategy;
	Oid types[2];

	if (negated && (strategy = get_op_opfamily_strategy(get_negator(operator), family)) !=
					   BTEqualStrategyNumber)
		return false;
	if (plain && collation != type->collation &&
		!(strategy == BTEqualStrategyNumber && compares_bytes(collation) &&
		  compares_bytes(type->collation)))
	{
		*subject->limit = "cannot compare it under another collation";
		return false;
	}
	op_input_types(operator, & types[!column_on_left], &types[column_on_left]);

	Oid order = get_opfamily_proc(family, types[0], types[1], BTORDER_PROC);

	*comparison =
		(Comparison){.subject = subject,
					 .strategy = column_on_left ? strategy : BTCommuteStrategyNumber(strategy),
					 .negated = negated,
					 .collation = type->collation,
					 .constant_type = types[1]};
	if (!OidIsValid(order))
		return false;
	if (column->binned && type->scale == SCALE_NONE && strategy == BTEqualStrategyNumber &&
		!can_hash_constants(comparison))
	{
		*subject->limit = "cannot find equal values whose bytes may differ, as this type allows";
		return false;
	}
	fmgr_info(order, &comparison->order);
	comparison->ranking = view_ranking(subject->view, subject->column);
	comparison->probe = plain ? NULL : probe_create(shape, column_side, subject->varno);
	comparison->clock = clock_create(shape, subject->column, column_side, subject->varno);
	return true;
}

/* Whether the column's value compares as at least the constant or, with `beyond`, as more. */
static bool
reaches(Comparison *comparison, Datum value, Datum constant, bool beyond)
{
	bool is_null = false;

	if (comparison->probe != NULL)
		value = probe_at(comparison->probe, value, false, &is_null);
	return !is_null && DatumGetInt32(FunctionCall2Coll(&comparison->order, comparison->collation,
													   value, constant)) >= beyond;
}

static Code
first_rank(Comparison *comparison, Code low, Datum constant, bool beyond)
{
	Code high = comparison->ranking->count;

	while (low < high)
	{
		Code middle = low + (high - low) / 2;

		if (reaches(comparison, comparison->ranking->values[middle], constant, beyond))
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

/* The first slot whose value, or whose bin's lower edge, reaches the constant. */
static uint32
first_slot(Comparison *comparison, Datum constant, bool beyond, double *short_at)
{
	const Axis *axis = &comparison->ranking->axis;
	uint32 found = axis->nslots;

	for (uint32 low = 1, high = axis->nslots; low < high;)
	{
		uint32 middle = low + (high - low) / 2;
		uint32 live = middle;

		while (live < high && axis->column->entries[axis->slots[live].code].kind == ENTRY_ERASED)
			live++;
		if (live == high)
		{
			high = middle;
			continue;
		}

		const Entry *entry = &axis->column->entries[axis->slots[live].code];
		Datum value = entry->kind == ENTRY_BIN
						  ? type_at_position(type_of(comparison), entry->bin.low)
						  : type_from_value(type_of(comparison), &entry->value);

		if (reaches(comparison, value, constant, beyond))
		{
			found = live;
			high = middle;
		}
		else
		{
			*short_at = axis->slots[live].position;
			low = live + 1;
		}
	}
	return found;
}

/* Moves a turn to between two positions, if the expression reaches the constant there. */
static Turn
narrow_turn(Comparison *comparison, Datum constant, bool beyond, double low, double high, Turn turn)
{
	const ColumnType *type = type_of(comparison);

	for (int i = 0; i < MAX_BISECTIONS; i++)
	{
		double middle = type->scale == SCALE_REAL ? low / 2 + high / 2 : floor(low / 2 + high / 2);

		if (middle <= low || middle >= high)
			break;
		if (reaches(comparison, type_at_position(type, middle), constant, beyond))
			turn.cut = (Cut){high = middle, false};
		else
			low = middle;
	}
	turn.short_at = fmax(turn.short_at, low);
	return turn;
}

/*
 * On a column binned by size: the first place from which the compared expression is at least the
 * constant or, with `beyond`, more than it.
 */
static Turn
comparison_search(Comparison *comparison, Datum constant, bool beyond)
{
	const Axis *axis = &comparison->ranking->axis;
	Turn turn = {-INFINITY, CUT_LAST};
	uint32 slot = first_slot(comparison, constant, beyond, &turn.short_at);
	uint32 bin = axis->slots[slot - 1].last_bin;

	if (slot < axis->nslots)
		turn.cut = (Cut){axis->slots[slot].position, false};
	if (bin == 0)
		return turn;

	/* The bin before that slot starts too low, but the turn may come inside it. */
	const Bin *edges = &axis->column->entries[axis->slots[bin].code].bin;

	return narrow_turn(comparison, constant, beyond, edges->low, Min(edges->high, turn.cut.at),
					   turn);
}

/* Where the comparison holds, if the values between two cuts are those that equal the constant. */
static ValueSet
passing_set(const Comparison *comparison, Cut before, Cut after)
{
	int strategy = comparison->strategy;
	Cut from = strategy < BTEqualStrategyNumber      ? CUT_AFTER_NULL
			   : strategy == BTGreaterStrategyNumber ? after
													 : before;
	Cut to = strategy > BTEqualStrategyNumber   ? CUT_LAST
			 : strategy == BTLessStrategyNumber ? before
												: after;

	return value_set_between(comparison->subject->scratch, from, to);
}

/* Works out anew which positions in [from, to) pass, where the expression is monotone. */
static ValueSet
redo_stretch(Comparison *comparison, Datum constant, ValueSet holds, double from, double to)
{
	Host *scratch = comparison->subject->scratch;
	Turn end = {from, {to, false}};
	ValueSet stretch = value_set_between(scratch, (Cut){from, false}, end.cut);
	ValueSet passing =
		passing_set(comparison, narrow_turn(comparison, constant, false, from - 1, to, end).cut,
					narrow_turn(comparison, constant, true, from - 1, to, end).cut);

	return value_set_combine(scratch, value_set_combine(scratch, holds, SET_DIFFERENCE, stretch),
							 SET_UNION,
							 value_set_combine(scratch, passing, SET_INTERSECTION, stretch));
}

/* Where clocks change, an expression passes a value more than once, and a search finds one turn. */
static ValueSet
follow_clock(Comparison *comparison, Datum constant, ValueSet holds, double turn)
{
	double from = turn - LONGEST_CLOCK_CHANGE;
	double to = turn + LONGEST_CLOCK_CHANGE;

	if (isinf(clock_next_change(comparison->clock, from, to)))
		return holds;
	while (from < to)
	{
		double end = fmin(clock_next_change(comparison->clock, from, to), to);

		holds = redo_stretch(comparison, constant, holds, from, end);
		from = end;
	}
	return holds;
}

static double
position_of(const Comparison *comparison, Datum constant)
{
	const ColumnType *type = type_of(comparison);
	Value value;

	if (type->oid == BPCHAROID)
	{
		Datum trimmed = DirectFunctionCall1(rtrim1, constant);

		if (DatumGetInt32(DirectFunctionCall1(textlen, trimmed)) <= type->typmod - VARHDRSZ)
			constant = DirectFunctionCall3(bpchar, trimmed, Int32GetDatum(type->typmod),
										   BoolGetDatum(true));
	}
	type_to_value(comparison->constant_type, constant, &value);
	if (type->has_spellings)
		type_hash_spelling(type, &value);
	return axis_position(column_position(comparison->ranking->axis.column, &value));
}

static bool
shares_axis(const Comparison *comparison)
{
	const ColumnType *type = type_of(comparison);

	/* Numbers compare across types only within a family that has one scale. */
	return comparison->probe == NULL && (type->oid == comparison->constant_type || type->is_number);
}

/*
 * A position is a double, which long numbers can share with a constant that they do not equal.
 * Moves the cuts to the proper side of the dictionary's values there, if they all lie on one.
 */
static void
settle_ties(Comparison *comparison, Datum constant, Cut *before, Cut *after)
{
	const Axis *axis = &comparison->ranking->axis;
	uint32 end = axis_slots_before(axis, *after);
	bool first = true;

	for (uint32 slot = axis_slots_before(axis, *before); slot < end; slot++)
	{
		Code code = axis->slots[slot].code;

		if (axis->column->entries[code].kind != ENTRY_VALUE || axis->column->counts[code] <= 0)
			continue;

		Datum value = type_from_value(type_of(comparison), &axis->column->entries[code].value);
		bool is_less = !reaches(comparison, value, constant, false);
		bool is_at_most = !reaches(comparison, value, constant, true);

		if (!first && (before->after != is_less || after->after != is_at_most))
			*comparison->subject->limit =
				"cannot tell apart values that share their first 15 digits";
		before->after = is_less;
		after->after = is_at_most;
		first = false;
	}
}

Truth
comparison_truth(Comparison *comparison, Datum constant, bool is_null)
{
	Host *scratch = comparison->subject->scratch;
	const Axis *axis = &comparison->ranking->axis;
	bool hashed = axis->column->binned && !axis->by_number;
	int strategy = comparison->strategy;
	ValueSet in_bin = {0};
	Turn turns[2] = {0};
	Cut before;
	Cut after;

	if (is_null)
		return (Truth){0};
	if (axis->by_number && shares_axis(comparison))
	{
		before = (Cut){position_of(comparison, constant), false};
		after = (Cut){before.at, true};
		settle_ties(comparison, constant, &before, &after);
	}
	else if (axis->by_number)
	{
		for (int beyond = 0; beyond < 2; beyond++)
			turns[beyond] = comparison_search(comparison, constant, beyond);
		before = turns[false].cut;
		after = turns[true].cut;
	}
	else
	{
		Code first = first_rank(comparison, 0, constant, false);
		Code end = first_rank(comparison, first, constant, true);
		double absent = first == end ? 0.5 : 0;

		before = (Cut){(double) first + FIRST_RANK - absent, false};
		after = (Cut){(double) end + FIRST_RANK - 1 + absent, true};
		if (hashed && first == end && strategy == BTEqualStrategyNumber)
		{
			double position = position_of(comparison, constant);

			in_bin = value_set_between(scratch, (Cut){position, false}, (Cut){position, true});
		}
	}

	ValueSet holds = passing_set(comparison, before, after);

	for (int beyond = 0; beyond < 2 && comparison->clock != NULL; beyond++)
	{
		holds = follow_clock(comparison, constant, holds, turns[beyond].short_at);
		holds = follow_clock(comparison, constant, holds, turns[beyond].cut.at);
	}
	if (in_bin.ncuts > 0)
		holds = value_set_combine(scratch, holds, SET_UNION, in_bin);
	holds.blurred = hashed && strategy != BTEqualStrategyNumber;

	ValueSet fails = value_set_combine(scratch, value_set_not_null, SET_DIFFERENCE, holds);

	return comparison->negated ? (Truth){fails, holds} : (Truth){holds, fails};
}
