#include "models/tree/index.h"

#include <math.h>
#include <string.h>

#include "core/crew.h"
#include "core/numeric.h"
#include "models/tree/postings.h"

/* Postings cost a few readings of a column, so a connection that asks once is spared them. */
#define USES_BEFORE_POSTINGS 5

/* Finding a column in the samples costs as much as decoding about this many. */
#define SAMPLED_COLUMNS_AT_ONCE 10

/* They take at most one part in this many of the host's memory. */
#define MEMORY_FOR_POSTINGS 4

static void
order_lanes(Index *index)
{
	const Tree *tree = index->tree;
	uint32_t *next = HOST_ARRAY(index->host, uint32_t, tree->ncells);

	for (uint32_t i = 0; i < tree->nsplits; i++)
	{
		next[i + 1] = next[tree->splits[i].cell];
		next[tree->splits[i].cell] = i + 1;
	}
	for (uint32_t lane = 0, cell = 0; lane < tree->ncells; lane++, cell = next[cell])
		index->cells[lane] = &tree->cells[lane <= tree->nsplits ? cell : lane];
	index->host->release(index->host, next);
}

Index *
index_of(Tree *tree)
{
	if (tree->index != NULL)
		return tree->index;

	Host *host = tree->host->open_arena(tree->host);
	Index *index = HOST_NEW(host, Index);
	uint32_t nlanes = (tree->ncells + BLOCK_LANES - 1) / BLOCK_LANES * BLOCK_LANES;
	uint32_t largest = 1;

	for (uint32_t i = 0; i < tree->ncells; i++)
		largest = GREATER(largest, tree->cells[i].rows);
	*index = (Index){.host = host,
					 .tree = tree,
					 .nlanes = nlanes,
					 .threads = 1,
					 .spare_bytes = host->memory / MEMORY_FOR_POSTINGS,
					 .unit = UINT32_C(1) << (__builtin_clz(largest) - 1),
					 .columns = HOST_ARRAY(host, ColumnIndex, tree->encoding->ncolumns),
					 .cells = HOST_ARRAY(host, const Cell *, nlanes),
					 .rows = host_aligned_array(host, nlanes, sizeof(float)),
					 .units = host_aligned_array(host, nlanes, sizeof(uint32_t)),
					 .per_unit = host_aligned_array(host, nlanes, sizeof(float)),
					 .filled = host_aligned_array(host, nlanes, sizeof(uint16_t)),
					 .unsampled = host_aligned_array(host, nlanes, sizeof(float))};
	order_lanes(index);
	index->all = (Live){index->units, HOST_ARRAY(host, uint32_t, nlanes / BLOCK_LANES + 1), 0};
	for (uint32_t lane = 0; lane < tree->ncells; lane += BLOCK_LANES)
		index->all.blocks[index->all.nblocks++] = lane;
	index->all.blocks[index->all.nblocks] = NO_BLOCK;
	for (uint32_t lane = 0; lane < tree->ncells; lane++)
	{
		const Cell *cell = index->cells[lane];

		for (int i = 0; i < tree->encoding->ncolumns; i++)
			index->columns[i].bytes += cell_column_size(cell, i);
		index->rows[lane] = (float) cell->rows;
		index->units[lane] = cell->rows * index->unit;
		index->per_unit[lane] = 1 / (float) GREATER(index->units[lane], 1);
		index->filled[lane] = (uint16_t) ((1 << cell->nsampled) - 1);
		index->unsampled[lane] = (float) cell->rows / (float) GREATER(cell->nsampled, 1) - 1;
	}
	return tree->index = index;
}

void
index_drop(Tree *tree)
{
	if (tree->index != NULL)
		tree->host->close_arena(tree->index->host);
	tree->index = NULL;
}

void
index_prepare(Index *index)
{
	int ncolumns = index->tree->encoding->ncolumns;

	index->threads = index->host->threads;
	postings_build(index, 0, ncolumns);
	for (int i = 0; i < ncolumns; i++)
	{
		index->columns[i].uses = USES_BEFORE_POSTINGS + 1;
		if (index->tree->slots > 0)
			(void) index_sampled_codes(index, i);
	}
}

