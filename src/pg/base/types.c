#include "postgres.h"

#include "pg/base/types.h"

#include <float.h>
#include <math.h>

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/float.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"
#include "utils/uuid.h"

#include "core/blob.h"
#include "core/numeric.h"
#include "core/random.h"
#include "pg/base/compat.h"

#define TIMETZ_BYTES 12

/* numeric's stored form, which pg_upgrade keeps fixed: a header, then digits in base 10,000. */
#define NUMERIC_FORM_MASK 0xC000
#define NUMERIC_FORM_NEGATIVE 0x4000
#define NUMERIC_FORM_SHORT 0x8000
#define NUMERIC_FORM_SPECIAL 0xC000
#define NUMERIC_SPECIAL_MASK 0xF000
#define NUMERIC_PLUS_INFINITY 0xD000
#define NUMERIC_MINUS_INFINITY 0xF000
#define NUMERIC_SHORT_NEGATIVE 0x2000
#define NUMERIC_SHORT_WEIGHT_SIGN 0x0040
#define NUMERIC_SHORT_WEIGHT_MASK 0x003F
#define NUMERIC_BASE 10000.0
#define NUMERIC_DIGITS_IN_DOUBLE 6

typedef struct TypeFacts
{
	Oid oid;
	Scale scale;
	bool is_number;
	int size; /* of a Value's bytes: 0 if it has none, -1 if it varies */
} TypeFacts;

static const TypeFacts type_facts[] = {
	{INT2OID, SCALE_INTEGER, true, 0},
	{INT4OID, SCALE_INTEGER, true, 0},
	{INT8OID, SCALE_INTEGER, true, 0},
	{FLOAT4OID, SCALE_REAL, true, 0},
	{FLOAT8OID, SCALE_REAL, true, 0},
	{NUMERICOID, SCALE_REAL, true, -1},
	{BOOLOID, SCALE_INTEGER, false, 0},
	{DATEOID, SCALE_INTEGER, false, 0},
	{TIMEOID, SCALE_TIME, false, 0},
	{TIMETZOID, SCALE_TIME, false, TIMETZ_BYTES},
	{TIMESTAMPOID, SCALE_TIME, false, 0},
	{TIMESTAMPTZOID, SCALE_TIME, false, 0},
	{INTERVALOID, SCALE_TIME, false, sizeof(Interval)},
	{TEXTOID, SCALE_NONE, false, -1},
	{VARCHAROID, SCALE_NONE, false, -1},
	{BPCHAROID, SCALE_NONE, false, -1},
	{NAMEOID, SCALE_NONE, false, NAMEDATALEN},
	{UUIDOID, SCALE_NONE, false, UUID_LEN},
};

static const TypeFacts enum_facts = {ANYENUMOID, SCALE_NONE, false, 0};

static const TypeFacts *
facts_of(Oid oid)
{
	for (size_t i = 0; i < lengthof(type_facts); i++)
		if (type_facts[i].oid == oid)
			return &type_facts[i];
	return &enum_facts;
}

bool
type_describe(Oid oid, int32 typmod, Oid collation, ColumnType *type)
{
	Oid base = getBaseTypeAndTypmod(oid, &typmod);
	const TypeFacts *facts = facts_of(base);

	*type =
		(ColumnType){base, typmod, collation, facts->scale, facts == &enum_facts, facts->is_number};
	type->has_spellings = OidIsValid(collation) && !get_collation_isdeterministic(collation);
	return !type->is_enum || type_is_enum(base);
}

bool
type_of_attribute(Oid table, AttrNumber attnum, ColumnType *type)
{
	Oid oid;
	int32 typmod;
	Oid collation;

	get_atttypetypmodcoll(table, attnum, &oid, &typmod, &collation);
	return OidIsValid(oid) && type_describe(oid, typmod, collation, type);
}

SortSupport
type_order(const ColumnType *type)
{
	SortSupport order = palloc0(sizeof(SortSupportData));

	order->ssup_cxt = CurrentMemoryContext;
	order->ssup_collation = type->collation;
	PrepareSortSupportFromOrderingOp(lookup_type_cache(type->oid, TYPECACHE_LT_OPR)->lt_opr, order);
	return order;
}

static inline void
set_word(Value *value, int64 word, double number)
{
	*value = (Value){.word = word, .number = number};
}

static inline void
set_bytes(Value *value, const void *bytes, size_t size, double number)
{
	*value = (Value){bytes, (uint32_t) size, false, (int64_t) hash_string(bytes, size), number};
}

/*
 * Turns a value's bytes from the machine's order to little-endian, or back: in a copy, if they
 * differ.  Models hold and hash the little-endian form.
 */
