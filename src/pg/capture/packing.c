#include "postgres.h"

#include "pg/capture/packing.h"

#include "access/detoast.h"
#include "access/tupmacs.h"
#include "utils/datum.h"

#include "pg/base/compat.h"

#define MAX_ROW_BYTES ((Size) 16 * 1024 * 1024)

/* A tag's two low bits give the bytes of a number that it starts, or say that the Datum follows. */
#define TAG_NULL 0
#define TAG_BITS 2
#define TAG_VERBATIM 3
#define SMALL_NUMBER_BYTES 3
#define SMALL_NUMBERS (1 << (8 * SMALL_NUMBER_BYTES - TAG_BITS))

/* Most of what capture costs is writing the queue and its WAL, and most numbers are small. */
static inline char *
pack_word(char *at, Datum datum, int length)
{
	uint64 number = (uint64) (intptr_t) datum << 1 ^ ((intptr_t) datum < 0 ? PG_UINT64_MAX : 0);

	if (likely(number < SMALL_NUMBERS - 1))
	{
		uint32 word = (uint32) (number + 1) << TAG_BITS;
		int extra = (word >= 1 << 8) + (word >= 1 << 16);

		word |= extra;
		at[0] = (char) word;
		at[1] = (char) (word >> 8);
		at[2] = (char) (word >> 16);
		return at + 1 + extra;
	}

	Datum stored = 0;

	store_att_byval(&stored, datum, length);
	*at++ = TAG_VERBATIM;
	memcpy(at, &stored, sizeof(Datum));
	return at + length;
}

/* `spare` bytes stay free after these. */
static inline char *
pack_bytes(StringInfo packed, char *at, const void *bytes, Size size, Size spare)
{
	if (unlikely(at + size + spare >= packed->data + packed->maxlen))
	{
		packed->len = (int) (at - packed->data);
		enlargeStringInfo(packed, (int) (size + spare));
		at = packed->data + packed->len;
	}
	*at++ = TAG_VERBATIM;
	return (char *) memcpy(at, bytes, size) + size;
}

bool
pack_row(StringInfo packed, const Inputs *inputs, TupleTableSlot *row, int sign)
{
	int start = packed->len;
	int count = inputs->count;
	Size spare = 1 + count * (1 + sizeof(Datum));

	if (start + spare >= (Size) packed->maxlen)
		enlargeStringInfo(packed, (int) spare);
	slot_getsomeattrs(row, inputs->last_attnum);

	const Input *items = inputs->items;
	const Datum *values = row->tts_values;
	const bool *nulls = row->tts_isnull;
	char *at = packed->data + start;

	*at++ = (char) (sign > 0);
	for (const Input *input = items; input < items + count; input++)
	{
		Datum datum = values[input->attnum - 1];
		struct varlena *pointer = (struct varlena *) DatumGetPointer(datum);

		if (nulls[input->attnum - 1])
			*at++ = TAG_NULL;
		else if (input->by_value)
			at = pack_word(at, datum, input->length);
		else if (input->length > 0)
			at = pack_bytes(packed, at, pointer, input->length, spare);
		else if (!VARATT_IS_EXTERNAL(pointer))
			at = pack_bytes(packed, at, pointer, VARSIZE_ANY(pointer), spare);
		else if (at - packed->data - start + toast_datum_size(datum) <= MAX_ROW_BYTES)
		{
			pointer = detoast_external_attr(pointer);
			at = pack_bytes(packed, at, pointer, VARSIZE_ANY(pointer), spare);
			pfree(pointer);
		}
		else
		{
			packed->len = start;
			return false;
		}
	}
	packed->len = (int) (at - packed->data);
	return true;
}

bool
inputs_are_equal(const Inputs *inputs, TupleTableSlot *a, TupleTableSlot *b)
{
	slot_getsomeattrs(a, inputs->last_attnum);
	slot_getsomeattrs(b, inputs->last_attnum);
	for (int i = 0; i < inputs->count; i++)
	{
		const Input *input = &inputs->items[i];
		int at = input->attnum - 1;

		if (a->tts_isnull[at] != b->tts_isnull[at])
			return false;

		/* The first test spares fetching a TOASTed value that the update left alone. */
		if (!a->tts_isnull[at] &&
			!datumIsEqual(a->tts_values[at], b->tts_values[at], input->by_value, input->length) &&
			!datum_image_eq(a->tts_values[at], b->tts_values[at], input->by_value, input->length))
			return false;
	}
	return true;
}

static const uint8 *
take(Reader *reader, size_t size)
{
	const uint8 *bytes = read_bytes(reader, size);

	if (bytes == NULL)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED), errmsg("a model's queued rows are damaged"),
				errhint("Retrain it with unlearn.refresh(name, 'retrain')."));
	return bytes;
}

static Datum
unpack_small_number(Reader *reader, uint32 tag)
{
	uint32 word = tag;

	for (uint32 i = 1; i <= (tag & TAG_VERBATIM); i++)
		word |= (uint32) *take(reader, 1) << 8 * i;

	uint64 number = (word >> TAG_BITS) - 1;

	return (Datum) (number >> 1 ^ -(number & 1));
}

static Datum
unpack_datum(Reader *reader, const Input *input, uint8 tag)
{
	size_t size = input->length;
	Datum stored = 0;

	if (input->by_value && tag != TAG_VERBATIM)
		return unpack_small_number(reader, tag);
	if (input->by_value)
		return fetch_att(memcpy(&stored, take(reader, size), size), true, input->length);
	if (input->length < 0)
	{
		memcpy(&stored, reader->at, Min(reader_left(reader), VARHDRSZ));
		if (VARATT_IS_1B(&stored))
			return PointerGetDatum(
				take(reader, VARATT_IS_1B_E(&stored) ? SIZE_MAX : VARSIZE_1B(&stored)));
		/* NOLINTNEXTLINE(clang-analyzer-core.*): it takes a partly overwritten Datum for unset */
		size = Max(VARSIZE_4B(&stored), VARHDRSZ);
	}

	const uint8 *unaligned = take(reader, size);

	return PointerGetDatum(memcpy(palloc(size), unaligned, size));
}

int
unpack_row(Reader *reader, const Inputs *inputs, Datum *values, bool *nulls)
{
	int sign = packed_sign((const char *) take(reader, 1));

	for (int i = 0; i < inputs->count; i++)
	{
		int at = inputs->items[i].attnum - 1;
		uint8 tag = *take(reader, 1);

		nulls[at] = tag == TAG_NULL;
		values[at] = nulls[at] ? 0 : unpack_datum(reader, &inputs->items[i], tag);
	}
	return sign;
}
