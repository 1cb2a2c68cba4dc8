#include "postgres.h"

#include "pg/catalog/state.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "port/pg_crc32c.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/base/compat.h"
#include "pg/base/locks.h"
#include "pg/catalog/catalog.h"

enum
{
	STATE_MODEL,
	STATE_VERSION,
	STATE_STAMP,
	STATE_CONTENT,
	STATE_ROW_COUNT,
	STATE_SIZE,
	STATE_CHECKSUM,
	STATE_LAYOUT,
	STATE_PUBLISHED_AT,
	STATE_SECONDS,
	STATE_ATTEMPTS,
	STATE_ATTEMPTED_AT,
	STATE_ERROR_CODE,
	STATE_ERROR,
	STATE_ERROR_HINT,
	STATE_BINNED,
	STATE_SEAL,
	STATE_FIELDS
};

enum
{
	PART_MODEL,
	PART_KEY,
	PART_CONTENT,
	PART_FIELDS
};

static List *
read_indexes(Datum datum)
{
	ArrayIterator iterator = array_create_iterator(DatumGetArrayTypeP(datum), 0, NULL);
	List *indexes = NIL;
	Datum item;
	bool is_null;

	while (array_iterate(iterator, &item, &is_null))
		indexes = lappend_int(indexes, DatumGetInt32(item));
	return indexes;
}

Snapshot
state_snapshot(int32 model)
{
	if (model_is_locked_by_me(model) || !ActiveSnapshotSet())
		return catalog_latest_snapshot();
	return RegisterSnapshot(GetActiveSnapshot());
}

bool
state_read(int32 model, Snapshot snapshot, State *state)
{
	CatalogScan *scan = catalog_scan_model(TABLE_STATE, snapshot, model);
	const Datum *values = scan->values;
	bool exists = catalog_next(scan);

	*state = (State){.model = model, .content = CONTENT_NONE};
	if (exists)
		*state = (State){model,
						 DatumGetInt64(values[STATE_VERSION]),
						 DatumGetInt64(values[STATE_STAMP]),
						 (Content) DatumGetChar(values[STATE_CONTENT]),
						 DatumGetInt64(values[STATE_ROW_COUNT]),
						 DatumGetInt64(values[STATE_SIZE]),
						 (uint32) DatumGetInt64(values[STATE_CHECKSUM]),
						 DatumGetInt64(values[STATE_LAYOUT]),
						 read_indexes(values[STATE_BINNED]),
						 DatumGetTimestampTz(values[STATE_PUBLISHED_AT]),
						 DatumGetFloat8(values[STATE_SECONDS]),
						 DatumGetInt32(values[STATE_ATTEMPTS]),
						 DatumGetTimestampTz(values[STATE_ATTEMPTED_AT]),
						 DatumGetInt32(values[STATE_ERROR_CODE]),
						 catalog_get_text(scan, STATE_ERROR),
						 catalog_get_text(scan, STATE_ERROR_HINT),
						 DatumGetInt64(values[STATE_SEAL])};
	catalog_end(scan);
	return exists;
}

bool
state_lock_if_current(const State *state)
{
	State latest;

	model_lock(state->model);
	return catalog_exists() && state_read(state->model, NULL, &latest) &&
		   latest.stamp == state->stamp;
}

void
state_write(const State *state)
{
	int nbinned = list_length(state->binned);
	Datum *binned = palloc(nbinned * sizeof(Datum));
	bool nulls[STATE_FIELDS] = {0};
	Datum values[STATE_FIELDS] = {Int32GetDatum(state->model),
								  Int64GetDatum(state->version),
								  Int64GetDatum(state->stamp),
								  CharGetDatum((char) state->content),
								  Int64GetDatum(state->row_count),
								  Int64GetDatum(state->size),
								  Int64GetDatum(state->checksum),
								  Int64GetDatum(state->layout),
								  TimestampTzGetDatum(state->published_at),
								  Float8GetDatum(state->seconds),
								  Int32GetDatum(state->attempts),
								  TimestampTzGetDatum(state->attempted_at),
								  Int32GetDatum(state->error_code)};

	for (int i = 0; i < nbinned; i++)
		binned[i] = Int32GetDatum(list_nth_int(state->binned, i));
	values[STATE_BINNED] = PointerGetDatum(
		construct_array(binned, nbinned, INT4OID, sizeof(int32), true, TYPALIGN_INT));
	values[STATE_SEAL] = Int64GetDatum(state->seal);
	catalog_set_text(values, nulls, STATE_ERROR, state->error);
	catalog_set_text(values, nulls, STATE_ERROR_HINT, state->error_hint);
	catalog_put(TABLE_STATE, state->model, values, nulls);
}

