/* A filter as models see it: a union of disjoint boxes, each a set of codes for some columns. */
#ifndef UNLEARN_CORE_BOX_H
#define UNLEARN_CORE_BOX_H

#include "core/column.h"

typedef struct CodeRange
{
	Code first;
	Code end;      /* one past the last */
	double weight; /* share of these codes' rows that pass: 1 unless partial */
	bool partial;  /* bins cut by the filter: the weight is a guess, and any share is possible */
} CodeRange;

typedef struct ColumnFilter
{
	int column;
	int nranges;
	const CodeRange *ranges; /* ascending and disjoint; they may cover codes that no row holds */

	/* The positions that pass, for rows whose values are still known; NULL if there are no bins */
	const struct ValueSet *positions;

	/* For a range of hashed values: the standard error in rows, and as a share of the passing */
	double sampling_error;
	double relative_sampling_error;
} ColumnFilter;

/* Rows that pass every filter.  Filters are in column order, and a column has at most one. */
typedef struct Box
{
	int nfilters;
	const ColumnFilter *filters;
} Box;

typedef struct Filter
{
	int nboxes;
	const Box *boxes;
} Filter;

/* The box's filter on a column, or NULL. */
extern const ColumnFilter *box_filter(const Box *box, int column);

/* The range that holds a code, or NULL.  The filter must have a range. */
static inline const CodeRange *
filter_range(const ColumnFilter *filter, Code code)
{
	const CodeRange *range = filter->ranges;

	for (int count = filter->nranges; count > 1; count -= count / 2)
		range += range[count / 2].first <= code ? count / 2 : 0;
	return range->first <= code && code < range->end ? range : NULL;
}

/* Writes each code's weight, 0 for those that fail; with a NULL filter all pass. */
extern void filter_weights(const ColumnFilter *filter, Code ncodes, float *weights);

/* The same in a new array. */
extern float *filter_new_weights(Host *host, const ColumnFilter *filter, Code ncodes);

/* [ncodes + 1] the column's passing rows under each code, for lottery_pick. */
extern double *filter_rows_below(Host *host, const ColumnFilter *filter, const Column *column);

/* From those: the share of the rows with codes in [first, end) that pass. */
extern double passing_share(const Column *column, const double *below, Code first, Code end);

#endif
