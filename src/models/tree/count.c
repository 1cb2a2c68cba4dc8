/* Adds rows to their cells, and takes them out. */
#include "models/tree/tree.h"

#include <string.h>

#include "core/crew.h"
#include "core/numeric.h"

/* Rows that walk the tree together, so that one's loads overlap the others'. */
#define WALKERS 16
#define ROUTED_PER_TASK 4096

/* A task packs cells until it has this many, or they may take this many bytes. */
#define RUN_CELLS 32
#define RUN_BYTES ((size_t) 256 << 10)
#define RUNS_PER_THREAD 4

/* A leaf leads to itself. */
typedef struct Node
{
	Code threshold;
	uint16_t column;
	uint16_t left; /* the right child follows it */
} Node;

struct Router
{
	const Tree *tree;
	const Node *nodes;
	const uint16_t *cell_of_node;
};

typedef struct Routing
{
	const Router *router;
	const Rows *rows;
	uint16_t *cells;
} Routing;

static void
route_rows(void *context, int64_t first, int64_t end, int thread)
{
	const Routing *routing = context;
	const Node *nodes = routing->router->nodes;
	int ncolumns = routing->rows->ncolumns;

	for (; first < end; first += WALKERS)
	{
		const Code *codes = rows_at(routing->rows, first);
		int count = (int) LESSER(end - first, WALKERS);
		uint32_t at[WALKERS] = {0};

		for (uint32_t moved = 1; moved != 0;)
		{
			moved = 0;
			for (int i = 0; i < count; i++)
			{
				Node node = nodes[at[i]];

				moved |= at[i] ^ node.left;
				at[i] = node.left + (codes[i * ncolumns + node.column] >= node.threshold);
			}
		}
		for (int i = 0; i < count; i++)
			routing->cells[first + i] = routing->router->cell_of_node[at[i]];
	}
}

const Router *
tree_router(Host *host, const Tree *tree)
{
	uint32_t nnodes = 2 * tree->nsplits + 1;
	Node *nodes = HOST_ARRAY(host, Node, nnodes);
	uint16_t *node_of_cell = HOST_ARRAY(host, uint16_t, tree->nsplits + 1);
	uint16_t *cell_of_node = HOST_ARRAY(host, uint16_t, nnodes);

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
	return host_copy(host, &(Router){tree, nodes, cell_of_node}, 1, 1, sizeof(Router));
}

