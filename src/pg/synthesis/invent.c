#include "postgres.h"

#include "pg/synthesis/invent.h"

#include "access/htup_details.h"
#include "catalog/pg_sequence.h"
#include "catalog/pg_type.h"
#include "commands/sequence.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "pg/base/attempt.h"
#include "pg/synthesis/lookup.h"
#include "pg/synthesis/style.h"

#define AUDITIONS 8
#define MOST_SECRETS_IN_A_ROW 1000

typedef struct Inventor
{
	const Style *style; /* NULL if none suits the type, or a sequence counts */
	FmgrInfo input;
	Oid input_parameter;
	uint64 start;
	uint64 used;  /* serials from the start on, the present one included */
	int64 number; /* the sequence's last */
	bool is_spent;
} Inventor;

typedef struct Audition
{
	Draft *draft;
	Field *field;
	const Style *style;
	int passed;
} Audition;

static char *
spell_end(const Style *style, uint64 serial)
{
	return type_spell(style->ends->oid,
					  type_at_position(style->ends, (double) serial * style->step));
}

static char *
spell_serial(const Style *style, uint64 serial, uint64 salt)
{
	if (style->pattern != NULL)
		return pattern_spell(style->pattern, serial, salt);
	if (style->ends != NULL)
		return psprintf("[%s,%s)", spell_end(style, serial), spell_end(style, serial + 1));
	return TextDatumGetCString(((Const *) list_nth(style->constants, (int) serial))->constvalue);
}

static void
set_serial(Draft *draft, Field *field, const Style *style, uint64 serial)
{
	Inventor *inventor = field->inventor;
	Datum value;

	if (field->type.scale != SCALE_NONE)
		value = field_at(field, style->first + (double) serial * style->step);
	else if (field->type.is_enum)
		value = ((Const *) list_nth(style->constants, (int) serial))->constvalue;
	else
		value = InputFunctionCall(&inventor->input, spell_serial(style, serial, inventor->start),
								  inventor->input_parameter, field->type.typmod);
	field_set(draft, field, value, false, ORIGIN_INVENTED);
}

static bool
passes_own_checks(const Draft *draft, const Field *field)
{
	ListCell *cell;

	foreach(cell, field->conditions)
	{
		const Formula *condition = lfirst(cell);
		Datum holds;
		bool is_null;

		if (bms_num_members(condition->fields) == 1 &&
			(!formula_evaluate(draft, condition, &holds, &is_null) ||
			 (!is_null && !DatumGetBool(holds))))
			return false;
	}
	return true;
}

/* Tries the first and last of a style's values, and some between. */
static void
audition(void *argument)
{
	Audition *trial = argument;
	uint64 count = trial->style->count;

	for (int i = 0; i < AUDITIONS; i++)
	{
		set_serial(trial->draft, trial->field, trial->style,
				   i == 0   ? 0
				   : i == 1 ? count - 1
							: hash_word(i) % count);
		trial->passed += passes_own_checks(trial->draft, trial->field);
	}
}

/* The best passes its checks, and then has enough values.  A type may refuse a style's texts. */
static const Style *
choose_style(Draft *draft, Field *field, double first)
{
	uint64 wanted = field->is_fresh || field->mask != NULL ? Max(draft->rows, 2) : 1;
	const Style *best = NULL;
	int best_passed = 0;
	ListCell *cell;

	foreach(cell, styles_for(field, first))
	{
		Audition trial = {draft, field, lfirst(cell)};

		if ((field->mask != NULL && trial.style->count == 1) ||
			attempt_quietly(audition, &trial) != NULL)
			continue;
		if (best == NULL || trial.passed > best_passed ||
			(trial.passed == best_passed && best->count < wanted &&
			 trial.style->count > best->count))
		{
			best = trial.style;
			best_passed = trial.passed;
		}
		if (best_passed == AUDITIONS && best->count >= wanted)
			break;
	}
	return best;
}

/* To two digits, since the next key would give away the greatest real one. */
static double
round_past(double key)
{
	double unit = pow(10, floor(log10(Max(key, 10))) - 1);

	return (floor(key / unit) + 1) * unit - 1;
}

/* Past the table's own keys and, if that leaves room, past the source's. */
static double
greatest_key(const Draft *draft, const Field *field, double most)
{
	double own = lookup_greatest(draft->table, field->name);
	double real = round_past(lookup_greatest(draft->source, field->name));

	return real < most / 2 - (double) draft->rows ? Max(own, real) : own;
}

static void
advance_sequence(const Draft *draft, const Field *field, bool past_source)
{
	HeapTuple tuple = SearchSysCache1(SEQRELID, ObjectIdGetDatum(field->sequence));

	if (!HeapTupleIsValid(tuple))
		return;

	FormData_pg_sequence sequence = *(Form_pg_sequence) GETSTRUCT(tuple);

	ReleaseSysCache(tuple);
	if (sequence.seqincrement < 0 ||
		pg_class_aclcheck(field->sequence, GetUserId(), ACL_UPDATE) != ACLCHECK_OK)
		return;

	double most = Min((double) sequence.seqmax, 0x1p53);
	double greatest = past_source ? greatest_key(draft, field, Min(most, field->most))
								  : lookup_greatest(draft->table, field->name);

	/* Taking a number is the one way to see where a sequence stands that every role has. */
	if (greatest >= (double) sequence.seqmin && greatest <= most &&
		(double) nextval_internal(field->sequence, false) < greatest)
		DirectFunctionCall2(setval_oid, ObjectIdGetDatum(field->sequence),
							Int64GetDatum((int64) greatest));
}

