#include "postgres.h"

#include "pg/capture/packing.h"

#include "access/detoast.h"
#include "access/tupmacs.h"
#include "utils/datum.h"

#include "pg/base/compat.h"

#define MAX_ROW_BYTES ((Size) 16 * 1024 * 1024)

/* A tag's two low bits give the bytes of a number that it starts, or say that the Datum follows. */
#define TAG_NULL 0
#define TAG_SAME 4
#define TAG_BITS 2
#define TAG_VERBATIM 3
#define SMALL_NUMBER_BYTES 3
#define RESERVED_NUMBERS 2 /* whose tags would be those for NULL and the same */
#define SMALL_NUMBERS (1 << (8 * SMALL_NUMBER_BYTES - TAG_BITS))

/* Stands for the size of a group that takes this many bytes or more. */
#define LONG_GROUP PG_UINT8_MAX

/* Most of what capture costs is writing the queue and its WAL, and most numbers are small. */
static pg_attribute_always_inline char *
pack_word(char *at, Datum datum, int length)
{
	uint64 number = (uint64) (intptr_t) datum << 1 ^ ((intptr_t) datum < 0 ? PG_UINT64_MAX : 0);

	if (likely(number < SMALL_NUMBERS - RESERVED_NUMBERS))
	{
		uint32 word = (uint32) (number + RESERVED_NUMBERS) << TAG_BITS;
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

/* NULL if the row that began at `start` grows too large. */
static pg_attribute_always_inline char *
pack_pointer(StringInfo packed, char *at, const Input *input, Datum datum, int start, Size spare)
{
	struct varlena *pointer = (struct varlena *) DatumGetPointer(datum);

	if (input->length > 0)
		return pack_bytes(packed, at, pointer, input->length, spare);
	if (!VARATT_IS_EXTERNAL(pointer))
		return pack_bytes(packed, at, pointer, VARSIZE_ANY(pointer), spare);
	if (at - packed->data - start + toast_datum_size(datum) > MAX_ROW_BYTES)
		return NULL;
	pointer = detoast_external_attr(pointer);
	at = pack_bytes(packed, at, pointer, VARSIZE_ANY(pointer), spare);
	pfree(pointer);
	return at;
}

/* Compares bytes as they are stored, and so fetches no TOASTed value. */
static inline bool
is_unchanged(const Input *input, const TupleTableSlot *a, const TupleTableSlot *b)
{
	int at = input->attnum - 1;

	if (a->tts_isnull[at] || b->tts_isnull[at])
		return a->tts_isnull[at] == b->tts_isnull[at];
	return input->by_value
			   ? a->tts_values[at] == b->tts_values[at]
			   : datumIsEqual(a->tts_values[at], b->tts_values[at], false, input->length);
}

/* `before` is the row that was packed last, if this one is its update. */
static pg_attribute_always_inline bool
pack(StringInfo packed, const Inputs *inputs, TupleTableSlot *row, PackedKind kind,
	 const TupleTableSlot *before)
{
	int start = packed->len;
	Size spare = 1 + inputs->count * (2 + sizeof(Datum));

	if (start + spare >= (Size) packed->maxlen)
		enlargeStringInfo(packed, (int) spare);
	slot_getsomeattrs(row, inputs->last_attnum);

	const Input *end = inputs->items + inputs->count;
	const Datum *values = row->tts_values;
	const bool *nulls = row->tts_isnull;
	char *at = packed->data + start;

	*at++ = (char) kind;
	for (const Input *input = inputs->items; input < end;)
	{
		ptrdiff_t group = ++at - packed->data;
		int count = (int) Min(end - input, GROUP_INPUTS);
		int unchanged = 0;

		for (const Input *last = input + count; input < last; input++)
			if (before != NULL && is_unchanged(input, before, row))
			{
				*at++ = TAG_SAME;
				unchanged++;
			}
			else if (nulls[input->attnum - 1])
				*at++ = TAG_NULL;
			else if (input->by_value)
				at = pack_word(at, values[input->attnum - 1], input->length);
			else if ((at = pack_pointer(packed, at, input, values[input->attnum - 1], start,
										spare)) == NULL)
			{
				packed->len = start;
				return false;
			}
		if (before != NULL && unchanged == count)
			at -= count;
		packed->data[group - 1] = (char) Min(at - packed->data - group, LONG_GROUP);
	}
	packed->len = (int) (at - packed->data);
	return true;
}

bool
pack_row(StringInfo packed, const Inputs *inputs, TupleTableSlot *row, int sign)
{
	return pack(packed, inputs, row, sign > 0 ? PACKED_INSERTED : PACKED_DELETED, NULL);
}

bool
pack_update(StringInfo packed, const Inputs *inputs, TupleTableSlot *before, TupleTableSlot *after)
{
	int start = packed->len;

	if (pack_row(packed, inputs, before, -1) && pack(packed, inputs, after, PACKED_UPDATED, before))
		return true;
	packed->len = start;
	return false;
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

		if (!is_unchanged(input, a, b) &&
			(a->tts_isnull[at] || b->tts_isnull[at] ||
			 !datum_image_eq(a->tts_values[at], b->tts_values[at], input->by_value, input->length)))
			return false;
	}
	return true;
}

static inline void
require_intact(bool is_intact)
{
	if (unlikely(!is_intact))
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED), errmsg("a model's queued rows are damaged"),
				errhint("Retrain it with unlearn.refresh(name, 'retrain')."));
}