uint32_t *
index_workspace(Index *index, size_t count)
{
	if (count > index->workspace_rows)
	{
		index->workspace =
			host_aligned_array(index->host, 2 * count * index->nlanes, sizeof(uint32_t));
		index->workspace_rows = 2 * count;
	}
	return index->workspace;
}

static void
count_from_cells(const Index *index, int column, const uint32_t *weights, uint32_t nbuckets,
				 const Live *live, uint32_t *counts)
{
	for (const uint32_t *block = live->blocks; *block != NO_BLOCK; block++)
		for (uint32_t lane = *block; lane < *block + BLOCK_LANES; lane++)
		{
			uint32_t count = 0;

			if (live->fewest[lane] == 0)
				continue;
			for (Cursor at = cell_cursor(index->cells[lane], column, nbuckets); cursor_next(&at);)
				count += weights[at.bucket] * at.count;
			counts[lane] = count;
		}
}

void
index_count(Index *index, Host *scratch, int column, const BucketRange *ranges, int nranges,
			const Live *live, uint32_t *counts)
{
	ColumnIndex *own = &index->columns[column];

	memset(counts, 0, index->nlanes * sizeof(uint32_t));
	if (own->postings == NULL && own->uses <= USES_BEFORE_POSTINGS)
	{
		own->postings = postings_recall(index, column);
		if (own->uses++ == USES_BEFORE_POSTINGS && own->postings == NULL)
			postings_build(index, column, 1);
	}
	if (own->postings != NULL)
	{
		for (int i = 0; i < nranges; i++)
			postings_add(own->postings, &ranges[i], live, counts);
		return;
	}

	uint32_t end = nranges > 0 ? ranges[nranges - 1].end : 0;
	uint32_t *weights = HOST_ARRAY(scratch, uint32_t, end);

	for (int i = 0; i < nranges; i++)
		for (uint32_t bucket = ranges[i].first; bucket < ranges[i].end; bucket++)
			weights[bucket] = ranges[i].weight;
	count_from_cells(index, column, weights, end, live, counts);
	scratch->release(scratch, weights);
}

const int64_t *
index_rows_below(Index *index, int column)
{
	if (index->columns[column].below != NULL)
		return index->columns[column].below;

	const Column *codes = &index->tree->encoding->columns[column];
	int64_t *below = HOST_ARRAY(index->host, int64_t, codes->ncodes + 1);

	for (Code code = 0; code < codes->ncodes; code++)
		below[code + 1] = below[code] + codes->counts[code];
	return index->columns[column].below = below;
}

/* [count] arrays as index_sampled_codes has them, for the columns from `first` on. */
static uint16_t *
decode_samples(Index *index, int first, size_t count)
{
	int ncolumns = index->tree->encoding->ncolumns;
	size_t stride = (size_t) index->nlanes * SAMPLE_SLOTS;
	ArrayLabel label = index_label(index, ncolumns + first);
	uint16_t *codes = host_recall(index->host, label);

	if (codes != NULL)
		return codes;
	codes = host_aligned_array(index->host, count * stride, sizeof(uint16_t));
	for (uint32_t lane = 0; lane < index->tree->ncells; lane++)
	{
		uint16_t *own =
			codes + (size_t) (lane - lane % BLOCK_LANES) * SAMPLE_SLOTS + lane % BLOCK_LANES;
		Cursor cursor = cell_sample_cursor(index->cells[lane], ncolumns, first);

		for (size_t i = 0; i < count; i++)
			for (size_t slot = 0; slot < index->cells[lane]->nsampled; slot++)
				own[i * stride + slot * BLOCK_LANES] = (uint16_t) cursor_varint(&cursor);
	}
	return host_share_labelled(index->host, codes, count * stride * sizeof(uint16_t), label);
}

const uint16_t *
index_sampled_codes(Index *index, int column)
{
	int first = column - column % SAMPLED_COLUMNS_AT_ONCE;
	ColumnIndex *keeper = &index->columns[first];

	if (keeper->sampled == NULL)
		keeper->sampled = decode_samples(
			index, first, LESSER(index->tree->encoding->ncolumns - first, SAMPLED_COLUMNS_AT_ONCE));
	return keeper->sampled + (size_t) (column - first) * index->nlanes * SAMPLE_SLOTS;
}

