#include "core/encoding.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/numeric.h"

/* Entries seldom change and counts often do, so they are stored in separate parts. */
#define ENTRIES_PER_PART 128
#define COUNTS_PER_PART 256

Rows
rows_allocate(Host *host, int64_t capacity, int ncolumns)
{
	return (Rows){host_array(host, (size_t) capacity, ncolumns * sizeof(Code)), 0, ncolumns};
}

typedef struct HashedRow
{
	uint64_t hash;
	uint32_t number;
} HashedRow;

static int
compare_hashed(const void *a, const void *b)
{
	return COMPARE(((const HashedRow *) a)->hash, ((const HashedRow *) b)->hash);
}

uint32_t *
rows_order(Host *host, const Rows *rows)
{
	uint32_t *order = HOST_ARRAY(host, uint32_t, rows->count);
	HashedRow *hashed = HOST_ARRAY(host, HashedRow, rows->count);

	for (uint32_t i = 0; i < rows->count; i++)
		hashed[i] = (HashedRow){row_hash(rows_at(rows, i), rows->ncolumns), i};
	qsort(hashed, (size_t) rows->count, sizeof(HashedRow), compare_hashed);
	for (uint32_t i = 0; i < rows->count; i++)
		order[i] = hashed[i].number;
	host->release(host, hashed);
	return order;
}

Reservoir
reservoir_start(Host *host, int ncolumns, int64_t capacity, int64_t expected, uint64_t seed)
{
	int64_t allocated = LESSER(capacity, expected);

	return (Reservoir){
		.rows = {host_unset_array(host, (size_t) allocated, ncolumns * sizeof(Code)), 0, ncolumns},
		.capacity = capacity,
		.random = {seed},
		.host = host,
		.allocated = allocated};
}

void
reservoir_reserve(Reservoir *reservoir, int64_t more)
{
	Rows *rows = &reservoir->rows;

	if (LESSER(rows->count + more, reservoir->capacity) <= reservoir->allocated)
		return;
	reservoir->allocated = LESSER(2 * rows->count + GREATER(more, 256), reservoir->capacity);
	rows->codes = host_grow(reservoir->host, rows->codes, (size_t) rows->count,
							(size_t) reservoir->allocated, rows->ncolumns * sizeof(Code));
}

void
reservoir_offer(Reservoir *reservoir, const Code *codes)
{
	Rows *rows = &reservoir->rows;
	size_t row_size = rows->ncolumns * sizeof(Code);
	int64_t slot =
		random_reservoir_slot(&reservoir->random, reservoir->seen++, reservoir->capacity);

	if (slot < 0)
		return;
	if (slot == reservoir->allocated)
		reservoir_reserve(reservoir, 1);
	memcpy(rows_at(rows, slot), codes, row_size);
	rows->count = GREATER(rows->count, slot + 1);
}

static Encoding *
encoding_allocate(Host *host, int ncolumns)
{
	Encoding *encoding = HOST_NEW(host, Encoding);

	encoding->ncolumns = ncolumns;
	encoding->columns = HOST_ARRAY(host, Column, ncolumns);
	return encoding;
}

Encoding *
encoding_create(Host *host, const ColumnSpec *specs, int ncolumns)
{
	Encoding *encoding = encoding_allocate(host, ncolumns);

	for (int i = 0; i < ncolumns; i++)
		column_init(&encoding->columns[i], host, specs[i]);
	return encoding;
}

Encoding *
encoding_copy(Host *host, const Encoding *encoding)
{
	Encoding *copy = encoding_allocate(host, encoding->ncolumns);

	copy->rows = encoding->rows;
	for (int i = 0; i < encoding->ncolumns; i++)
		column_copy(&copy->columns[i], host, &encoding->columns[i]);
	return copy;
}

void
encoding_encode_row(Encoding *encoding, const Value *row, Code *codes)
{
	columns_encode(encoding->columns, encoding->ncolumns, row, codes);
}

void
encoding_count_row(Encoding *encoding, const Value *row, int sign, Code *codes)
{
	encoding_encode_row(encoding, row, codes);
	for (int i = 0; i < encoding->ncolumns; i++)
	{
		Column *column = &encoding->columns[i];

		column_count(column, codes[i], column->binned ? column_position(column, &row[i]) : 0, sign);
	}
	encoding->rows += sign;
}

bool
encoding_is_consistent(const Encoding *encoding)
{
	for (int i = 0; i < encoding->ncolumns; i++)
		for (Code code = 0; code < encoding->columns[i].ncodes; code++)
			if (encoding->columns[i].counts[code] < 0)
				return false;
	return true;
}

