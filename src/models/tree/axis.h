/* A column that a question reads code by code: a key, the measure, or both. */
#ifndef UNLEARN_MODELS_TREE_AXIS_H
#define UNLEARN_MODELS_TREE_AXIS_H

#include "models/tree/index.h"

/* Some rows that pass the column's filter and have one label. */
typedef struct Slice
{
	uint32_t label;
	Moments likely;
	double blur; /* squared error of likely.rows, from dividing buckets */

	/* Only for bounds.  The last four are of the possible rows. */
	double certain;
	double possible;
	double sum_low;
	double sum_high;
	double least;
	double most;
} Slice;

typedef struct Axis
{
	int column;
	const Key *key; /* NULL gives every code label 0 */
	bool is_measure;
	size_t stride; /* between its labels in the groups */

	/* What one row of each bucket adds to each label; made when first needed. */
	Slice *pieces;
	uint32_t *starts; /* [nbuckets + 1] */
	uint32_t *places; /* [nlabels] one past the label's place in the list being made */
	Slice *buffer;    /* [nlabels] */

	/* Of the cell last read. */
	const Slice *slices;
	uint32_t nslices;
	double passing; /* rows that the filter passes, with a label or not */
} Axis;

extern void axis_make_pieces(Host *scratch, Index *index, const Question *question, Axis *axis);
extern void axis_read_cell(Host *scratch, Index *index, const Question *question, Axis *axis,
						   const Cell *cell);

#endif
