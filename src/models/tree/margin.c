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

/* Returns how many words all histograms take, and writes them unless `words` is NULL. */
static size_t
unpack(const Margin *margin, uint32_t *words)
{
	const Index *index = margin->index;
	uint32_t most = UINT32_MAX >> margin->bucket_bits;
	size_t count = index->nlanes;

	for (uint32_t lane = 0; lane < index->tree->ncells; lane++, count++)
	{
		Cursor cursor = cell_cursor(index->cells[lane], margin->key->column, margin->nbuckets);

		if (words != NULL)
			words[lane] = (uint32_t) count;
		while (cursor_next(&cursor))
			for (uint32_t left = cursor.count; left > 0; left -= LESSER(left, most), count++)
				if (words != NULL)
					words[count] = LESSER(left, most) << margin->bucket_bits | cursor.bucket;
	}
	return count;
}

/*
 * Where each lane's histogram starts; then each as words that hold some rows above their bucket,
 * and a 0.  They are kept, since reading varints would take most of a question's time.
 */
static uint32_t *
unpack_column(const Margin *margin)
{
	Host *host = margin->index->host;
	size_t count = unpack(margin, NULL);
	uint32_t *words = HOST_ARRAY(host, uint32_t, count);

	unpack(margin, words);
	return host_share(host, words, count * sizeof(uint32_t));
}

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
		own->unpacked = unpack_column(margin);
	axis_make_pieces(scratch, index, question, axes);
	return margin;
}

void
margin_add_cell(Margin *margin, uint32_t lane, double rows)
{
	const Axis *measure = margin->measure;

	if (margin->key->passing <= 0 || (measure != NULL && measure->nslices == 0))
		return;

	const uint32_t *words = margin->index->columns[margin->key->column].unpacked;
	Total *totals = margin->totals;
	Total each = {rows / margin->key->passing, 0};
	int bits = margin->bucket_bits;
	uint32_t mask = ~(UINT32_MAX << bits);

	if (measure != NULL && measure->slices->likely.rows > 0)
		each[TOTAL_SUM] =
			each[TOTAL_ROWS] * (measure->slices->likely.sum / measure->slices->likely.rows);
	for (const uint32_t *word = words + words[lane]; *word != 0; word++)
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
