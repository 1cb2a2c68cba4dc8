/* Adds rows to their cells, and takes them out. */
#include "models/tree/tree.h"

#include <string.h>

#include "core/numeric.h"

/* Rows that walk the tree together, so that one's loads overlap the others'. */
#define WALKERS 16

/* A leaf leads to itself. */
typedef struct Node
{
	Code threshold;
	uint16_t column;
	uint16_t left; /* the right child follows it */
} Node;

void
tree_route(Host *scratch, const Tree *tree, const Rows *rows, uint16_t *cells)
{
	uint32_t nnodes = 2 * tree->nsplits + 1;
	Node *nodes = HOST_ARRAY(scratch, Node, nnodes);
	uint16_t *node_of_cell = HOST_ARRAY(scratch, uint16_t, tree->nsplits + 1);
	uint16_t *cell_of_node = HOST_ARRAY(scratch, uint16_t, nnodes);

	for (uint32_t i = 0; i < nnodes; i++)
		nodes[i] = (Node){UINT32_MAX, 0, (uint16_t) i};
	for (uint32_t i = 0; i < tree->nsplits; i++)
	{
		const Split *split = &tree->splits[i];
		uint16_t left = (uint16_t) (2 * i + 1);

		nodes[node_of_cell[split->cell]] = (Node){split->threshold, (uint16_t) split->column, left};
		cell_of_node[node_of_cell[split->cell] = left] = (uint16_t) split->cell;
		cell_of_node[node_of_cell[i + 1] = left + 1] = (uint16_t) (i + 1);
	}
	for (int64_t first = 0; first < rows->count; first += WALKERS)
	{
		const Code *codes = rows_at(rows, first);
		int count = (int) LESSER(rows->count - first, WALKERS);
		uint32_t at[WALKERS] = {0};

		for (uint32_t moved = 1; moved != 0;)
		{
			moved = 0;
			for (int i = 0; i < count; i++)
			{
				Node node = nodes[at[i]];

				moved |= at[i] ^ node.left;
				at[i] = node.left + (codes[i * rows->ncolumns + node.column] >= node.threshold);
			}
		}
		for (int i = 0; i < count; i++)
			cells[first + i] = cell_of_node[at[i]];
	}
	if (tree_is_training(tree))
		return;
	for (int64_t row = 0; row < rows->count; row++)
	{
		bool is_new = false;

		for (int i = 0; i < rows->ncolumns; i++)
			is_new |= rows_at(rows, row)[i] >= tree->encoding->columns[i].ordered;
		if (!is_new)
			continue;
		while (cells[row] >= tree->ncells - tree->nsplits - 1)
			cells[row] = (uint16_t) tree->splits[cells[row] - 1].cell;
		cells[row] += tree->nsplits + 1;
	}
}

/* A sample that deletes have thinned stays thin: only so is it still uniform. */
static void
offer_row(Tree *tree, Rows *sample, const Code *row, int64_t seen)
{
	int64_t capacity = sample->count == seen ? tree->slots : sample->count;
	int64_t slot = random_reservoir_slot(&tree->random, seen, capacity);

	if (slot < 0)
		return;
	memcpy(rows_at(sample, slot), row, sample->ncolumns * sizeof(Code));
	sample->count = GREATER(sample->count, slot + 1);
}

/* Rows with equal codes cannot be told apart, so the sampled one is always the one that goes. */
static void
withdraw_row(Rows *sample, const Code *row)
{
	size_t size = sample->ncolumns * sizeof(Code);

	for (int64_t slot = 0; slot < sample->count; slot++)
		if (rows_at(sample, slot)[0] == row[0] && memcmp(rows_at(sample, slot), row, size) == 0)
		{
			memmove(rows_at(sample, slot), rows_at(sample, --sample->count), size);
			return;
		}
}

void
tree_check_rows(const Tree *tree, int64_t cell_rows)
{
	if (cell_rows > MOST_CELL_ROWS)
		host_fail(tree->host, FAILURE_LIMIT, NULL, "the table has too many rows for a tree model");
}

typedef struct Counting
{
	const Rows *rows;
	int sign;
	Packer packer;
	Rows sample;
} Counting;

static bool
count_into_cell(Tree *tree, Counting *counting, Cell *cell, const uint32_t *members, uint32_t count)
{
	const Rows *rows = counting->rows;
	int64_t total = cell->rows + (int64_t) counting->sign * count;

	tree_check_rows(tree, total);
	cell_read_sample(cell, &counting->sample);
	for (uint32_t i = 0; i < count; i++)
	{
		__builtin_prefetch(rows_at(rows, members[i]));
		if (counting->sign > 0)
			offer_row(tree, &counting->sample, rows_at(rows, members[i]), (int64_t) cell->rows + i);
		else
			withdraw_row(&counting->sample, rows_at(rows, members[i]));
	}
	for (int column = 0; column < rows->ncolumns; column++)
	{
		const Buckets *buckets = &tree->buckets[column];

		packer_add_cell(&counting->packer, cell, buckets->count, NULL);
		for (uint32_t i = 0; i < count; i++)
			packer_add(&counting->packer, buckets->of[rows_at(rows, members[i])[column]],
					   counting->sign);
		packer_end_column(&counting->packer, buckets->count);
	}
	packer_finish(&counting->packer, cell, &counting->sample);
	cell->rows = (uint32_t) total;
	return !counting->packer.went_negative && total >= cell->nsampled;
}

bool
tree_count_cells(Tree *tree, const Rows *rows, const uint16_t *cells, int sign)
{
	Host *scratch = tree->host->open_arena(tree->host);
	uint32_t *members = HOST_ARRAY(scratch, uint32_t, rows->count);
	uint32_t *starts = HOST_ARRAY(scratch, uint32_t, tree->ncells + 2);
	Counting counting = {rows, sign, packer_start(scratch, tree->host, tree->encoding),
						 rows_allocate(scratch, SAMPLE_SLOTS, rows->ncolumns)};
	bool consistent = true;

	for (int i = 0; i < rows->ncolumns; i++)
		buckets_extend(tree->host, &tree->buckets[i], tree->encoding->columns[i].ncodes);
	for (int64_t row = 0; row < rows->count; row++)
		starts[cells[row] + 2]++;
	for (uint32_t i = 0; i < tree->ncells; i++)
		starts[i + 2] += starts[i + 1];
	for (int64_t row = 0; row < rows->count; row++)
		members[starts[cells[row] + 1]++] = (uint32_t) row;
	for (uint32_t i = 0; i < tree->ncells && consistent; i++)
		if (starts[i + 1] > starts[i])
		{
			consistent = count_into_cell(tree, &counting, &tree->cells[i], members + starts[i],
										 starts[i + 1] - starts[i]);
			host_check(scratch);
		}
	scratch->close_arena(scratch);
	return consistent;
}

bool
tree_count_rows(Tree *tree, const Rows *rows, int sign)
{
	Host *scratch = tree->host->open_arena(tree->host);
	uint16_t *cells = HOST_ARRAY(scratch, uint16_t, rows->count);

	tree_route(scratch, tree, rows, cells);

	bool consistent = tree_count_cells(tree, rows, cells, sign);

	scratch->close_arena(scratch);
	return consistent;
}