Code
encoding_most_codes(const Encoding *encoding)
{
	Code most = 0;

	for (int i = 0; i < encoding->ncolumns; i++)
		most = GREATER(most, encoding->columns[i].ncodes);
	return most;
}

/* Most bins start where the last one ends, and in most no value repeats. */
enum
{
	BIN_IS_APART = 1,
	BIN_HAS_REPEATS = 2
};

static double
end_of_bin(const Entry *entry)
{
	return entry->kind == ENTRY_BIN ? entry->bin.high : NAN;
}

static void
save_entry(const Column *column, const Entry *entry, Writer *writer)
{
	write_varint(writer, entry->kind);
	if (entry->kind == ENTRY_BIN)
	{
		int flags = (entry->bin.low != end_of_bin(entry - 1) ? BIN_IS_APART : 0) |
					(entry->bin.rows_per_value != 1 ? BIN_HAS_REPEATS : 0);

		write_varint(writer, (uint64_t) flags);
		if (flags & BIN_IS_APART)
			write_double(writer, entry->bin.low);
		write_double(writer, entry->bin.high);
		if (flags & BIN_HAS_REPEATS)
			write_double(writer, entry->bin.rows_per_value);
	}
	if (entry->kind != ENTRY_VALUE)
		return;
	write_varint(writer, entry->value.bytes != NULL ? (uint64_t) entry->value.size + 1 : 0);
	if (entry->value.bytes != NULL)
		write_array(writer, entry->value.bytes, entry->value.size, 1);
	if (entry->value.bytes == NULL || column->spec.has_spellings)
		write_signed(writer, entry->value.word);
	if (column->spec.scale != SCALE_NONE)
		write_double(writer, entry->value.number);
}

static void
load_entry(const Column *column, Entry *entry, Reader *reader)
{
	/* Padding too, since arrays are shared only if all their bytes agree. */
	memset(entry, 0, sizeof(Entry));
	entry->kind = (EntryKind) read_varint(reader, ENTRY_ERASED);
	reader->damaged |= entry->kind == ENTRY_NULL;
	if (entry->kind == ENTRY_BIN)
	{
		Bin *bin = &entry->bin;
		uint64_t flags = read_varint(reader, BIN_IS_APART | BIN_HAS_REPEATS);

		bin->low = flags & BIN_IS_APART ? read_double(reader)
										: end_of_bin(&column->entries[column->ncodes - 1]);
		bin->high = read_double(reader);
		bin->rows_per_value = flags & BIN_HAS_REPEATS ? read_double(reader) : 1;
		reader->damaged |= !(column->binned && bin->low < bin->high &&
							 isfinite(bin->high - bin->low) && bin->rows_per_value >= 1);
	}
	if (entry->kind != ENTRY_VALUE)
		return;

	Value *value = &entry->value;
	uint64_t size_plus_one = read_varint(reader, UINT32_MAX);

	if (size_plus_one > 0 && (value->bytes = read_bytes(reader, size_plus_one - 1)) != NULL)
		value->size = (uint32_t) (size_plus_one - 1);
	value->word = value->bytes == NULL || column->spec.has_spellings
					  ? read_signed(reader)
					  : (int64_t) hash_string(value->bytes, value->size);
	if (column->spec.scale != SCALE_NONE)
		value->number = read_double(reader);
}

static void
save_column(const Column *column, Writer *writer)
{
	writer_section(writer);
	write_varint(writer, column->spec.scale);
	write_varint(writer, column->spec.exact | column->spec.has_spellings << 1);
	write_varint(writer, column->binned);
	write_varint(writer, column->ncodes);
	write_varint(writer, column->ordered);
	write_double(writer, column->step);
	write_double(writer, column->bin_width);
	for (Code code = NULL_CODE + 1; code < column->ncodes; code++)
	{
		if (code % ENTRIES_PER_PART == 1)
			writer_cut(writer);
		save_entry(column, &column->entries[code], writer);
	}
	writer_section(writer);
	for (Code code = 0; code < column->ncodes; code++)
	{
		if (code > 0 && code % COUNTS_PER_PART == 0)
			writer_cut(writer);
		write_varint(writer, (uint64_t) column->counts[code]);
		if (column->entries[code].kind == ENTRY_BIN)
			write_double(writer, column->entries[code].bin.offsets);
	}
}