void
invent_advance_sequence(const Draft *draft, const Field *field)
{
	advance_sequence(draft, field, false);
}

static bool
counts_by_sequence(const Draft *draft, const Field *field)
{
	return draft->is_inserted && field->is_fresh && OidIsValid(field->sequence);
}

static double
first_number(const Draft *draft, const Field *field)
{
	if (field->is_fresh && field->type.is_number)
		return draft->is_inserted ? floor(Max(greatest_key(draft, field, field->most), 0)) + 1 : 1;
	return field->mask != NULL ? field->mask->top : 0;
}

/*
 * synthesize cannot see where its rows go.  Its keys start at a random place, far from those that
 * sequences give and from the end of the type, so that one call's rarely meet another's.
 */
static uint64
first_serial(Draft *draft, const Field *field, const Style *style)
{
	uint64 chance = random_next(&draft->random);

	if (style->pattern != NULL || style->ends != NULL)
		return chance % (style->count - Min(style->count - 1, (uint64) draft->rows));
	if (field->is_fresh && field->type.is_number && !draft->is_inserted && style->count >= 4)
		return style->count / 4 + chance % (style->count / 4);
	return 0;
}

static Inventor *
inventor_of(Draft *draft, Field *field)
{
	if (field->inventor != NULL)
		return field->inventor;

	MemoryContext caller = MemoryContextSwitchTo(draft->context);
	Inventor *inventor = field->inventor = palloc0(sizeof(Inventor));
	Oid input;

	inventor->is_spent = true;
	getTypeInputInfo(field->type.oid, &input, &inventor->input_parameter);
	fmgr_info(input, &inventor->input);
	if (counts_by_sequence(draft, field))
		advance_sequence(draft, field, true);
	else if ((inventor->style = choose_style(draft, field, first_number(draft, field))) != NULL)
		inventor->start = first_serial(draft, field, inventor->style);
	MemoryContextSwitchTo(caller);
	return inventor;
}

/* A key that has used up a range, such as a partition's, moves to the next that checks allow. */
static bool
move_to_higher_range(Draft *draft, Field *field)
{
	Inventor *inventor = field->inventor;
	double last =
		inventor->style->first + (double) (inventor->style->count - 1) * inventor->style->step;
	MemoryContext caller = MemoryContextSwitchTo(draft->context);
	List *styles = field->type.scale != SCALE_NONE ? styles_for(field, last) : NIL;
	ListCell *cell;

	MemoryContextSwitchTo(caller);
	foreach(cell, styles)
	{
		Audition trial = {draft, field, lfirst(cell)};

		if (trial.style->first <= last || attempt_quietly(audition, &trial) != NULL ||
			trial.passed < AUDITIONS)
			continue;
		*inventor = (Inventor){trial.style, inventor->input, inventor->input_parameter, .used = 1};
		return true;
	}
	return false;
}

static void
set_present(Draft *draft, Field *field)
{
	const Inventor *inventor = field->inventor;
	const Style *style = inventor->style;

	if (style != NULL)
		set_serial(draft, field, style, (inventor->start + inventor->used - 1) % style->count);
	else
		field_set(draft, field,
				  field->type.oid == INT8OID ? Int64GetDatum(inventor->number)
											 : field_at(field, (double) inventor->number),
				  false, ORIGIN_INVENTED);
}

bool
invent_next(Draft *draft, Field *field, int leap)
{
	Inventor *inventor = inventor_of(draft, field);

	inventor->is_spent = false;
	if (counts_by_sequence(draft, field))
	{
		inventor->number = nextval_internal(field->sequence, !field->is_identity);
		set_present(draft, field);
		return (double) ++inventor->used <= field->most;
	}
	for (int i = 0; i < MOST_SECRETS_IN_A_ROW && inventor->style != NULL; i++)
	{
		uint64 count = inventor->style->count;
		uint64 spare = count / (uint64) Max(draft->rows, 1) / 64;

		inventor->used += Min((uint64) 1 << Min(leap, 32), Max(spare, 1));
		if (field->is_fresh && inventor->used > count && !move_to_higher_range(draft, field))
			return false;
		set_present(draft, field);
		if (field->is_reference || field_secrecy(draft, field) == SECRECY_NONE)
			return true;
	}
	return false;
}

bool
invent_again(Draft *draft, Field *field)
{
	const Inventor *inventor = inventor_of(draft, field);

	if (inventor->is_spent || inventor->used == 0 || field->mask != NULL)
		return invent_next(draft, field, 0);
	if (field->is_fresh && inventor->style != NULL && inventor->used > inventor->style->count)
		return false;
	set_present(draft, field);
	return true;
}

void
invent_spend(Field *field)
{
	Inventor *inventor = field->inventor;

	if (field->is_fresh || (inventor->style != NULL && inventor->style->ends != NULL))
		inventor->is_spent = true;
}