static inline void
require_bytes(const uint8 *at, const uint8 *end, size_t size)
{
	require_intact(size <= (size_t) (end - at));
}

/* The bytes that follow a tag, or more than there are. */
static inline size_t
size_after(const uint8 *tag, const uint8 *end, const Input *input)
{
	size_t extra = *tag & TAG_VERBATIM;
	uint32 header;

	if (input->length > 0)
		return extra == TAG_VERBATIM ? (size_t) input->length : extra;
	if (*tag != TAG_VERBATIM)
		return 0;
	require_bytes(tag + 1, end, 1);
	if (VARATT_IS_1B(tag + 1))
		return VARATT_IS_1B_E(tag + 1) ? SIZE_MAX : VARSIZE_1B(tag + 1);
	require_bytes(tag + 1, end, VARHDRSZ);
	memcpy(&header, tag + 1, VARHDRSZ);
	/* NOLINTNEXTLINE(clang-analyzer-core.*): it does not see that memcpy has set the header */
	return Max(VARSIZE_4B(&header), VARHDRSZ);
}

/* Without branches, since the sizes of a column's numbers follow no pattern. */
static inline Datum
unpack_small_number(const uint8 *tag, size_t size)
{
	uint32 word = (tag[0] | tag[size > 0] << 8 | tag[size] << 16) & ((0x100 << 8 * size) - 1);
	uint64 number = (word >> TAG_BITS) - RESERVED_NUMBERS;

	return (Datum) (number >> 1 ^ -(number & 1));
}

static inline Datum
unpack_datum(const uint8 *tag, size_t size, const Input *input)
{
	Datum stored = 0;

	if (input->by_value && (*tag & TAG_VERBATIM) != TAG_VERBATIM)
		return unpack_small_number(tag, size);
	if (input->by_value && size == sizeof(Datum))
		return *(Datum *) memcpy(&stored, tag + 1, sizeof(Datum));
	if (input->by_value)
		return fetch_att(memcpy(&stored, tag + 1, size), true, input->length);
	require_intact(*tag == TAG_VERBATIM);
	if (input->length < 0 && VARATT_IS_1B(tag + 1))
		return PointerGetDatum(tag + 1);
	return PointerGetDatum(memcpy(palloc(size), tag + 1, size));
}

Reader
packed_rows(const char *data, int size)
{
	require_intact(size == 0 || !packed_follows(data));
	return (Reader){(const uint8 *) data, (const uint8 *) data + size, false};
}

int
unpack_row(Reader *reader, const Inputs *inputs, const uint8 *wanted, Datum *values, bool *nulls)
{
	const uint8 *at = reader->at;
	const uint8 *end = reader->end;

	require_bytes(at, end, 1);

	const char *kind = (const char *) at++;

	for (int first = 0; first < inputs->count; first += GROUP_INPUTS)
	{
		require_intact(at < end && *at < end - at);

		size_t group_size = *at++;
		const uint8 *tag = at;

		if (group_size == 0 ||
			(group_size != LONG_GROUP && wanted != NULL && wanted[first / GROUP_INPUTS] == 0))
		{
			require_intact(group_size > 0 || packed_follows(kind));
			at += group_size;
			continue;
		}

		uint32 all = (1 << Min(inputs->count - first, GROUP_INPUTS)) - 1;
		uint32 reads = wanted != NULL ? wanted[first / GROUP_INPUTS] : all;
		uint32 walks = group_size == LONG_GROUP ? all : reads;

		for (const Input *input = &inputs->items[first]; walks != 0;
			 input++, walks >>= 1, reads >>= 1)
		{
			require_bytes(tag, end, 1);

			size_t size = size_after(tag, end, input);

			require_bytes(tag + 1, end, size);
			require_intact(*tag != TAG_SAME || packed_follows(kind));
			if (reads & 1 && *tag != TAG_SAME)
			{
				nulls[input->attnum - 1] = *tag == TAG_NULL;
				values[input->attnum - 1] = *tag == TAG_NULL ? 0 : unpack_datum(tag, size, input);
			}
			tag += 1 + size;
		}
		at = group_size == LONG_GROUP ? tag : at + group_size;
	}
	reader->at = at;
	return packed_sign(kind);
}