static inline const void *
reorder_bytes(Oid oid, const void *bytes, size_t size)
{
	if (!IS_BIG_ENDIAN || (oid != NUMERICOID && oid != TIMETZOID && oid != INTERVALOID))
		return bytes;

	/* The time types are one field of eight bytes, and then fields of four. */
	size_t head = oid == NUMERICOID ? 0 : sizeof(int64);
	size_t width = oid == NUMERICOID ? sizeof(uint16) : sizeof(int32);
	uint8 *copy = palloc0(size);

	copy_little_endian(copy, bytes, head / sizeof(int64), sizeof(int64));
	copy_little_endian(copy + head, (const uint8 *) bytes + head, (size - head) / width, width);
	return copy;
}

/* Both zeros are one value, and so are all NaNs. */
static inline void
set_float(Value *value, double number)
{
	set_word(value, 0, isnan(number) ? NAN : number + 0.0);
	memcpy(&value->word, &value->number, sizeof(double));
}

static inline uint16
numeric_word(const char *bytes, int index)
{
	uint16 word;

	memcpy(&word, bytes + index * sizeof(uint16), sizeof(uint16));
	return word;
}

/* PostgreSQL's own conversion goes through text, which would take most of a scan's time. */
static double
numeric_number(const char *bytes, size_t size)
{
	uint16 header = numeric_word(bytes, 0);

	if ((header & NUMERIC_FORM_MASK) == NUMERIC_FORM_SPECIAL)
	{
		header &= NUMERIC_SPECIAL_MASK;
		return header == NUMERIC_PLUS_INFINITY    ? INFINITY
			   : header == NUMERIC_MINUS_INFINITY ? -INFINITY
												  : NAN;
	}

	bool is_short = (header & NUMERIC_FORM_MASK) == NUMERIC_FORM_SHORT;
	bool negative = header & (is_short ? NUMERIC_SHORT_NEGATIVE : NUMERIC_FORM_NEGATIVE);
	int first = is_short ? 1 : 2;
	int ndigits = Min((int) (size / sizeof(uint16)) - first, NUMERIC_DIGITS_IN_DOUBLE);
	int weight = is_short
					 ? (header & NUMERIC_SHORT_WEIGHT_MASK) - (header & NUMERIC_SHORT_WEIGHT_SIGN)
					 : (int16) numeric_word(bytes, 1);
	int exponent = weight + 1 - ndigits;
	double power =
		abs(exponent) <= 1 ? (exponent ? NUMERIC_BASE : 1) : pow(NUMERIC_BASE, abs(exponent));
	double number = 0;

	for (int i = 0; i < ndigits; i++)
		number = number * NUMERIC_BASE + numeric_word(bytes, first + i);
	number = exponent < 0 ? number / power : Min(number * power, DBL_MAX);
	return negative ? -number : number;
}

static inline double
unless_infinite(int64 word, int64 least, int64 most)
{
	return word == least ? -INFINITY : word == most ? INFINITY : (double) word;
}

void
type_to_value(Oid oid, Datum datum, Value *value)
{
	switch (oid)
	{
		case BOOLOID:
			set_word(value, DatumGetBool(datum), DatumGetBool(datum));
			break;
		case INT2OID:
			set_word(value, DatumGetInt16(datum), DatumGetInt16(datum));
			break;
		case INT4OID:
			set_word(value, DatumGetInt32(datum), DatumGetInt32(datum));
			break;
		case INT8OID:
		case TIMEOID:
			set_word(value, DatumGetInt64(datum), (double) DatumGetInt64(datum));
			break;
		case FLOAT4OID:
			set_float(value, DatumGetFloat4(datum));
			break;
		case FLOAT8OID:
			set_float(value, DatumGetFloat8(datum));
			break;
		case DATEOID:
			set_word(value, DatumGetDateADT(datum),
					 unless_infinite(DatumGetDateADT(datum), DATEVAL_NOBEGIN, DATEVAL_NOEND));
			break;
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			set_word(value, DatumGetTimestamp(datum),
					 unless_infinite(DatumGetTimestamp(datum), DT_NOBEGIN, DT_NOEND));
			break;
		case TIMETZOID:
		{
			const TimeTzADT *time = DatumGetTimeTzADTP(datum);

			set_bytes(value, reorder_bytes(oid, time, TIMETZ_BYTES), TIMETZ_BYTES,
					  (double) (time->time + time->zone * USECS_PER_SEC));
			break;
		}
		case INTERVALOID:
		{
			const Interval *span = DatumGetIntervalP(datum);
			double days = (double) span->month * DAYS_PER_MONTH + span->day;

			set_bytes(value, reorder_bytes(oid, span, sizeof(Interval)), sizeof(Interval),
					  days * USECS_PER_DAY + (double) span->time);
			break;
		}
		case NAMEOID:
			set_bytes(value, DatumGetPointer(datum), NAMEDATALEN, 0);
			break;
		case UUIDOID:
			set_bytes(value, DatumGetPointer(datum), UUID_LEN, 0);
			break;
		case TEXTOID:
		case VARCHAROID:
		case BPCHAROID:
		case NUMERICOID:
		{
			const struct varlena *packed = PG_DETOAST_DATUM_PACKED(datum);
			const char *bytes = VARDATA_ANY(packed);
			size_t size = VARSIZE_ANY_EXHDR(packed);

			set_bytes(value, reorder_bytes(oid, bytes, size), size,
					  oid == NUMERICOID ? numeric_number(bytes, size) : 0);
			break;
		}
		default:
			set_word(value, DatumGetObjectId(datum), 0);
	}
}