static void
load_column(Column *column, Host *host, uint64_t rows, Reader *reader)
{
	ColumnSpec spec = {.scale = (Scale) read_varint(reader, SCALE_TIME)};
	uint64_t flags = read_varint(reader, 3);

	spec.exact = flags & 1;
	spec.has_spellings = flags >> 1;
	column_init(column, host, spec);
	column->binned = read_varint(reader, 1);

	Code ncodes = (Code) read_varint(reader, LESSER(reader_left(reader), INT32_MAX / 2));
	bool has_pointers = false;

	column->ordered = (Code) read_varint(reader, ncodes);
	column->step = read_double(reader);
	column->bin_width = read_double(reader);
	reader->damaged |= column->ordered == 0 || !(column->step >= 0 && column->bin_width >= 0);
	column_reserve(column, ncodes);
	while (column->ncodes < ncodes && !reader->damaged)
	{
		Entry entry;

		load_entry(column, &entry, reader);
		column_append(column, &entry);
		has_pointers |= entry.kind == ENTRY_VALUE && entry.value.bytes != NULL;
	}
	for (Code code = 0; code < ncodes && !reader->damaged; code++)
	{
		Entry *entry = &column->entries[code];
		uint64_t count = read_varint(reader, entry->kind == ENTRY_ERASED ? 0 : rows);

		column->counts[code] = (int64_t) count;
		rows -= count;
		if (entry->kind == ENTRY_BIN)
		{
			entry->bin.offsets = read_double(reader);
			reader->damaged |= isnan(entry->bin.offsets);
		}
	}
	reader->damaged |= rows != 0;
	column->counts = host_share(host, column->counts, column->ncodes * sizeof(int64_t));
	if (!has_pointers)
		column->entries = host_share(host, column->entries, column->ncodes * sizeof(Entry));
}

void
encoding_save(const Encoding *encoding, Writer *writer)
{
	write_varint(writer, (uint64_t) encoding->ncolumns);
	write_varint(writer, (uint64_t) encoding->rows);
	for (int i = 0; i < encoding->ncolumns; i++)
		save_column(&encoding->columns[i], writer);
}

size_t
encoding_size(Host *host, const Encoding *encoding)
{
	Host *scratch = host->open_arena(host);
	Writer writer = writer_start(scratch);

	encoding_save(encoding, &writer);
	scratch->close_arena(scratch);
	return writer.size;
}

Encoding *
encoding_load(Host *host, Reader *reader)
{
	Encoding *encoding = encoding_allocate(host, (int) read_varint(reader, MAX_COLUMNS));

	encoding->rows = (int64_t) read_varint(reader, MAX_ROWS);
	for (int i = 0; i < encoding->ncolumns && !reader->damaged; i++)
		load_column(&encoding->columns[i], host, (uint64_t) encoding->rows, reader);
	return reader->damaged || encoding->ncolumns == 0 ? NULL : encoding;
}

Counts
counts_create(Host *host, const Encoding *encoding)
{
	Counts counts = HOST_ARRAY(host, int64_t *, encoding->ncolumns);

	for (int i = 0; i < encoding->ncolumns; i++)
		counts[i] = HOST_ARRAY(host, int64_t, encoding->columns[i].ncodes);
	return counts;
}

void
counts_save(Counts counts, const Encoding *encoding, Writer *writer)
{
	writer_section(writer);
	write_varint(writer, counts != NULL);
	for (int i = 0; counts != NULL && i < encoding->ncolumns; i++)
		for (Code code = 0; code < encoding->columns[i].ncodes; code++)
			if (encoding->columns[i].entries[code].kind != ENTRY_ERASED)
				write_varint(writer, (uint64_t) counts[i][code]);
}

Counts
counts_load(Host *host, const Encoding *encoding, Reader *reader)
{
	Counts counts = read_varint(reader, 1) ? counts_create(host, encoding) : NULL;

	for (int i = 0; counts != NULL && i < encoding->ncolumns; i++)
		for (Code code = 0; code < encoding->columns[i].ncodes; code++)
			if (encoding->columns[i].entries[code].kind != ENTRY_ERASED)
				counts[i][code] = (int64_t) read_varint(reader, MAX_ROWS);
	return counts;
}

Encoding *
encoding_of_sample(Host *host, const Encoding *encoding, Counts counts)
{
	Encoding *sample = encoding_copy(host, encoding);

	for (int i = 0; i < sample->ncolumns; i++)
	{
		Column *column = &sample->columns[i];
		int64_t rows = 0;

		for (Code code = 0; code < column->ncodes; code++)
		{
			if (counts[i][code] > column->counts[code])
				return NULL;

			/* A bin keeps its mean. */
			if (column->entries[code].kind == ENTRY_BIN && column->counts[code] > 0)
				column->entries[code].bin.offsets *=
					(double) counts[i][code] / (double) column->counts[code];
			rows += column->counts[code] = counts[i][code];
		}
		if (rows == 0 || (i > 0 && rows != sample->rows))
			return NULL;
		sample->rows = rows;
	}
	return sample;
}
