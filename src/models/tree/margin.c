#include "models/tree/margin.h"

#include "core/numeric.h"

struct Margin
{
	const Axis *key;
	const Axis *measure; /* or NULL */
	uint32_t nbuckets;
	Moments *totals; /* [nbuckets] as if all of each bucket passed the key's own filter */
};

Margin *
margin_start(Host *scratch, Index *index, const Question *question, Axis *axes)
{
	if (question->nkeys != 1 || axes->is_measure || question->wants_variance ||
		question->wants_bounds)
		return NULL;

	Margin *margin = HOST_NEW(scratch, Margin);
	uint32_t nbuckets = index->tree->buckets[axes->column].count;

	*margin = (Margin){axes, question->measure != NO_MEASURE ? axes + 1 : NULL, nbuckets,
					   host_aligned_array(scratch, nbuckets, sizeof(Moments))};
	axis_make_pieces(scratch, index, question, axes);
	return margin;
}

VECTORIZED static void
add_histogram(Moments *restrict totals, Cursor cursor, const Moments *restrict each)
{
	while (cursor_next(&cursor))
		moments_add(&totals[cursor.bucket], each, cursor.count);
}

void
margin_add_cell(Margin *margin, const Cell *cell, double rows)
{
	const Axis *measure = margin->measure;
	Moments each = {0};

	if (margin->key->passing <= 0 || (measure != NULL && measure->nslices == 0))
		return;
	rows /= margin->key->passing;
	if (measure != NULL && measure->slices->likely.rows > 0)
		moments_add(&each, &measure->slices->likely, rows / measure->slices->likely.rows);
	each.rows = rows;
	add_histogram(margin->totals, cell_cursor(cell, margin->key->column, margin->nbuckets), &each);
}

void
margin_finish(const Margin *margin, Partial *groups)
{
	const Axis *key = margin->key;

	for (uint32_t bucket = 0; bucket < margin->nbuckets; bucket++)
		for (uint32_t i = key->starts[bucket]; i < key->starts[bucket + 1]; i++)
		{
			const Moments *total = &margin->totals[bucket];
			Partial *group = &groups[key->pieces[i].label];
			double share = key->pieces[i].likely.rows;

			group->rows += share * total->rows;
			group->sum += share * total->sum;
			group->sum_squares += share * total->squares;
		}
}