void
type_hash_spelling(const ColumnType *type, Value *value)
{
	const char *bytes = (const char *) value->bytes;
	text *spelling = cstring_to_text_with_len(bytes, (int) strnlen(bytes, value->size));

	value->word = DatumGetInt64(
		DirectFunctionCall2Coll(type->oid == BPCHAROID ? hashbpcharextended : hashtextextended,
								type->collation, PointerGetDatum(spelling), Int64GetDatum(0)));
	pfree(spelling);
}

bool
type_accepts(const ColumnType *type, const Value *value)
{
	int size = facts_of(type->oid)->size;

	if ((value->bytes == NULL) != (size == 0))
		return false;
	return size < 0 ? type->oid != NUMERICOID || value->size >= sizeof(uint16)
					: value->size == size;
}

Datum
type_from_value(const ColumnType *type, const Value *value)
{
	int size = facts_of(type->oid)->size;
	const void *bytes = reorder_bytes(type->oid, value->bytes, value->size);

	if (size < 0)
		return PointerGetDatum(cstring_to_text_with_len(bytes, (int) value->size));
	if (size > 0)
		return PointerGetDatum(memcpy(palloc(size), bytes, size));
	if (type->oid == FLOAT4OID)
		return Float4GetDatum((float4) value->number);
	if (type->oid == FLOAT8OID)
		return Float8GetDatum(value->number);
	return type->oid == INT8OID || type->scale == SCALE_TIME ? Int64GetDatum(value->word)
															 : Int32GetDatum((int32) value->word);
}

static int64
nearest_whole(double position, int64 least, int64 most)
{
	return position <= (double) least  ? least
		   : position >= (double) most ? most
									   : (int64) rint(position);
}

char *
type_spell(Oid type, Datum value)
{
	Oid output;
	bool is_varlena;

	getTypeOutputInfo(type, &output, &is_varlena);
	return OidOutputFunctionCall(output, value);
}

Datum
type_read(Oid type, char *text, int32 typmod)
{
	Oid input;
	Oid parameter;

	getTypeInputInfo(type, &input, &parameter);
	return OidInputFunctionCall(input, text, parameter, typmod);
}

Datum
type_at_position(const ColumnType *type, double position)
{
	switch (type->oid)
	{
		case BOOLOID:
			return BoolGetDatum(position > 0.5);
		case INT2OID:
			return Int16GetDatum((int16) nearest_whole(position, PG_INT16_MIN, PG_INT16_MAX));
		case INT4OID:
			return Int32GetDatum((int32) nearest_whole(position, PG_INT32_MIN, PG_INT32_MAX));
		case INT8OID:
			return Int64GetDatum(nearest_whole(position, PG_INT64_MIN, PG_INT64_MAX));
		case FLOAT4OID:
			return Float4GetDatum((float4) CLAMP(position, -FLT_MAX, FLT_MAX));
		case FLOAT8OID:
			return Float8GetDatum(position);
		case NUMERICOID:
			return DirectFunctionCall1(float8_numeric, Float8GetDatum(position));
		case DATEOID:
			return DateADTGetDatum((DateADT) nearest_whole(
				position, -POSTGRES_EPOCH_JDATE, DATE_END_JULIAN - POSTGRES_EPOCH_JDATE - 1));
		case TIMEOID:
			return TimeADTGetDatum(nearest_whole(position, 0, USECS_PER_DAY));
		case TIMETZOID:
		{
			TimeTzADT *time = palloc0(sizeof(TimeTzADT));
			double outside = position - CLAMP(position, 0, USECS_PER_DAY);

			time->zone = (int32) (outside < 0 ? floor : ceil)(outside / USECS_PER_SEC);
			time->time =
				nearest_whole(position - (double) time->zone * USECS_PER_SEC, 0, USECS_PER_DAY);
			return TimeTzADTPGetDatum(time);
		}
		case INTERVALOID:
		{
			Interval *span = palloc0(sizeof(Interval));

			span->day =
				(int32) nearest_whole(trunc(position / USECS_PER_DAY), PG_INT32_MIN, PG_INT32_MAX);
			span->time = nearest_whole(position - (double) span->day * USECS_PER_DAY,
									   PG_INT64_MIN + 1, PG_INT64_MAX - 1);
			return IntervalPGetDatum(span);
		}
		default:
			return TimestampGetDatum(nearest_whole(position, MIN_TIMESTAMP, END_TIMESTAMP - 1));
	}
}
