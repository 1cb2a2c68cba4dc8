#include "postgres.h"

#include "pg/synthesis/draft.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/numeric.h"
#include "utils/timestamp.h"

#include "core/numeric.h"
#include "pg/base/expression.h"
#include "pg/catalog/shape.h"
#include "pg/synthesis/invent.h"

#define BLUR_TRIES 16

Formula *
formula_create(const Draft *draft, Expr *expression)
{
	Formula *formula = palloc0(sizeof(Formula));

	formula->is_builtin = expression_objection((Node *) expression) == NULL;
	formula->expression = expression_planner(copyObject(expression));
	formula->state = ExecInitExpr(formula->expression, NULL);

	Bitmapset *attnums = shape_attnums((Node *) formula->expression);

	/* Attribute 0 is the whole row. */
	for (int i = 0; i < draft->nfields; i++)
	{
		const Formula *computed = draft->fields[i].computed;

		if (bms_is_member(i + 1, attnums) || bms_is_member(0, attnums))
			formula->fields = bms_add_members(bms_add_member(formula->fields, i),
											  computed != NULL ? computed->fields : NULL);
	}
	return formula;
}

bool
formula_evaluate(const Draft *draft, const Formula *formula, Datum *result, bool *is_null)
{
	MemoryContext caller = CurrentMemoryContext;
	volatile bool is_computed = true;

	PG_TRY();
	{
		*result = ExecEvalExpr(formula->state, draft->evaluation, is_null);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		if (!formula->is_builtin || ERRCODE_TO_CATEGORY(geterrcode()) != ERRCODE_DATA_EXCEPTION)
			PG_RE_THROW();
		FlushErrorState();
		is_computed = false;
	}
	PG_END_TRY();
	return is_computed;
}

/* Of the finest field that an interval's modifier allows; 0 if that is the second. */
static double
interval_unit(int32 typmod)
{
	static const struct
	{
		int field;
		double unit;
	} units[] = {{SECOND, 0},
				 {MINUTE, USECS_PER_MINUTE},
				 {HOUR, USECS_PER_HOUR},
				 {DAY, GRID_DAY},
				 {MONTH, DAYS_PER_MONTH * GRID_DAY}};

	for (size_t i = 0; i < lengthof(units); i++)
		if (INTERVAL_RANGE(typmod) & INTERVAL_MASK(units[i].field))
			return units[i].unit;
	return MONTHS_PER_YEAR * DAYS_PER_MONTH * GRID_DAY;
}

double
type_step(const ColumnType *type)
{
	int digits = type->typmod;

	if (type->oid == NUMERICOID && type->typmod >= 0)
		return pow(10, -numeric_scale_of(type->typmod));
	if (type->oid == INTERVALOID && interval_unit(type->typmod) > 0)
		return interval_unit(type->typmod);
	if (type->oid == INTERVALOID && type->typmod >= 0)
		digits = INTERVAL_PRECISION(type->typmod);
	if (type->scale == SCALE_TIME && digits >= 0 && digits <= MAX_TIMESTAMP_PRECISION)
		return pow(10, MAX_TIMESTAMP_PRECISION - digits);
	return type->scale == SCALE_INTEGER || type->scale == SCALE_TIME;
}

/* PostgreSQL's conversion from a double goes through text, and drops trailing zeros. */
static Datum
numeric_at(const ColumnType *type, double step, double number)
{
	int digits = type->typmod >= 0 ? numeric_scale_of(type->typmod)
				 : step > 0        ? Max((int) ceil(-log10(step) - 0.1), 0)
								   : -1;
	double units = rint(number * pow(10, digits));

	if (digits >= 0 && fabs(units) < 0x1p53)
		return NumericGetDatum(int64_div_fast_to_numeric((int64) units, digits));
	return DirectFunctionCall2(numeric, type_at_position(type, number),
							   Int32GetDatum(type->typmod));
}

/* A position is in days, which a type of months and years alone would drop. */
static Datum
interval_at(const ColumnType *type, double number)
{
	Datum span = type_at_position(type, number);

	if (interval_unit(type->typmod) > GRID_DAY)
		span = DirectFunctionCall1(interval_justify_days, span);
	return DirectFunctionCall2(interval_scale, span, Int32GetDatum(type->typmod));
}

static Datum
datum_at(const ColumnType *type, double step, double number)
{
	if (type->oid == NUMERICOID)
		return numeric_at(type, step, number);
	return type->oid == INTERVALOID ? interval_at(type, number) : type_at_position(type, number);
}

Datum
field_at(const Field *field, double number)
{
	if (field->step > 0 && isfinite(number / field->step))
		number = grid_multiple(field->step, rint(number / field->step));
	return datum_at(&field->type, field->step, CLAMP(number, field->least, field->most));
}

Value
field_value(const Draft *draft, const Field *field)
{
	Value value;

	type_to_column_value(&field->type, draft->values[field->index], &value);
	return value;
}

