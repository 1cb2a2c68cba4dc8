/*
 * One column's encoding: what each code stands for, and exactly how many rows hold it.
 *
 * A code is NULL (always code 0), a dictionary value, or a bin for the values that the dictionary
 * lacks.  A column with few values has no bins.  One with many keeps its frequent values and bins
 * the rest: by size on a round grid (grid.h) if it has a scale, by hash if it has none.
 *
 * Training numbers the codes in value order.  They then stay fixed until the next training: new
 * values and bins are appended in any order, and a code that no row holds is erased, never reused.
 */
#ifndef UNLEARN_CORE_COLUMN_H
#define UNLEARN_CORE_COLUMN_H

#include "core/grid.h"
#include "core/host.h"

typedef uint32_t Code;

#define NULL_CODE 0

/* Training bins a column with more values than this; a dictionary may later grow to twice it. */
#define DICTIONARY_VALUES 10000

/* The same for the bytes of its values. */
#define DICTIONARY_BYTES ((size_t) 1 << 20)

/* Longer values are binned, except in an exact column. */
#define DICTIONARY_VALUE_BYTES 2000

/* A bin that lies far from the others is at least this share of the distance wide. */
#define OUTLIER_WIDTH 0.125

#define HASH_BINS 512

/* Two values are the same when their bytes are, or their words if they have no bytes. */
typedef struct Value
{
	const uint8_t *bytes;
	uint32_t size;
	bool is_null;
	int64_t word;  /* with bytes, their hash_string; but see has_spellings */
	double number; /* its size, if the column has a scale */
} Value;

typedef struct ColumnSpec
{
	Scale scale;
	bool exact; /* never binned */

	/*
	 * If not 0, the model should be small: training bins a column with a scale and more values than
	 * this, and more coarsely in a wide table.
	 */
	int most_numbers;

	/*
	 * Values with different bytes may be equal in SQL, and then have the same word.  So they share
	 * a hash bin, or else the dictionary has them all.
	 */
	bool has_spellings;
} ColumnSpec;

typedef enum EntryKind
{
	ENTRY_NULL,
	ENTRY_VALUE,
	ENTRY_BIN,
	ENTRY_ERASED
} EntryKind;

typedef struct Bin
{
	double low; /* holds the positions in [low, high) */
	double high;
	double offsets;        /* sum of position - low over its rows */
	double rows_per_value; /* estimated at training */
} Bin;

typedef struct Entry
{
	EntryKind kind;
	union
	{
		Value value;
		Bin bin;
	};
} Entry;

/* A bin's edges, apart from its entry so that a search reads little memory. */
typedef struct BinEdges
{
	double low;
	double high;
	Code code;
} BinEdges;

typedef struct Column
{
	Host *host; /* grows in this arena */
	ColumnSpec spec;
	Code ncodes;
	Code ordered;     /* codes below this are in value order, a bin by its lower edge */
	Entry *entries;   /* [ncodes] */
	int64_t *counts;  /* [ncodes] */
	bool binned;      /* new values go to bins */
	double step;      /* binned values tend to be multiples of this, or 0 */
	double bin_width; /* of a typical bin */
	size_t value_bytes;

	/* Look-up structures, private to column.c */
	Code capacity;
	Code nvalues;
	Code *slots;    /* open addressing over the values; built on first use */
	int64_t *words; /* [capacity] with the slots: the values' words, closer together */
	Code slot_mask;
	Code nbins;
	BinEdges *bin_edges; /* [nbins] ascending, then infinities; built on first use */
	Code *signposts;     /* [last_signpost + 2] evenly spaced: how many bins start before each */
	Code last_signpost;
	double first_signpost;
	double signposts_per_unit;
} Column;

extern void column_init(Column *column, Host *host, ColumnSpec spec);

/* The copy shares the original's value bytes. */
extern void column_copy(Column *copy, Host *host, const Column *column);

static inline bool
column_can_be_summed(const Column *column)
{
	return column->spec.scale == SCALE_INTEGER || column->spec.scale == SCALE_REAL;
}

/* Where a value lies among the bins: its number, or its hash scaled to [0, 1). */
extern double column_position(const Column *column, const Value *value);

/* Infinities, NaN and numbers past the grid stay in the dictionary of a binned column too. */
extern bool column_can_bin(const Column *column, const Value *value);

/* Whether the value has a code already. */
extern bool column_has_code(Column *column, const Value *value);

/* The code of a value, appended if it is new.  Counts nothing. */
extern Code column_encode(Column *column, const Value *value);

/* The same for each value of a row. */
extern void columns_encode(Column *columns, int count, const Value *row, Code *codes);

/* Builds what column_look_up needs.  It lasts until a code is added. */
extern void column_index(Column *column);

/*
 * Writes the codes of `count` values, with both arrays `stride` apart.  Returns false if it has
 * left NULL_CODE for a value without one.  It changes nothing, so threads may do this at once.
 */
extern bool column_look_up(Column *column, const Value *values, Code *codes, size_t count,
						   size_t stride);

/* Adds `rows`, which may be negative, at the value's code and position. */
static inline void
column_count(Column *column, Code code, double position, int64_t rows)
{
	column->counts[code] += rows;
	if (column->binned && column->entries[code].kind == ENTRY_BIN)
		column->entries[code].bin.offsets +=
			(double) rows * (position - column->entries[code].bin.low);
}

/* The mean number of a code's rows: 0 for NULL and erased codes, and it may not be finite. */
extern double column_mean(const Column *column, Code code);

/* [ncodes] each of those, or 0 where it is not finite. */
extern double *column_finite_means(Host *host, const Column *column);

/* The least and greatest number that a code's rows can have. */
extern void column_extent(const Column *column, Code code, double *low, double *high);

/* Estimated distinct values among a code's rows. */
extern double column_distinct(const Column *column, Code code);

extern void column_reserve(Column *column, Code capacity);

/* Appends a code as it stands, for planning and loading.  Value bytes are not copied. */
extern Code column_append(Column *column, const Entry *entry);

/* Makes order[i] code i, and drops the codes that `order` does not list. */
extern void column_renumber(Column *column, const Code *order, Code ncodes);

/* Forgets what the codes that no row holds stood for. */
extern void column_erase_vanished(Column *column);

#endif
