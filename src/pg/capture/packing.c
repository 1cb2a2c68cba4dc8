#include "postgres.h"

#include "pg/capture/packing.h"

#include "access/detoast.h"
#include "access/tupmacs.h"
#include "utils/datum.h"

#include "pg/base/compat.h"

#define MAX_ROW_BYTES ((Size) 16 * 1024 * 1024)

static inline char *
make_room(StringInfo packed, Size size)
{
	if (packed->len + size >= (Size) packed->maxlen)
		enlargeStringInfo(packed, (int) size);
	packed->len += (int) size;
	return packed->data + packed->len - size;
}

static inline void
pack_bytes(StringInfo packed, const void *bytes, Size size)
{
	char *at = make_room(packed, 1 + size);

	at[0] = 1;
	memcpy(at + 1, bytes, size);
}

/* Writes a whole Datum's room, which spares a call to memcpy, and keeps only the value's. */
static inline void
pack_word(StringInfo packed, Datum datum, int length)
{
	char *at = make_room(packed, 1 + sizeof(Datum));
	Datum stored = 0;

	store_att_byval(&stored, datum, length);
	at[0] = 1;
	memcpy(at + 1, &stored, sizeof(Datum));
	packed->len -= (int) sizeof(Datum) - length;
}

bool
pack_row(StringInfo packed, const Inputs *inputs, TupleTableSlot *row, int sign)
{
	int start = packed->len;

	slot_getsomeattrs(row, inputs->last_attnum);
	*make_room(packed, 1) = (char) (sign > 0);
	for (int i = 0; i < inputs->count; i++)
	{
		const Input *input = &inputs->items[i];
		Datum datum = row->tts_values[input->attnum - 1];
		struct varlena *pointer = (struct varlena *) DatumGetPointer(datum);

		if (row->tts_isnull[input->attnum - 1])
			*make_room(packed, 1) = 0;
		else if (input->by_value)
			pack_word(packed, datum, input->length);
		else if (input->length > 0)
			pack_bytes(packed, pointer, input->length);
		else if (!VARATT_IS_EXTERNAL(pointer))
			pack_bytes(packed, pointer, VARSIZE_ANY(pointer));
		else if (packed->len - start + toast_datum_size(datum) <= MAX_ROW_BYTES)
		{
			pointer = detoast_external_attr(pointer);
			pack_bytes(packed, pointer, VARSIZE_ANY(pointer));
			pfree(pointer);
		}
		else
		{
			packed->len = start;
			return false;
		}
	}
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
unpack_datum(Reader *reader, const Input *input)
{
	size_t size = input->length;
	Datum stored = 0;

	if (input->by_value)
		return fetch_att(memcpy(&stored, take(reader, size), size), true, input->length);
	if (input->length < 0)
	{
		memcpy(&stored, reader->at, Min(reader_left(reader), VARHDRSZ));
		if (VARATT_IS_1B(&stored))
			return PointerGetDatum(
				take(reader, VARATT_IS_1B_E(&stored) ? SIZE_MAX : VARSIZE_1B(&stored)));
		size = Max(VARSIZE_4B(&stored), VARHDRSZ);
	}

	const uint8 *unaligned = take(reader, size);

	return PointerGetDatum(memcpy(palloc(size), unaligned, size));
}

int
unpack_row(Reader *reader, const Inputs *inputs, Datum *values, bool *nulls)
{
	int sign = *take(reader, 1) ? 1 : -1;

	for (int i = 0; i < inputs->count; i++)
	{
		int at = inputs->items[i].attnum - 1;

		nulls[at] = *take(reader, 1) == 0;
		values[at] = nulls[at] ? 0 : unpack_datum(reader, &inputs->items[i]);
	}
	return sign;
}