Secrecy
field_secrecy(const Draft *draft, const Field *field)
{
	if (field->mask == NULL || field->mask->nsecrets == 0 || !field->is_ordinary ||
		draft->nulls[field->index])
		return SECRECY_NONE;

	Value value = field_value(draft, field);

	return mask_secrecy(field->mask, &value);
}

bool
field_is_forbidden(const Draft *draft, const Field *field)
{
	Secrecy secrecy = field_secrecy(draft, field);

	return secrecy == SECRECY_DELETED ||
		   (secrecy == SECRECY_RARE && (field->mask->is_categorical ||
										(field->type.scale == SCALE_NONE && !field->is_reference)));
}

/* `value` is of the model's type. */
static bool
convert(Draft *draft, Field *field, Datum value, Origin origin)
{
	field_set(draft, field, value, false, origin);
	if (field->cast == NULL)
		return true;
	draft->evaluation->caseValue_datum = value;
	draft->evaluation->caseValue_isNull = false;
	return formula_evaluate(draft, field->cast, &draft->values[field->index],
							&draft->nulls[field->index]);
}

static bool
show(Draft *draft, Field *field, Code code)
{
	const Value *value = &field->mask->column->entries[code].value;

	if (code == NULL_CODE)
	{
		field_set(draft, field, 0, true, ORIGIN_SHOWN);
		return !field->not_null;
	}
	if (field->mask->disguises[code].treatment != TREAT_SHOW)
		return convert(draft, field, type_from_value(&field->model_type, value), ORIGIN_SHOWN);
	if (field->shown[code] == 0)
	{
		MemoryContext caller = MemoryContextSwitchTo(draft->context);

		field->shown[code] = type_from_value(&field->model_type, value);
		MemoryContextSwitchTo(caller);
	}
	return convert(draft, field, field->shown[code], ORIGIN_SHOWN);
}

/*
 * Looks for a number that no row has.  Where rare values are crowded, as days are in a small table,
 * it takes one of those at random instead: that tells nothing, and keeps out of the gaps that
 * deletes have left.  A foreign key may be either, since it has to be some parent's.
 */
static bool
blur(Draft *draft, Field *field, Code code, const Drawn *row)
{
	const ColumnFilter *filter = box_filter(row->box, field->column);
	const Mask *mask = field->mask;
	const Disguise *disguise = &mask->disguises[code];
	bool is_bin = mask->column->entries[code].kind == ENTRY_BIN;
	bool may_be_rare = field->is_reference && !mask->is_categorical;

	if (disguise->is_crowded && disguise->stand_in != NULL_CODE && !may_be_rare)
		return show(draft, field, disguise->stand_in);
	for (int i = 0; i < BLUR_TRIES; i++)
	{
		double number =
			mask_blur(mask, code, filter != NULL ? filter->positions : NULL,
					  is_bin && i == 0 ? row->numbers[field->column] : NAN, &draft->random);

		if (field->cast == NULL)
			number = CLAMP(number, field->least, field->most);
		if (!convert(draft, field, datum_at(&field->model_type, mask->step, number),
					 ORIGIN_BLURRED))
			continue;

		Secrecy secrecy = field_secrecy(draft, field);
		bool is_last_resort = i == BLUR_TRIES - 1 && disguise->stand_in == NULL_CODE;

		if (secrecy == SECRECY_RARE ? disguise->is_crowded || may_be_rare || is_last_resort
									: secrecy == SECRECY_NONE && !disguise->is_crowded)
			return true;
	}
	if (disguise->stand_in == NULL_CODE && !disguise->is_crowded)
		return false;
	return show(draft, field, disguise->stand_in != NULL_CODE ? disguise->stand_in : code);
}

bool
field_take(Draft *draft, Field *field, const Drawn *row)
{
	const Disguise *disguises = field->mask->disguises;
	Code code = row->codes[field->column];

	if (field->shown[code] != 0)
		return convert(draft, field, field->shown[code], ORIGIN_SHOWN);
	if (disguises[code].treatment == TREAT_REDIRECT)
		code = disguises[code].stand_in;
	if (disguises[code].treatment == TREAT_SHOW)
		return show(draft, field, code);
	if (disguises[code].treatment == TREAT_BLUR)
		return blur(draft, field, code, row);
	if (disguises[code].treatment == TREAT_INVENT && invent_next(draft, field, 0))
		return true;
	return show(draft, field, mask_common_code(field->mask, &draft->random));
}

bool
field_borrow(Draft *draft, Field *field)
{
	Drawn row;

	return stream_next(draft->stream, &row) && field_take(draft, field, &row);
}

const Field *
draft_compute(Draft *draft)
{
	ListCell *cell;

	foreach(cell, draft->computed)
	{
		const Field *field = lfirst(cell);
		bool *is_null = &draft->nulls[field->index];

		if (!formula_evaluate(draft, field->computed, &draft->values[field->index], is_null) ||
			(*is_null && field->not_null))
			return field;
	}
	return NULL;
}
