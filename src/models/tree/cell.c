#include "models/tree/cell.h"

#include <string.h>

#include "core/numeric.h"

#define MOST_ENTRY_BYTES 10

/* Of the buckets in a word of `touched`. */
#define MOST_WORD_BYTES ((size_t) 64 * MOST_ENTRY_BYTES)

void
cell_read_sample(const Cell *cell, Rows *sample)
{
	Cursor cursor = cell_cursor(cell, sample->ncolumns, 0);

	sample->count = cell->nsampled;
	for (int i = 0; i < sample->ncolumns; i++)
		for (int slot = 0; slot < cell->nsampled; slot++)
			rows_at(sample, slot)[i] = cursor_varint(&cursor);
}

Cursor
cell_sample_cursor(const Cell *cell, int ncolumns, int column)
{
	const uint64_t ones = UINT64_MAX / UINT8_MAX;
	Cursor cursor = cell_cursor(cell, ncolumns, 0);
	uint64_t left = (uint64_t) column * cell->nsampled;
	uint64_t word;

	/* A varint ends at each byte without its high bit. */
	for (; left >= sizeof(word) && cursor.end - cursor.at >= 8; cursor.at += sizeof(word))
	{
		memcpy(&word, cursor.at, sizeof(word));
		left -= (~word >> 7 & ones) * ones >> 56;
	}
	while (left > 0 && cursor.at < cursor.end)
		left -= *cursor.at++ < 0x80;
	return cursor;
}

Packer
packer_start(Host *scratch, Host *host, const Encoding *encoding)
{
	Code most = encoding_most_codes(encoding);

	return (Packer){.host = host,
					.body = writer_start(scratch),
					.offsets = HOST_ARRAY(scratch, uint32_t, encoding->ncolumns + 2),
					.counts = HOST_ARRAY(scratch, int64_t, most),
					.touched = HOST_ARRAY(scratch, uint64_t, most / 64 + 1)};
}

void
packer_add_cell(Packer *packer, const Cell *cell, uint32_t nbuckets, const uint32_t *joined)
{
	for (Cursor cursor = cell_cursor(cell, packer->column, nbuckets); cursor_next(&cursor);)
		packer_add(packer, joined != NULL ? joined[cursor.bucket] : cursor.bucket, cursor.count);
}

static void
advance(Packer *packer)
{
	packer->offsets[++packer->column] = (uint32_t) packer->body.size;
}

void
packer_end_column(Packer *packer, uint32_t nbuckets)
{
	int64_t *counts = packer->counts;
	uint32_t next = 0;

	for (uint32_t word = 0; word <= (nbuckets - 1) / 64; word++)
	{
		uint64_t bits = packer->touched[word];

		if (bits == 0)
			continue;

		uint8_t *at = writer_room(&packer->body, MOST_WORD_BYTES);

		for (; bits != 0; bits &= bits - 1)
		{
			uint32_t bucket = word * 64 + (uint32_t) __builtin_ctzll(bits);
			int64_t count = counts[bucket];

			counts[bucket] = 0;
			if (count <= 0)
			{
				packer->went_negative |= count < 0;
				continue;
			}
			at = put_varint(at, (bucket - next) << COUNT_BITS | (LESSER(count, LARGE_COUNT) - 1));
			if (count >= LARGE_COUNT)
				at = put_varint(at, (uint32_t) (count - LARGE_COUNT));
			next = bucket + 1;
		}
		packer->body.size = (size_t) (at - packer->body.bytes);
		packer->touched[word] = 0;
	}
	advance(packer);
}

void
packer_keep_column(Packer *packer, const Cell *cell)
{
	write_array(&packer->body, cell->bytes + cell->offsets[packer->column],
				cell_column_size(cell, packer->column), 1);
	advance(packer);
}

size_t
packer_most_growth(const Encoding *encoding, uint32_t rows)
{
	size_t entries = 0;

	for (int i = 0; i < encoding->ncolumns; i++)
		entries += LESSER(rows, encoding->columns[i].ncodes);
	return entries * MOST_ENTRY_BYTES;
}

void
packer_reserve(Packer *packer, size_t size)
{
	packer->offsets[0] = 0;
	packer->body.size = 0;
	(void) writer_room(&packer->body, size + MOST_WORD_BYTES);
}

Cell
packer_draft(Packer *packer, uint32_t *offsets)
{
	memcpy(offsets, packer->offsets, (packer->column + 1) * sizeof(uint32_t));
	packer->offsets[0] = packer->offsets[packer->column];
	packer->column = 0;
	return (Cell){.bytes = packer->body.bytes, .offsets = offsets};
}

void
packer_finish(Packer *packer, Cell *cell, const Rows *sample)
{
	Writer *body = &packer->body;

	for (int i = 0; i < sample->ncolumns; i++)
		for (int64_t slot = 0; slot < sample->count; slot++)
			write_varint(body, rows_at(sample, slot)[i]);
	advance(packer);
	cell_release(packer->host, cell);
	cell->bytes = host_copy(packer->host, body->bytes, body->size, body->size, 1);
	cell->owns_bytes = true;
	cell->nsampled = (uint8_t) sample->count;
	memcpy(cell->offsets, packer->offsets, (packer->column + 1) * sizeof(uint32_t));
	packer->column = 0;
	body->size = 0;
}

void
cell_release(Host *host, Cell *cell)
{
	if (cell->owns_bytes)
		host->release(host, (void *) cell->bytes);
	cell->owns_bytes = false;
}

static uint64_t
header_of(const Cell *cell)
{
	return ((uint64_t) cell->rows * (SAMPLE_SLOTS + 1) + cell->nsampled) * 2 + cell->starts_part;
}

static size_t
varint_size(uint64_t value)
{
	return (size_t) (70 - __builtin_clzll(value | 1)) / 7;
}

size_t
cell_saved_size(const Cell *cell, int ncolumns)
{
	size_t size = varint_size(header_of(cell)) + cell->offsets[ncolumns + 1];

	for (int i = 0; i <= ncolumns && cell->rows > 0; i++)
		size += varint_size(cell_column_size(cell, i));
	return size;
}

void
cell_save(const Cell *cell, int ncolumns, Writer *writer)
{
	if (cell->starts_part)
		writer_cut(writer);
	write_varint(writer, header_of(cell));
	if (cell->rows == 0)
		return;
	for (int i = 0; i <= ncolumns; i++)
		write_varint(writer, cell_column_size(cell, i));
	write_array(writer, cell->bytes, cell->offsets[ncolumns + 1], 1);
}

void
cell_load(Cell *cell, int ncolumns, Reader *reader)
{
	uint64_t header = read_varint(reader, UINT64_MAX);
	uint64_t rows = header / 2 / (SAMPLE_SLOTS + 1);

	cell->starts_part = header % 2;
	cell->nsampled = header / 2 % (SAMPLE_SLOTS + 1);
	cell->rows = (uint32_t) rows;
	reader->damaged |= rows > MOST_CELL_ROWS || cell->nsampled > rows;
	for (int i = 0; i <= ncolumns && rows > 0; i++)
		cell->offsets[i + 1] =
			cell->offsets[i] + (uint32_t) read_varint(reader, UINT32_MAX - cell->offsets[i]);
	cell->bytes = read_bytes(reader, cell->offsets[ncolumns + 1]);
}
