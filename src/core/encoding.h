/* A table as every model sees it: a Column for each modelled column, and rows of codes. */
#ifndef UNLEARN_CORE_ENCODING_H
#define UNLEARN_CORE_ENCODING_H

#include "core/blob.h"
#include "core/column.h"
#include "core/random.h"

#define MAX_COLUMNS 400
#define MAX_ROWS ((uint64_t) 1 << 53)

typedef struct Encoding
{
	int ncolumns;
	Column *columns;
	int64_t rows; /* each column's counts sum to this */
} Encoding;

/* A number for each code of each column of an encoding. */
typedef int64_t **Counts;

typedef struct Rows
{
	Code *codes; /* [count][ncolumns] */
	int64_t count;
	int ncolumns;
} Rows;

static inline Code *
rows_at(const Rows *rows, int64_t row)
{
	return rows->codes + row * rows->ncolumns;
}

static inline void
rows_prefetch(const Rows *rows, int64_t row)
{
	const Code *codes = rows_at(rows, row);

	for (int i = 0; i < rows->ncolumns; i += CACHE_LINE / sizeof(Code))
		__builtin_prefetch(codes + i);
	__builtin_prefetch(codes + rows->ncolumns - 1);
}

/* No rows yet, and room for `capacity`. */
extern Rows rows_allocate(Host *host, int64_t capacity, int ncolumns);

static inline uint64_t
row_hash(const Code *codes, int ncolumns)
{
	uint64_t hash = 0;

	for (int i = 0; i < ncolumns; i++)
		hash = (hash + codes[i] + 1) * UINT64_C(0x9e3779b97f4a7c15);
	return hash_word(hash);
}

/* The rows' numbers in order of row_hash, which does not depend on the order that they came in. */
extern uint32_t *rows_order(Host *host, const Rows *rows);

/* Keeps a uniform sample of the rows offered to it. */
typedef struct Reservoir
{
	Rows rows;
	int64_t capacity;
	int64_t seen;
	Random random;
	Host *host;
	int64_t allocated;
} Reservoir;

/* Room is made for `expected` rows at once, and for more as they come. */
extern Reservoir reservoir_start(Host *host, int ncolumns, int64_t capacity, int64_t expected,
								 uint64_t seed);

/* Offering `more` rows then needs no Host. */
extern void reservoir_reserve(Reservoir *reservoir, int64_t more);
extern void reservoir_offer(Reservoir *reservoir, const Code *codes);

extern Encoding *encoding_create(Host *host, const ColumnSpec *specs, int ncolumns);
extern Encoding *encoding_copy(Host *host, const Encoding *encoding);

/* Encodes a row into `codes` and counts it `sign` times. */
extern void encoding_count_row(Encoding *encoding, const Value *row, int sign, Code *codes);

/* Encodes a row that has been counted already. */
extern void encoding_encode_row(Encoding *encoding, const Value *row, Code *codes);

/* False if a count is negative, which means that some change was never captured. */
extern bool encoding_is_consistent(const Encoding *encoding);

/* Of any one column. */
extern Code encoding_most_codes(const Encoding *encoding);

extern void encoding_save(const Encoding *encoding, Writer *writer);

/* The bytes that saving it takes. */
extern size_t encoding_size(Host *host, const Encoding *encoding);

/* NULL if damaged.  Dictionary values point into the reader's bytes. */
extern Encoding *encoding_load(Host *host, Reader *reader);

extern Counts counts_create(Host *host, const Encoding *encoding);

/* The counts may be NULL.  Those of erased codes are left out. */
extern void counts_save(Counts counts, const Encoding *encoding, Writer *writer);
extern Counts counts_load(Host *host, const Encoding *encoding, Reader *reader);

/* The encoding of some of the rows, which have these counts.  NULL if they cannot be such. */
extern Encoding *encoding_of_sample(Host *host, const Encoding *encoding, Counts counts);

#endif