void
tree_route(Host *scratch, const Router *router, const Rows *rows, uint16_t *cells)
{
	const Tree *tree = router->tree;

	crew_cover(scratch, rows->count, ROUTED_PER_TASK, route_rows, &(Routing){router, rows, cells});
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

/* Cells whose new histograms one task drafts.  Storing those takes the Host. */
typedef struct Run
{
	Packer packer;
	int count;
	uint32_t cells[RUN_CELLS];
	Cell drafts[RUN_CELLS];
	uint32_t *offsets; /* [RUN_CELLS][ncolumns + 1] */
} Run;

typedef struct Counting
{
	Tree *tree;
	const Rows *rows;
	int sign;
	uint32_t *members; /* the rows' numbers, cell by cell */
	uint32_t *starts;  /* [ncells + 1] in `members` */
	Packer packer;
	Rows sample;
	Run *runs[MOST_THREADS * RUNS_PER_THREAD]; /* made on first use */
} Counting;

static void
sort_into_cells(Host *scratch, Counting *counting, const uint16_t *cells)
{
	int64_t nrows = counting->rows->count;
	uint32_t ncells = counting->tree->ncells;
	uint32_t *members = counting->members = HOST_ARRAY(scratch, uint32_t, nrows);
	uint32_t *starts = counting->starts = HOST_ARRAY(scratch, uint32_t, ncells + 2);

	for (int64_t row = 0; row < nrows; row++)
		starts[cells[row] + 2]++;
	for (uint32_t i = 0; i < ncells; i++)
		starts[i + 2] += starts[i + 1];
	for (int64_t row = 0; row < nrows; row++)
		members[starts[cells[row] + 1]++] = (uint32_t) row;
}

static Run *
run_create(Host *scratch, const Tree *tree)
{
	Run *run = HOST_NEW(scratch, Run);

	run->packer = packer_start(scratch, tree->heap, tree->encoding);
	run->offsets = host_array(scratch, tree->encoding->ncolumns + 1, RUN_CELLS * sizeof(uint32_t));
	return run;
}

/* Takes cells that have members, from `next` on.  Returns the first that it has left. */
static uint32_t
plan_run(const Counting *counting, Run *run, uint32_t next)
{
	const Tree *tree = counting->tree;
	size_t size = 0;

	for (run->count = 0; next < tree->ncells && run->count < RUN_CELLS && size < RUN_BYTES; next++)
	{
		uint32_t count = counting->starts[next + 1] - counting->starts[next];

		if (count == 0)
			continue;
		tree_check_rows(tree, tree->cells[next].rows + (int64_t) counting->sign * count);
		size += tree->cells[next].offsets[tree->encoding->ncolumns] +
				packer_most_growth(tree->encoding, count);
		run->cells[run->count++] = next;
	}
	packer_reserve(&run->packer, size);
	return next;
}

static void
draft_run(void *context, int task, int thread)
{
	const Counting *counting = context;
	const Rows rows = *counting->rows;
	Run *run = counting->runs[task];

	for (int i = 0; i < run->count; i++)
	{
		const uint32_t *members = counting->members + counting->starts[run->cells[i]];
		const uint32_t *end = counting->members + counting->starts[run->cells[i] + 1];

		for (const uint32_t *member = members; member < end; member++)
			rows_prefetch(&rows, *member);
		for (int column = 0; column < rows.ncolumns; column++)
		{
			const Buckets *buckets = &counting->tree->buckets[column];

			packer_add_cell(&run->packer, &counting->tree->cells[run->cells[i]], buckets->count,
							NULL);
			for (const uint32_t *member = members; member < end; member++)
				packer_add(&run->packer, buckets->of[rows_at(&rows, *member)[column]],
						   counting->sign);
			packer_end_column(&run->packer, buckets->count);
		}
		run->drafts[i] =
			packer_draft(&run->packer, run->offsets + (size_t) i * (rows.ncolumns + 1));
	}
}

static bool
store_draft(Counting *counting, uint32_t index, const Cell *draft)
{
	Cell *cell = &counting->tree->cells[index];
	const uint32_t *members = counting->members + counting->starts[index];
	uint32_t count = counting->starts[index + 1] - counting->starts[index];
	int64_t total = cell->rows + (int64_t) counting->sign * count;

	cell_read_sample(cell, &counting->sample);
	for (uint32_t i = 0; i < count && counting->tree->slots > 0; i++)
		if (counting->sign < 0)
			withdraw_row(&counting->sample, rows_at(counting->rows, members[i]));
		else
			offer_row(counting->tree, &counting->sample, rows_at(counting->rows, members[i]),
					  (int64_t) cell->rows + i);
	for (int column = 0; column < counting->rows->ncolumns; column++)
		packer_keep_column(&counting->packer, draft);
	packer_finish(&counting->packer, cell, &counting->sample);
	cell->rows = (uint32_t) total;
	return total >= cell->nsampled;
}

bool
tree_count_cells(Tree *tree, const Rows *rows, const uint16_t *cells, int sign)
{
	Host *scratch = tree->host->open_arena(tree->host);
	Counting counting = {tree, rows, sign,
						 .packer = packer_start(scratch, tree->heap, tree->encoding),
						 .sample = rows_allocate(scratch, SAMPLE_SLOTS, rows->ncolumns)};
	int most_runs = scratch->threads > 1 ? scratch->threads * RUNS_PER_THREAD : 1;
	bool consistent = true;

	for (int i = 0; i < rows->ncolumns; i++)
		buckets_extend(tree->host, &tree->buckets[i], tree->encoding->columns[i].ncodes);
	sort_into_cells(scratch, &counting, cells);
	for (uint32_t next = 0; next < tree->ncells && consistent;)
	{
		int nruns = 0;

		for (; nruns < most_runs && next < tree->ncells; nruns++)
		{
			if (counting.runs[nruns] == NULL)
				counting.runs[nruns] = run_create(scratch, tree);
			next = plan_run(&counting, counting.runs[nruns], next);
		}
		crew_run(scratch->threads, nruns, draft_run, &counting);
		for (Run **run = counting.runs; run < counting.runs + nruns; run++)
			for (int i = 0; i < (*run)->count && consistent; i++)
				consistent = !(*run)->packer.went_negative &&
							 store_draft(&counting, (*run)->cells[i], &(*run)->drafts[i]);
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

	tree_route(scratch, tree_router(scratch, tree), rows, cells);

	bool consistent = tree_count_cells(tree, rows, cells, sign);

	scratch->close_arena(scratch);
	return consistent;
}
