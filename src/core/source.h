/* Where training reads rows from: one consistent view of a table and of its queued changes. */
#ifndef UNLEARN_CORE_SOURCE_H
#define UNLEARN_CORE_SOURCE_H

#include "core/column.h"

/* `row` has a Value for each column, and lasts for the call. */
typedef void (*RowVisitor)(void *context, const Value *row);

/* `rows` of a join have the value because one row of a table does. */
typedef void (*ValueVisitor)(void *context, int column, const Value *value, int64_t rows);

typedef struct RowSource RowSource;

struct RowSource
{
	int ncolumns;
	const ColumnSpec *specs;

	/* Visits a uniform sample of at most `rows`, and returns how many the table has. */
	int64_t (*sample)(RowSource *source, int64_t rows, uint64_t seed, RowVisitor visit,
					  void *context);

	/* Visits every row, in the same order each time. */
	void (*scan)(RowSource *source, RowVisitor visit, void *context);

	/* Visits the rows inserted (sign 1) or deleted (sign -1) since the model's last version. */
	void (*changes)(RowSource *source, int sign, RowVisitor visit, void *context);

	/* Orders two values of a column that has no scale. */
	int (*compare)(RowSource *source, int column, const Value *a, const Value *b);

	/* No more will be read, so locks and snapshot can go before the long part of training. */
	void (*finish)(RowSource *source);

	/* Only of a join: visits the values of every row of its tables, even those that join nothing.
	 */
	void (*weigh)(RowSource *source, ValueVisitor visit, void *context);

	/* Set by `sample`: the join is so large that `scan` visits only a fixed, uniform sample. */
	bool scan_is_sample;

	/* Optional: false if `changes` must not be called, and the model must be trained anew. */
	bool (*can_list_changes)(RowSource *source);

	struct Subjoins
		*subjoins; /* of a view's tables as they are now, for its next version; or NULL */
};

#endif
