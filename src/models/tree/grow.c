/* Splits the sample best first, until there are enough cells or no split helps. */
#include "models/tree/tree.h"

#include <string.h>

#include "core/numeric.h"
#include "models/tree/copies.h"

/* Synthetic rows always follow so many splits, and one for every so many rows. */
#define LEAST_STRONG_SPLITS 16
#define ROWS_PER_STRONG_SPLIT 256

/* Moves the rows at or past the threshold to `right`. */
static void
divide_cell(const Rows *sample, CellCut cut, Members *cell, Members *right)
{
	const Code *codes = sample->codes + cut.column;
	size_t stride = (size_t) sample->ncolumns;
	uint32_t *rows = cell->rows;
	uint32_t left = 0;

	/* The right-hand rows wait in the spare array that `right` comes with, and keep their order. */
	for (uint32_t i = 0, count = cell->count; i < count; i++)
	{
		uint32_t row = rows[i];

		right->rows[i - left] = rows[left] = row;
		left += codes[row * stride] < cut.threshold;
	}
	right->count = cell->count - left;
	right->rows = memcpy(rows + left, right->rows, right->count * sizeof(uint32_t));
	cell->count = left;
}

static uint32_t
best_cell(const CellCut *cuts, uint32_t count)
{
	uint32_t best = 0;
	float gain = 0;

	for (uint32_t i = 0; i < count; i++)
		if (__builtin_expect(cuts[i].gain > gain, 0))
			gain = cuts[best = i].gain;
	return best;
}

typedef struct Growth
{
	const Rows *sample;
	Scorer *scorer;
	Members *cells;
	CellCut *cuts; /* each cell's best */
	uint32_t *spare;
} Growth;

static void
split_until(Tree *tree, const Growth *growth, uint32_t nsplits)
{
	Members *cells = growth->cells;
	CellCut *cuts = growth->cuts;

	while (tree->nsplits < nsplits)
	{
		uint32_t right = tree->nsplits + 1;
		uint32_t best = best_cell(cuts, right);

		if (cuts[best].gain == 0)
			break;
		tree->splits[tree->nsplits++] = (Split){best, cuts[best].column, cuts[best].threshold};
		cells[right].rows = growth->spare;
		divide_cell(growth->sample, cuts[best], &cells[best], &cells[right]);
		cuts[best] = scorer_best_cut(growth->scorer, &cells[best]);
		cuts[right] = scorer_best_cut(growth->scorer, &cells[right]);
		host_check(tree->host);
	}
}

/* Grows by a quarter at a time, until rows drawn from the cells begin to copy the sample's. */
static void
split_strongly(Host *scratch, Tree *tree, const Growth *growth, uint32_t nsplits)
{
	uint32_t sure =
		GREATER((uint32_t) (growth->sample->count / ROWS_PER_STRONG_SPLIT), LEAST_STRONG_SPLITS);

	split_until(tree, growth, LESSER(sure, nsplits));
	tree->nstrong = tree->nsplits;
	tree->nulls =
		nulls_learn(tree->host, tree->encoding, growth->sample, growth->cells, tree->nsplits + 1);
	if (tree->nsplits < sure)
		return;

	Host *arena = scratch->open_arena(scratch);
	Originals *originals = originals_create(arena, tree->encoding, growth->sample);

	do
	{
		tree->nstrong = tree->nsplits;
		split_until(tree, growth, LESSER(tree->nsplits + tree->nsplits / 4, nsplits));
	} while (tree->nsplits > tree->nstrong &&
			 !cells_copy_rows(originals, growth->cells, tree->nsplits + 1));
	arena->close_arena(arena);
}

void
tree_grow(Tree *tree, const Rows *sample, uint32_t most_splits)
{
	Host *scratch = tree->host->open_arena(tree->host);
	Growth growth = {sample, scorer_create(scratch, tree->encoding, sample),
					 HOST_ARRAY(scratch, Members, most_splits + 1),
					 HOST_ARRAY(scratch, CellCut, most_splits + 1),
					 HOST_ARRAY(scratch, uint32_t, sample->count)};
	Members *root = growth.cells;

	*root = (Members){HOST_ARRAY(scratch, uint32_t, sample->count), (uint32_t) sample->count};
	for (uint32_t i = 0; i < root->count; i++)
		root->rows[i] = i;
	growth.cuts[0] = scorer_best_cut(growth.scorer, root);
	tree->splits = HOST_ARRAY(tree->host, Split, most_splits);
	split_strongly(scratch, tree, &growth, LESSER(most_splits, MOST_SAMPLED_CELLS - 1));
	split_until(tree, &growth, LESSER(most_splits, MOST_SAMPLED_CELLS - 1));
	links_learn(tree->host, &tree->links, growth.scorer, sample->ncolumns, growth.cells,
				tree->nsplits + 1);

	/* With no links the cells lean no common way, and more of them do more than a sample would. */
	if (tree->links.count == 0)
		split_until(tree, &growth, most_splits);
	scratch->close_arena(scratch);
}
