#include "models/tree/margin.h"

#include "core/numeric.h"

typedef double Total __attribute__((vector_size(2 * sizeof(double))));

enum
{
	TOTAL_ROWS,
	TOTAL_SUM
};

struct Margin
{
	Index *index;
	const Axis *key;
	const Axis *measure; /* or NULL */
	uint32_t nbuckets;
	int bucket_bits;
	Total *totals; /* [nbuckets] as if all of each bucket passed the key's own filter */
};

Margin *
margin_start(Host *scratch, Index *index, const Question *question, Axis *axes)
{
	if (question->nkeys != 1 || axes->is_measure || question->wants_variance ||
		question->wants_bounds)
		return NULL;

	Margin *margin = HOST_NEW(scratch, Margin);
	ColumnIndex *own = &index->columns[axes->column];
	uint32_t nbuckets = index->tree->buckets[axes->column].count;

	*margin = (Margin){.index = index,
					   .key = axes,
					   .measure = question->measure != NO_MEASURE ? axes + 1 : NULL,
					   .nbuckets = nbuckets,
					   .bucket_bits = 32 - __builtin_clz(nbuckets | 1),
					   .totals = host_aligned_array(scratch, nbuckets, sizeof(Total))};
	if (own->unpacked == NULL)
		own->unpacked = HOST_ARRAY(index->host, uint32_t *, index->nlanes);
	axis_make_pieces(scratch, index, question, axes);
	return margin;
}

/* Returns how many words the histogram takes, and writes them unless `words` is NULL. */
static size_t
unpack(const Margin *margin, uint32_t lane, uint32_t *words)
{
	Cursor cursor = cell_cursor(margin->index->cells[lane], margin->key->column, margin->nbuckets);
	uint32_t most = UINT32_MAX >> margin->bucket_bits;
	size_t count = 0;

	while (cursor_next(&cursor))
		for (uint32_t left = cursor.count; left > 0; left -= LESSER(left, most), count++)
			if (words != NULL)
				words[count] = LESSER(left, most) << margin->bucket_bits | cursor.bucket;
	return count;
}

/*
 * A cell's histogram as words that each hold some rows above their bucket, and then a 0.  It is
 * kept, since reading varints would take most of a question's time.
 */
static const uint32_t *
unpacked(const Margin *margin, uint32_t lane)
{
	uint32_t **words = &margin->index->columns[margin->key->column].unpacked[lane];

	if (*words == NULL)
	{
		*words = HOST_ARRAY(margin->index->host, uint32_t, unpack(margin, lane, NULL) + 1);
		unpack(margin, lane, *words);
	}
	return *words;
}

void
margin_add_cell(Margin *margin, uint32_t lane, double rows)
{
	const Axis *measure = margin->measure;

	if (margin->key->passing <= 0 || (measure != NULL && measure->nslices == 0))
		return;

	Total *totals = margin->totals;
	Total each = {rows / margin->key->passing, 0};
	int bits = margin->bucket_bits;
	uint32_t mask = ~(UINT32_MAX << bits);

	if (measure != NULL && measure->slices->likely.rows > 0)
		each[TOTAL_SUM] =
			each[TOTAL_ROWS] * (measure->slices->likely.sum / measure->slices->likely.rows);
	for (const uint32_t *word = unpacked(margin, lane); *word != 0; word++)
		totals[*word & mask] += (double) (*word >> bits) * each;
}

void
margin_finish(const Margin *margin, Partial *groups)
{
	const Axis *key = margin->key;

	for (uint32_t bucket = 0; bucket < margin->nbuckets; bucket++)
		for (uint32_t i = key->starts[bucket]; i < key->starts[bucket + 1]; i++)
		{
			const Slice *piece = &key->pieces[i];

			groups[piece->label].rows += piece->likely.rows * margin->totals[bucket][TOTAL_ROWS];
			groups[piece->label].sum += piece->likely.rows * margin->totals[bucket][TOTAL_SUM];
		}
}
