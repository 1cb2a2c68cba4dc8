/*
 * Fits a tree into its size, by adding counts together: no row is read again.
 *
 * A column takes many bytes when it is nearly independent of the others, and then it loses least
 * from wider buckets.  So the largest columns are coarsened first, and after that the least useful
 * splits are undone.
 */
#include "models/tree/tree.h"

#include <string.h>

#include "core/numeric.h"

/* Below this many bytes a cell, a column's detail is worth more than further cells. */
#define LEAST_COLUMN_BYTES 48

/* Filters pick categories one by one, so theirs may take this many times more. */
#define CATEGORY_ALLOWANCE 64

/* An exact column is coarsened only if it has a code for every so many bytes of the limit. */
#define BYTES_PER_EXACT_CODE 8

/* A step of pruning undoes one split in this many. */
#define PRUNED_SHARE 8

#define MOST_SPLIT_BYTES 7
#define WIDTH_BYTES 2

typedef struct Shrinker
{
	Tree *tree;
	Host *scratch;
	size_t limit;
	Packer packer;
	Rows samples[3];
} Shrinker;

size_t
tree_size(const Tree *tree)
{
	size_t size = (size_t) (MOST_SPLIT_BYTES + tree->links.count) * (tree->nsplits + 1);

	size += affinities_size(&tree->links.affinities);
	size += (size_t) NULL_RULE_BYTES * tree->nulls.count;
	for (const Buckets *buckets = tree->buckets; buckets < tree->buckets + tree->encoding->ncolumns;
		 buckets++)
		size += buckets->count < buckets->ncodes ? (size_t) WIDTH_BYTES * buckets->count : 0;
	for (uint32_t i = 0; i < tree->ncells; i++)
		size += cell_saved_size(&tree->cells[i], tree->encoding->ncolumns);
	return size;
}

static double
pressure_of(const Tree *tree, int column)
{
	const ColumnSpec *spec = &tree->encoding->columns[column].spec;
	double bytes = 0;

	for (uint32_t i = 0; i < tree->ncells; i++)
		bytes += cell_column_size(&tree->cells[i], column);
	return bytes / tree->ncells / (spec->scale == SCALE_NONE ? CATEGORY_ALLOWANCE : 1);
}

static void
repack_cells(Shrinker *shrinker, uint32_t *const *joined, const uint32_t *old_counts)
{
	Tree *tree = shrinker->tree;
	Packer *packer = &shrinker->packer;

	for (Cell *cell = tree->cells; cell < tree->cells + tree->ncells; cell++)
	{
		for (int i = 0; i < tree->encoding->ncolumns; i++)
			if (joined[i] == NULL)
				packer_keep_column(packer, cell);
			else
			{
				packer_add_cell(packer, cell, old_counts[i], joined[i]);
				packer_end_column(packer, tree->buckets[i].count);
			}
		cell_read_sample(cell, shrinker->samples);
		packer_finish(packer, cell, shrinker->samples);
		host_check(tree->host);
	}
}

/* False if no column is worth coarsening. */
static bool
coarsen_columns(Shrinker *shrinker)
{
	Tree *tree = shrinker->tree;
	int ncolumns = tree->encoding->ncolumns;
	Host *scratch = shrinker->scratch->open_arena(shrinker->scratch);
	double *pressures = HOST_ARRAY(scratch, double, ncolumns);
	uint32_t **joined = HOST_ARRAY(scratch, uint32_t *, ncolumns);
	uint32_t *old_counts = HOST_ARRAY(scratch, uint32_t, ncolumns);
	double highest = 0;
	bool any = false;

	for (int i = 0; i < ncolumns; i++)
	{
		pressures[i] = pressure_of(tree, i);
		highest = GREATER(highest, pressures[i]);
	}
	for (int i = 0; i < ncolumns; i++)
	{
		const Column *column = &tree->encoding->columns[i];
		Buckets *buckets = &tree->buckets[i];

		if (pressures[i] < GREATER(highest * 0.7, LEAST_COLUMN_BYTES) ||
			(column->spec.exact && buckets->count < shrinker->limit / BYTES_PER_EXACT_CODE))
			continue;
		old_counts[i] = buckets->count;
		joined[i] = HOST_ARRAY(scratch, uint32_t, buckets->count);
		buckets_coarsen(buckets, column, joined[i]);
		any = true;
	}
	if (any)
		repack_cells(shrinker, joined, old_counts);
	scratch->close_arena(scratch);
	return any;
}

/* Draws from each cell's sample in proportion to its rows, until one runs out. */
static const Rows *
merge_samples(Shrinker *shrinker, const Cell *first, const Cell *second)
{
	Tree *tree = shrinker->tree;
	Rows *merged = &shrinker->samples[2];
	int64_t rows[2] = {first->rows, second->rows};

	cell_read_sample(first, &shrinker->samples[0]);
	cell_read_sample(second, &shrinker->samples[1]);
	for (merged->count = 0; merged->count < tree->slots; merged->count++)
	{
		int side = random_below(&tree->random, rows[0] + rows[1]) >= rows[0];
		Rows *from = &shrinker->samples[side];
		size_t size = from->ncolumns * sizeof(Code);

		if (from->count == 0)
			break;

		Code *drawn = rows_at(from, random_below(&tree->random, from->count));

		memcpy(rows_at(merged, merged->count), drawn, size);
		memmove(drawn, rows_at(from, --from->count), size);
		rows[side]--;
	}
	return merged;
}

static void
undo_last_split(Shrinker *shrinker)
{
	Tree *tree = shrinker->tree;
	Cell *gone = &tree->cells[--tree->ncells];
	Cell *kept = &tree->cells[tree->splits[--tree->nsplits].cell];

	tree_check_rows(tree, (int64_t) kept->rows + gone->rows);
	for (int i = 0; i < tree->encoding->ncolumns; i++)
	{
		packer_add_cell(&shrinker->packer, kept, tree->buckets[i].count, NULL);
		packer_add_cell(&shrinker->packer, gone, tree->buckets[i].count, NULL);
		packer_end_column(&shrinker->packer, tree->buckets[i].count);
	}
	packer_finish(&shrinker->packer, kept, merge_samples(shrinker, kept, gone));
	kept->rows += gone->rows;
	links_join_cells(&tree->links, (uint32_t) (kept - tree->cells), tree->ncells,
					 (double) gone->rows / GREATER(kept->rows, 1));
	cell_release(tree->heap, gone);
	host_check(tree->host);
}

void
tree_shrink(Tree *tree, size_t limit)
{
	Host *scratch = tree->host->open_arena(tree->host);
	Shrinker shrinker = {.tree = tree,
						 .scratch = scratch,
						 .limit = limit,
						 .packer = packer_start(scratch, tree->heap, tree->encoding)};

	for (size_t i = 0; i < COUNT_OF(shrinker.samples); i++)
		shrinker.samples[i] = rows_allocate(scratch, SAMPLE_SLOTS, tree->encoding->ncolumns);
	while (tree_size(tree) > limit)
	{
		if (coarsen_columns(&shrinker))
			continue;
		if (tree->nsplits == 0)
			break;
		for (uint32_t left = tree->nsplits / PRUNED_SHARE + 1; left > 0; left--)
			undo_last_split(&shrinker);
	}
	scratch->close_arena(scratch);
}