static uint32
checksum_of(const uint8 *bytes, size_t size)
{
	pg_crc32c checksum;

	INIT_CRC32C(checksum);
	COMP_CRC32C(checksum, bytes, size);
	FIN_CRC32C(checksum);
	return checksum;
}

static void
release_detoasted(bytea *content, Datum original)
{
	if (PointerGetDatum(content) != original)
		pfree(content);
}

bool
state_read_bytes(const State *state, Snapshot snapshot, uint8 *bytes)
{
	size_t size = (size_t) state->size;
	size_t filled = 0;
	CatalogScan *scan = catalog_scan_model(TABLE_PART, snapshot, state->model);

	while (filled <= size && catalog_next(scan))
	{
		bytea *content = DatumGetByteaPP(scan->values[PART_CONTENT]);
		size_t length = VARSIZE_ANY_EXHDR(content);

		if (filled + length <= size)
			memcpy(bytes + filled, VARDATA_ANY(content), length);
		filled += length;
		release_detoasted(content, scan->values[PART_CONTENT]);
	}
	catalog_end(scan);
	return filled == size && checksum_of(bytes, size) == state->checksum;
}

static size_t
part_size(const Writer *writer, size_t index)
{
	size_t end = index + 1 < writer->nparts ? writer->parts[index + 1].offset : writer->size;

	return end - writer->parts[index].offset;
}

/* `row` is the part's old place, if it is valid. */
static void
write_part(int32 model, const Writer *writer, size_t index, ItemPointer row)
{
	const Part *part = &writer->parts[index];
	text *content = cstring_to_text_with_len((const char *) writer->bytes + part->offset,
											 (int) part_size(writer, index));
	Datum values[PART_FIELDS] = {Int32GetDatum(model), Int64GetDatum(part->key),
								 PointerGetDatum(content)};
	bool nulls[PART_FIELDS] = {0};

	if (ItemPointerIsValid(row))
		catalog_update(TABLE_PART, row, values, nulls);
	else
		catalog_insert(TABLE_PART, values, nulls);
	pfree(content);
}

static void
store_parts(int32 model, const Writer *writer)
{
	ItemPointerData *rows = palloc0(writer->nparts * sizeof(ItemPointerData));
	bool *unchanged = palloc0(writer->nparts * sizeof(bool));
	CatalogScan *scan = catalog_scan_model(TABLE_PART, NULL, model);
	size_t index = 0;

	while (catalog_next(scan))
	{
		int64 key = DatumGetInt64(scan->values[PART_KEY]);

		while (index < writer->nparts && writer->parts[index].key < key)
			index++;
		if (index == writer->nparts || writer->parts[index].key != key ||
			part_size(writer, index) == 0)
		{
			catalog_delete(scan);
			continue;
		}

		bytea *content = DatumGetByteaPP(scan->values[PART_CONTENT]);

		rows[index] = scan->row;
		unchanged[index] = VARSIZE_ANY_EXHDR(content) == part_size(writer, index) &&
						   memcmp(VARDATA_ANY(content), writer->bytes + writer->parts[index].offset,
								  part_size(writer, index)) == 0;
		release_detoasted(content, scan->values[PART_CONTENT]);
	}
	CommandCounterIncrement();
	for (index = 0; index < writer->nparts; index++)
		if (!unchanged[index] && part_size(writer, index) > 0)
			write_part(model, writer, index, &rows[index]);
	catalog_end(scan);
}

void
state_publish(const Definition *definition, State *state, Content content, const Writer *bytes)
{
	if (content == CONTENT_STORED)
	{
		store_parts(state->model, bytes);
		state->size = (int64) bytes->size;
		state->checksum = checksum_of(bytes->bytes, bytes->size);
	}
	else
	{
		catalog_delete_model(TABLE_PART, state->model);
		state->size = state->row_count = 0;
		state->binned = NIL;
	}
	state->content = content;
	state->stamp = catalog_next_id();
	state->published_at = GetCurrentTimestamp();
	state->attempts = 0;
	state->error = state->error_hint = NULL;
	state_write(state);

	/* Replans the statements that took estimates from the last version. */
	definition_invalidate(definition);
}
