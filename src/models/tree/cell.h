/*
 * One cell of a tree: a sparse histogram for each column, and a few of its rows.
 *
 * A cell stays packed in memory as it is stored, so loading decodes nothing.  A histogram lists its
 * buckets upward, each as a varint that holds the gap from the last and, in its low bits, a small
 * count; a larger count follows in a second varint.  The sampled rows' codes are plain varints,
 * column by column.  Readers stay within bounds whatever the bytes are.
 */
#ifndef UNLEARN_MODELS_TREE_CELL_H
#define UNLEARN_MODELS_TREE_CELL_H

#include "core/encoding.h"

#define MOST_CELL_ROWS INT32_MAX
#define SAMPLE_SLOTS 8

#define COUNT_BITS 2
#define LARGE_COUNT (1 << COUNT_BITS)

typedef struct Cell
{
	const uint8_t *bytes;
	uint32_t *offsets; /* [ncolumns + 2] of each histogram, of the sampled rows, and of the end */
	uint32_t rows;
	uint8_t nsampled;
	bool owns_bytes;
	bool starts_part;
} Cell;

typedef struct Cursor
{
	const uint8_t *at;
	const uint8_t *end;
	uint32_t nbuckets;
	uint32_t bucket;
	uint32_t count;
} Cursor;

static inline uint32_t
cell_column_size(const Cell *cell, int column)
{
	return cell->offsets[column + 1] - cell->offsets[column];
}

static inline Cursor
cell_cursor(const Cell *cell, int column, uint32_t nbuckets)
{
	return (Cursor){cell->bytes + cell->offsets[column], cell->bytes + cell->offsets[column + 1],
					nbuckets, UINT32_MAX, 0};
}

static inline uint32_t
cursor_varint(Cursor *cursor)
{
	uint32_t value = 0;

	for (int shift = 0; cursor->at < cursor->end; shift += 7)
	{
		uint8_t byte = *cursor->at++;

		value |= (uint32_t) (byte & 0x7f) << (shift & 31);
		if (__builtin_expect(byte < 0x80, 1))
			break;
	}
	return value;
}

/* Moves to the next bucket that holds rows. */
static inline bool
cursor_next(Cursor *cursor)
{
	if (cursor->at >= cursor->end)
		return false;

	uint32_t entry = cursor_varint(cursor);

	cursor->bucket += (entry >> COUNT_BITS) + 1;
	cursor->count = entry % LARGE_COUNT + 1;
	if (cursor->count == LARGE_COUNT)
		cursor->count += cursor_varint(cursor);
	return cursor->bucket < cursor->nbuckets;
}

/* Writes the sampled rows to `sample`, which has room for SAMPLE_SLOTS. */
extern void cell_read_sample(const Cell *cell, Rows *sample);

/* At the sampled rows' codes of one column, for cursor_varint. */
extern Cursor cell_sample_cursor(const Cell *cell, int ncolumns, int column);

/* Packs a cell anew: for each column in turn, add counts and end it, or keep it as it was. */
typedef struct Packer
{
	Host *host;
	Writer body;
	uint32_t *offsets;
	int column;
	int64_t *counts;   /* by bucket */
	uint64_t *touched; /* a bit for each bucket */
	bool went_negative;
} Packer;

extern Packer packer_start(Host *scratch, Host *host, const Encoding *encoding);

static inline void
packer_add(Packer *packer, uint32_t bucket, int64_t rows)
{
	packer->counts[bucket] += rows;
	packer->touched[bucket / 64] |= UINT64_C(1) << bucket % 64;
}

/* Adds a cell's histogram of the current column, through `joined` unless that is NULL. */
extern void packer_add_cell(Packer *packer, const Cell *cell, uint32_t nbuckets,
							const uint32_t *joined);

extern void packer_end_column(Packer *packer, uint32_t nbuckets);
extern void packer_keep_column(Packer *packer, const Cell *cell);

/* The most bytes that counting `rows` more rows can add to a cell's histograms. */
extern size_t packer_most_growth(const Encoding *encoding, uint32_t rows);

/* Starts afresh, with room to pack `size` bytes of histograms without calling the Host. */
extern void packer_reserve(Packer *packer, size_t size);

/* Returns the histograms as a cell without rows, which lasts until packer_reserve. */
extern Cell packer_draft(Packer *packer, uint32_t *offsets);

/* Replaces the cell's histograms and sample. */
extern void packer_finish(Packer *packer, Cell *cell, const Rows *sample);

extern void cell_release(Host *host, Cell *cell);
extern size_t cell_saved_size(const Cell *cell, int ncolumns);
extern void cell_save(const Cell *cell, int ncolumns, Writer *writer);

/* cell->offsets must be allocated. */
extern void cell_load(Cell *cell, int ncolumns, Reader *reader);

#endif
