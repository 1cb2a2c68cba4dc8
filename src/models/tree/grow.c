/* Splits the sample best first, until there are enough cells or no split helps. */
#include "models/tree/tree.h"

#include <string.h>

#include "core/crew.h"
#include "core/numeric.h"
#include "models/tree/copies.h"

/* Synthetic rows always follow so many splits, and one for every so many rows. */
#define LEAST_STRONG_SPLITS 16
#define ROWS_PER_STRONG_SPLIT 256

/* Threads split the best few cells at once: too few for their halves to be kept waiting long. */
#define CELLS_PER_WAVE_SPLIT 8
#define MOST_WAVE_SPLITS 64

#define FETCHED_AHEAD 32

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

		__builtin_prefetch(&codes[rows[LESSER(i + FETCHED_AHEAD, count - 1)] * stride]);
		right->rows[i - left] = rows[left] = row;
		left += codes[row * stride] < cut.threshold;
	}
	right->count = cell->count - left;
	right->rows = memcpy(rows + left, right->rows, right->count * sizeof(uint32_t));
	cell->count = left;
}

/* Lists up to `wanted` cells that a split would help, the best first.  Returns how many. */
static uint32_t
choose_cells(const CellCut *cuts, uint32_t ncells, uint32_t wanted, uint32_t *best)
{
	uint32_t count = 0;
	float least = 0;

	for (uint32_t i = 0; i < ncells; i++)
		if (__builtin_expect(cuts[i].gain > least, 0))
		{
			uint32_t at = count < wanted ? count++ : count - 1;

			for (; at > 0 && cuts[best[at - 1]].gain < cuts[i].gain; at--)
				best[at] = best[at - 1];
			best[at] = i;
			least = count == wanted ? cuts[best[count - 1]].gain : 0;
		}
	return count;
}

typedef struct Growth
{
	const Tree *tree;
	const Rows *sample;
	Scorer **scorers;
	Members *cells;
	CellCut *cuts;   /* each cell's best */
	uint32_t *spare; /* laid out as the cells' rows are, which start with the first cell's */
	uint32_t wave[MOST_WAVE_SPLITS];
} Growth;

static void
split_cell(void *context, int task, int thread)
{
	const Growth *growth = context;
	Members *cells = growth->cells;
	uint32_t left = growth->wave[task];
	uint32_t right = growth->tree->nsplits + 1 + task;

	cells[right].rows = growth->spare + (cells[left].rows - cells[0].rows);
	divide_cell(growth->sample, growth->cuts[left], &cells[left], &cells[right]);
	growth->cuts[left] = scorer_best_cut(growth->scorers[thread], &cells[left]);
	growth->cuts[right] = scorer_best_cut(growth->scorers[thread], &cells[right]);
}

static void
split_until(Tree *tree, Growth *growth, uint32_t nsplits)
{
	int threads = tree->host->threads;

	for (uint32_t count = 1; tree->nsplits < nsplits && count > 0; tree->nsplits += count)
	{
		uint32_t most =
			threads > 1 ? CLAMP(tree->nsplits / CELLS_PER_WAVE_SPLIT, 2, MOST_WAVE_SPLITS) : 1;

		count = choose_cells(growth->cuts, tree->nsplits + 1, LESSER(most, nsplits - tree->nsplits),
							 growth->wave);
		for (uint32_t i = 0; i < count; i++)
		{
			CellCut cut = growth->cuts[growth->wave[i]];

			tree->splits[tree->nsplits + i] = (Split){growth->wave[i], cut.column, cut.threshold};
		}
		crew_run(threads, (int) count, split_cell, growth);
		host_check(tree->host);
	}
}

/* Grows by a quarter at a time, until rows drawn from the cells begin to copy the sample's. */
static void
split_strongly(Host *scratch, Tree *tree, Growth *growth, uint32_t nsplits)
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
	Growth growth = {tree,
					 sample,
					 scorers_create(scratch, tree->encoding, sample),
					 HOST_ARRAY(scratch, Members, most_splits + 1),
					 HOST_ARRAY(scratch, CellCut, most_splits + 1),
					 HOST_ARRAY(scratch, uint32_t, sample->count)};
	Members *root = growth.cells;

	*root = (Members){HOST_ARRAY(scratch, uint32_t, sample->count), (uint32_t) sample->count};
	for (uint32_t i = 0; i < root->count; i++)
		root->rows[i] = i;
	growth.cuts[0] = scorer_best_cut(growth.scorers[0], root);
	tree->splits = HOST_ARRAY(tree->host, Split, most_splits);
	split_strongly(scratch, tree, &growth, LESSER(most_splits, MOST_SAMPLED_CELLS - 1));
	split_until(tree, &growth, LESSER(most_splits, MOST_SAMPLED_CELLS - 1));
	links_learn(tree->host, &tree->links, growth.scorers,
				&(Division){tree->encoding, sample, growth.cells, tree->nsplits + 1});

	/* With no links the cells lean no common way, and more of them do more than a sample would. */
	if (tree->links.count == 0)
		split_until(tree, &growth, most_splits);
	scratch->close_arena(scratch);
}
