#include "models/tree/axis.h"

#include <math.h>

#include "core/numeric.h"

/* The label's slice in slices[first, *count), appended if it is not there. */
static inline Slice *
slice_of(Axis *axis, Slice *slices, uint32_t first, uint32_t *count, uint32_t label)
{
	uint32_t place = axis->places[label];

	if (place <= first || place > *count || slices[place - 1].label != label)
	{
		place = axis->places[label] = ++*count;
		slices[place - 1] = (Slice){.label = label, .least = INFINITY, .most = -INFINITY};
	}
	return &slices[place - 1];
}

static void
add_code(Slice *piece, const Column *column, Code code, double share, const double *means)
{
	double low;
	double high;

	if (means == NULL)
	{
		piece->likely.rows += share;
		return;
	}
	moments_add_code(&piece->likely, column, code, means[code], share);
	column_extent(column, code, &low, &high);
	piece->sum_low = piece->least = LESSER(piece->least, low);
	piece->sum_high = piece->most = GREATER(piece->most, high);
}

void
axis_make_pieces(Host *scratch, Index *index, const Question *question, Axis *axis)
{
	const Column *column = &index->tree->encoding->columns[axis->column];
	const Buckets *buckets = &index->tree->buckets[axis->column];
	const int64_t *below = index_rows_below(index, axis->column);
	const CodeRange everything = {0, buckets->ncodes, 1, false};
	const ColumnFilter *filter = box_filter(question->box, axis->column);
	const CodeRange *range = filter != NULL ? filter->ranges : &everything;
	const CodeRange *end = range + (filter != NULL ? filter->nranges : 1);
	size_t nlabels = axis->key != NULL ? axis->key->nlabels : 1;
	uint32_t count = 0;

	axis->pieces =
		HOST_ARRAY(scratch, Slice, LESSER(buckets->ncodes, (uint64_t) buckets->count * nlabels));
	axis->starts = HOST_ARRAY(scratch, uint32_t, buckets->count + 1);
	axis->places = HOST_ARRAY(scratch, uint32_t, nlabels);
	axis->buffer = HOST_ARRAY(scratch, Slice, nlabels);
	for (uint32_t bucket = 0; bucket < buckets->count; bucket++)
	{
		double rows = (double) (below[buckets->edges[bucket + 1]] - below[buckets->edges[bucket]]);
		uint32_t first = count;

		for (Code code = buckets->edges[bucket]; code < buckets->edges[bucket + 1]; code++)
		{
			uint32_t label = axis->key != NULL ? axis->key->labels[code] : 0;
			double held = (double) column->counts[code];

			while (range < end && range->end <= code)
				range++;
			if (range == end || code < range->first || label == NO_LABEL || held == 0)
				continue;

			Slice *piece = slice_of(axis, axis->pieces, first, &count, label);

			add_code(piece, column, code, range->weight * held / rows,
					 axis->is_measure ? question->means : NULL);
			piece->certain += range->partial ? 0 : held;
		}
		for (Slice *piece = axis->pieces + first; piece < axis->pieces + count; piece++)
		{
			piece->certain = piece->certain == rows;
			piece->blur = piece->certain ? 0 : piece->likely.rows * fabs(1 - piece->likely.rows);
		}
		axis->starts[bucket + 1] = count;
	}
}

static inline void
add_piece(Slice *slice, const Slice *piece, double rows, bool wants_bounds)
{
	moments_add(&slice->likely, &piece->likely, rows);
	slice->blur += rows * piece->blur;
	if (!wants_bounds)
		return;
	slice->certain += rows * piece->certain;
	slice->possible += rows;
	slice->sum_low += rows * piece->sum_low;
	slice->sum_high += rows * piece->sum_high;
	slice->least = LESSER(slice->least, piece->least);
	slice->most = GREATER(slice->most, piece->most);
}

/* Without a key there is one slice, which can stay in registers.  Returns 0 if it has no piece. */
static uint32_t
sum_pieces(const Axis *axis, Cursor cursor, bool wants_bounds)
{
	Slice sum = {.least = INFINITY, .most = -INFINITY};
	uint32_t npieces = axis->starts[cursor.nbuckets];
	bool any = false;

	while (cursor_next(&cursor) && axis->starts[cursor.bucket] < npieces)
		if (axis->starts[cursor.bucket] < axis->starts[cursor.bucket + 1])
		{
			add_piece(&sum, &axis->pieces[axis->starts[cursor.bucket]], cursor.count, wants_bounds);
			any = true;
		}
	axis->buffer[0] = sum;
	return any;
}

void
axis_read_cell(Host *scratch, Index *index, const Question *question, Axis *axis, const Cell *cell)
{
	Cursor cursor = cell_cursor(cell, axis->column, index->tree->buckets[axis->column].count);
	uint32_t count = 0;

	if (axis->pieces == NULL)
		axis_make_pieces(scratch, index, question, axis);
	axis->slices = axis->buffer;
	if (axis->key == NULL)
	{
		axis->nslices = sum_pieces(axis, cursor, question->wants_bounds);
		return;
	}
	while (cursor_next(&cursor))
		for (uint32_t i = axis->starts[cursor.bucket]; i < axis->starts[cursor.bucket + 1]; i++)
			add_piece(slice_of(axis, axis->buffer, 0, &count, axis->pieces[i].label),
					  &axis->pieces[i], cursor.count, question->wants_bounds);
	axis->nslices = count;
}