/* Cells for new codes take the mean of the trained ones. */
const int8_t *
index_strengths(Index *index, int link)
{
	if (index->strengths[link] != NULL)
		return index->strengths[link];

	const Tree *tree = index->tree;
	int8_t *strengths = HOST_ARRAY(index->host, int8_t, index->nlanes);
	int64_t ntrained = tree->nsplits + 1;
	int64_t sum = 0;

	for (int64_t lane = 0; lane < ntrained; lane++)
		sum += strengths[lane] =
			tree->links.items[link].strengths[index->cells[lane] - tree->cells];
	memset(strengths + ntrained, (int) (sum / GREATER(ntrained, 1)), index->nlanes - ntrained);
	return index->strengths[link] = strengths;
}

void
moments_add_code(Moments *moments, const Column *column, Code code, double mean, double share)
{
	double low;
	double high;

	column_extent(column, code, &low, &high);

	/* A third of the most that the mean allows, which is right for evenly spread rows. */
	double variance = low < high ? fabs((mean - low) * (high - mean)) / 3 : 0;

	if (moments->rows > 0)
	{
		double gap = mean - moments->sum / moments->rows;

		moments->scatter += gap * gap * share * moments->rows / (moments->rows + share);
	}
	moments_add(moments, &(Moments){1, mean, mean * mean + variance, variance}, share);
}

/* What one row of each bucket adds. */
static Moments *
bucket_moments(Index *index, int column, const double *means)
{
	const Column *codes = &index->tree->encoding->columns[column];
	const Buckets *buckets = &index->tree->buckets[column];
	const int64_t *below = index_rows_below(index, column);
	Moments *moments = HOST_ARRAY(index->host, Moments, buckets->count);

	for (Code code = NULL_CODE + 1; code < buckets->ncodes; code++)
	{
		uint32_t bucket = buckets->of[code];
		int64_t rows = below[buckets->edges[bucket + 1]] - below[buckets->edges[bucket]];

		if (codes->counts[code] > 0 && isfinite(column_mean(codes, code)))
			moments_add_code(&moments[bucket], codes, code, means[code],
							 (double) codes->counts[code] / (double) rows);
	}
	return moments;
}

typedef struct Summing
{
	const Index *index;
	int column;
	const Moments *of_bucket;
} Summing;

static void
sum_block(void *context, int block, int thread)
{
	const Summing *summing = context;
	const Index *index = summing->index;
	uint32_t nbuckets = index->tree->buckets[summing->column].count;
	uint32_t first = (uint32_t) block * BLOCK_LANES;

	for (uint32_t lane = first; lane < LESSER(first + BLOCK_LANES, index->tree->ncells); lane++)
	{
		Cursor cursor = cell_cursor(index->cells[lane], summing->column, nbuckets);
		Moments total = {0};

		while (cursor_next(&cursor))
			moments_add(&total, &summing->of_bucket[cursor.bucket], cursor.count);
		index->columns[summing->column].moments[lane] = total;
	}
}

const Moments *
index_moments(Index *index, int column, const double *means)
{
	const Buckets *buckets = &index->tree->buckets[column];
	ColumnIndex *own = &index->columns[column];

	if (own->means != NULL && memcmp(own->means, means, buckets->ncodes * sizeof(double)) == 0)
		return own->moments;

	/* Only the first are shared, since pending changes can move the means without end. */
	bool is_first = own->means == NULL;

	if (!own->owns_moments)
		own->moments = HOST_ARRAY(index->host, Moments, index->nlanes);
	own->owns_moments = true;
	if (is_first)
		own->means = HOST_ARRAY(index->host, double, buckets->ncodes);

	Moments *of_bucket = bucket_moments(index, column, means);

	crew_run(index->threads, (int) index->all.nblocks, sum_block,
			 &(Summing){index, column, of_bucket});
	memcpy(own->means, means, buckets->ncodes * sizeof(double));
	index->host->release(index->host, of_bucket);
	if (is_first)
	{
		Moments *made = own->moments;

		own->moments = host_share(index->host, made, index->nlanes * sizeof(Moments));
		own->owns_moments = own->moments == made;
	}
	return own->moments;
}
