#include "models/tree/margin.h"

#include "core/numeric.h"

typedef double Total __attribute__((vector_size(2 * sizeof(double))));

enum
{
	TOTAL_ROWS,
	TOTAL_SUM
};

/*
 * A label with a share s of a cell's passing rows has a variance of once s (1 - s) + twice s^2,
 * where `once` and `twice` are the cell's.  If the label is a part p of a bucket with a share c,
 * that comes apart into sums that do not depend on p, and in which exact counts leave no remainder.
 */
typedef struct Chance
{
	double of_bucket; /* once c (1 - c), to be taken p times */
	double of_part;   /* once c^2, p (1 - p) times */
	double of_filter; /* twice c^2, p^2 times */
} Chance;

struct Margin
{
	Index *index;
	const Estimate *estimate;
	const Axis *key;
	const Axis *measure; /* or NULL */
	uint32_t nbuckets;
	int bucket_bits;
	Total *totals;   /* [nbuckets] as if all of each bucket passed the key's own filter */
	Chance *chances; /* [nbuckets], or NULL if no variance is wanted */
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

static bool
labels_lie_in_one_bucket(Host *scratch, const Axis *key, uint32_t nbuckets)
{
	bool *seen = HOST_ARRAY(scratch, bool, key->key->nlabels);

	for (const Slice *piece = key->pieces; piece < key->pieces + key->starts[nbuckets]; piece++)
	{
		if (seen[piece->label])
			return false;
		seen[piece->label] = true;
	}
	return true;
}

Margin *
margin_start(Host *scratch, Index *index, const Question *question, const Estimate *estimate,
			 Axis *axes)
{
	if (question->nkeys != 1 || axes->is_measure || question->wants_bounds ||
		(question->wants_variance && question->measure != NO_MEASURE))
		return NULL;

	ColumnIndex *own = &index->columns[axes->column];
	uint32_t nbuckets = index->tree->buckets[axes->column].count;
	int bucket_bits = 32 - __builtin_clz(nbuckets | 1);

	axis_make_pieces(scratch, index, question, axes);

	/* Squares also need each count in one word, which has room while a unit has as many bits. */
	if (question->wants_variance && (index->unit >> (bucket_bits - 1) == 0 ||
									 !labels_lie_in_one_bucket(scratch, axes, nbuckets)))
		return NULL;

	Margin *margin = HOST_NEW(scratch, Margin);

	*margin = (Margin){.index = index,
					   .estimate = estimate,
					   .key = axes,
					   .measure = question->measure != NO_MEASURE ? axes + 1 : NULL,
					   .nbuckets = nbuckets,
					   .bucket_bits = bucket_bits,
					   .totals = host_aligned_array(scratch, nbuckets, sizeof(Total))};
	if (question->wants_variance)
		margin->chances = HOST_ARRAY(scratch, Chance, nbuckets);
	if (own->unpacked == NULL)
		own->unpacked = unpack_column(margin);
	return margin;
}

static void
add_chances(Margin *margin, uint32_t lane, const uint32_t *words)
{
	double passes = margin->estimate->passes[lane];
	double rows = margin->index->cells[lane]->rows * passes;
	double once = rows * (1 - passes);
	double twice = rows * margin->estimate->fails_twice[lane];
	double passing = margin->key->passing;
	int bits = margin->bucket_bits;

	for (const uint32_t *word = words; *word != 0; word++)
	{
		Chance *chance = &margin->chances[*word & ~(UINT32_MAX << bits)];
		double share = (double) (*word >> bits) / passing;

		chance->of_bucket += once * share * (1 - share);
		chance->of_part += once * share * share;
		chance->of_filter += twice * share * share;
	}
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
	if (margin->chances != NULL)
		add_chances(margin, lane, words + words[lane]);
}

static double
chance_of_part(const Chance *chance, double part)
{
	return GREATER(
		part * (chance->of_bucket + (1 - part) * chance->of_part + part * chance->of_filter), 0);
}

void
margin_finish(const Margin *margin, Partial *groups)
{
	const Axis *key = margin->key;

	for (uint32_t bucket = 0; bucket < margin->nbuckets; bucket++)
		for (uint32_t i = key->starts[bucket]; i < key->starts[bucket + 1]; i++)
		{
			const Slice *piece = &key->pieces[i];
			double part = piece->likely.rows;
			double rows = part * margin->totals[bucket][TOTAL_ROWS];

			if (margin->chances == NULL)
				groups[piece->label].rows += rows;
			else if (part > 0)
				estimate_add_rows(margin->estimate, &groups[piece->label], rows,
								  chance_of_part(&margin->chances[bucket], part),
								  piece->blur / part);
			groups[piece->label].sum += part * margin->totals[bucket][TOTAL_SUM];
		}
}
