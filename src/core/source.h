/* Where training reads rows from: one consistent view of a table and of its queued changes. */
#ifndef UNLEARN_CORE_SOURCE_H
#define UNLEARN_CORE_SOURCE_H

#include "core/box.h"
#include "core/encoding.h"
#include "core/options.h"

/* `row` has a Value for each column, and lasts for the call. */
typedef void (*RowVisitor)(void *context, const Value *row);

typedef void (*ValueVisitor)(void *context, int column, const Value *value, int64_t rows);

/* The filter lasts for the call. */
typedef void (*FilterVisitor)(void *context, Filter filter);

typedef struct RowSource RowSource;

#define MAX_NEIGHBOURS 8

/* A complete table that a foreign key links to the source's. */
typedef struct Neighbour
{
	RowSource *rows; /* its last column says whether all of the row's links are present */
	bool is_parent;
	int nkeys;
	const int *own_keys;        /* columns of the source */
	const int *keys;            /* and of `rows` */
	const bool *is_bookkeeping; /* [its columns] keys, and what the last one is computed from */

	/* For a key with bytes, which may differ between equal keys: a word that does not. */
	int64_t (*key_word)(const struct Neighbour *neighbour, int key, const Value *value);
	const void *key_context;
} Neighbour;

struct RowSource
{
	int ncolumns;
	const ColumnSpec *specs;

	/* Visits a uniform sample of at most `rows`, and returns how many the table has. */
	int64_t (*sample)(RowSource *source, int64_t rows, uint64_t seed, RowVisitor visit,
					  void *context);

	/* Visits every row, in the same order each time. */
	void (*scan)(RowSource *source, RowVisitor visit, void *context);

	/*
	 * Optional: visits each row with the same chance, which should come to about `rows`, in a time
	 * that goes by those and not by the table.  Neighbours are more often drawn together.
	 */
	void (*skim)(RowSource *source, double chance, int64_t rows, uint64_t seed, RowVisitor visit,
				 void *context);

	/* Visits the rows inserted (sign 1) or deleted (sign -1) since the model's last version. */
	void (*changes)(RowSource *source, int sign, RowVisitor visit, void *context);

	/* Orders two values of a column that has no scale. */
	int (*compare)(RowSource *source, int column, const Value *a, const Value *b);

	/* No more will be read, so locks and snapshot can go before the long part of training. */
	void (*finish)(RowSource *source);

	/* Visits each filter that an option lists, in the encoding's codes.  Call before `finish`. */
	void (*compile)(RowSource *source, Encoding *encoding, const Option *filters,
					FilterVisitor visit, void *context);

	/* Only of a join: visits the values of each row of its tables, joined or not, as one row's. */
	void (*scan_tables)(RowSource *source, ValueVisitor visit, void *context);

	/* Set by `sample`: the join is so large that `scan` visits only a fixed, uniform sample. */
	bool scan_is_sample;

	/* With that: visits the values of its tables' rows, each with the joined rows that it is in. */
	void (*weigh)(RowSource *source, ValueVisitor visit, void *context);

	/* Optional: false if `changes` must not be called, and the model must be trained anew. */
	bool (*can_list_changes)(RowSource *source);

	int64_t least_changes; /* rows that `changes` is known to visit, of both signs */

	struct Subjoins
		*subjoins; /* of a view's tables as they are now, for its next version; or NULL */

	/* Only for a kind with `gather`; `finish` ends their reading too. */
	int nneighbours;
	const Neighbour *neighbours;
};

#endif
