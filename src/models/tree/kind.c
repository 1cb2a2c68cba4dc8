/* The tree's life: training, taking in changes, saving and loading. */
#include "models/tree/tree.h"

#include "core/numeric.h"
#include "models/tree/gain.h"
#include "models/tree/index.h"

#define ROWS_PER_CELL 14
#define LEAST_CELL_BYTES_PER_COLUMN 8
#define TRAINED_PER_NEW_CELL 4
#define NEW_CELLS_PER_PART 4

#define GROWTH_ROWS 400000
#define GROWTH_CODES 8000000

/* A table that can spare fewer has cells so small that a sample would add little. */
#define LEAST_SLOTS 4

#define DEFAULT_COLUMN_SIZE 2e5
#define LEAST_DEFAULT_SIZE 4e6
#define MOST_DEFAULT_SIZE 16e6

/* Left free by training, for the rows to come. */
#define HEADROOM 0.1

/* Left for the queries that calibrate intervals, of which a small table has fewer. */
#define CALIBRATION_BYTES 44000
#define CALIBRATION_BYTES_PER_ROW 6

/* Shares of the trained rows at which the tree regrows: all changes, and rows with new codes. */
#define MOST_CHANGED 0.3
#define MOST_NEW 0.15

static const OptionSpec tree_options[] = {
	{"max_size", OPTION_BYTES, true, 16384, 256 << 20},
	{0},
};

static int64_t
growth_rows(const Options *options, int ncolumns)
{
	return LESSER(GROWTH_ROWS, GROWTH_CODES / ncolumns);
}

/* Without a stated max_size, large dictionaries make a larger model and not a worse one. */
static size_t
size_budget(const Model *model, const Options *options)
{
	Host *host = model->host;
	const Encoding *encoding = model->encoding;
	double share = model->subjoins != NULL ? 1 - SUBJOIN_SIZE_SHARE : 1;
	double size = share * option_number(options, "max_size",
										CLAMP(DEFAULT_COLUMN_SIZE * encoding->ncolumns,
											  LEAST_DEFAULT_SIZE, MOST_DEFAULT_SIZE));
	double dictionaries = (double) encoding_size(host, encoding);
	double budget = size - dictionaries -
					(double) LESSER(CALIBRATION_BYTES, CALIBRATION_BYTES_PER_ROW * encoding->rows);

	if (option_find(options, "max_size") == NULL)
		budget = GREATER(budget, size / 2);
	else if (budget < size * HEADROOM)
		host_fail(host, FAILURE_OPTION, "Raise max_size, or list fewer columns or exact_columns.",
				  "max_size is too small: these columns need at least %.0f bytes",
				  (size - budget) / (1 - HEADROOM) / share + 1);
	return (size_t) LESSER(budget, (double) host->memory / 8);
}

static Tree *
tree_create(Model *model)
{
	Tree *tree = HOST_NEW(model->host, Tree);

	tree->host = model->host;
	tree->heap = model->host->open_heap(model->host);
	tree->encoding = model->encoding;
	tree->buckets = HOST_ARRAY(model->host, Buckets, model->encoding->ncolumns);
	model->state = tree;
	return tree;
}

/* Appends empty cells. */
static void
add_cells(Tree *tree, uint32_t count)
{
	size_t stride = (size_t) tree->encoding->ncolumns + 2;
	uint32_t *offsets = HOST_ARRAY(tree->host, uint32_t, count * stride);

	tree->cells =
		host_grow(tree->host, tree->cells, tree->ncells, tree->ncells + count, sizeof(Cell));
	for (uint32_t i = 0; i < count; i++)
		tree->cells[tree->ncells++] =
			(Cell){.bytes = (const uint8_t *) "", .offsets = offsets + i * stride};
}

static uint32_t
new_cells_for(uint32_t nsplits)
{
	uint32_t count = nsplits / TRAINED_PER_NEW_CELL + 1;

	return nsplits < MOST_SAMPLED_CELLS ? LESSER(count, MOST_SAMPLED_NEW_CELLS) : count;
}

static double
storable_rows(const Model *model)
{
	double rows = LESSER(MOST_STORED_ROWS, MOST_STORED_SHARE * (double) model->encoding->rows);

	return model->subjoins != NULL ? rows - LESSER(SUBJOIN_STORED_ROWS, SUBJOIN_STORED_SHARE * rows)
								   : rows;
}

static void
tree_train(Model *model, const Options *options, const Rows *sample)
{
	Tree *tree = tree_create(model);
	const Encoding *encoding = model->encoding;

	tree->budget = size_budget(model, options);
	tree->trained_rows = encoding->rows;
	tree->random.state = option_seed(options);
	for (int i = 0; i < encoding->ncolumns; i++)
		buckets_extend(tree->host, &tree->buckets[i], encoding->columns[i].ncodes);

	int64_t affordable = (int64_t) tree->budget / LEAST_CELL_BYTES_PER_COLUMN / encoding->ncolumns;
	uint32_t most = (uint32_t) LESSER(LESSER(encoding->rows / ROWS_PER_CELL, affordable),
									  MOST_TRAINED_CELLS - 1);

	tree_grow(tree, sample, most);
	add_cells(tree, tree->nsplits + 1);

	double slots = storable_rows(model) / (tree->ncells + new_cells_for(tree->nsplits));

	if (slots >= LEAST_SLOTS && tree->ncells <= MOST_SAMPLED_CELLS)
		tree->slots = (uint32_t) LESSER(slots, SAMPLE_SLOTS);
}

static bool
tree_is_outgrown_by(const Model *model, int64_t changes)
{
	const Tree *tree = model->state;

	return (double) (tree->changed_rows + changes) > MOST_CHANGED * (double) tree->trained_rows;
}

static bool
tree_apply(Model *model, const Rows *rows, int sign)
{
	Tree *tree = model->state;

	index_drop(tree);
	if (!tree_is_training(tree))
		tree->changed_rows += rows->count;

	/* The tree will be regrown, and counting more would only take memory. */
	if (tree_is_outgrown_by(model, 0))
		return true;
	if (!tree_count_rows(tree, rows, sign))
		return false;
	if (tree_is_training(tree))
		tree_shrink(tree, (size_t) ((double) tree->budget * (1 - HEADROOM)));
	return true;
}

/* Parts are cut once, so that a cell that grows later moves no other. */
static void
end_training(Tree *tree)
{
	size_t filled = 0;

	for (Cell *cell = tree->cells; cell < tree->cells + tree->ncells; cell++)
	{
		size_t size = cell_saved_size(cell, tree->encoding->ncolumns);

		cell->starts_part = filled + size > PART_BYTES;
		filled = cell->starts_part ? size : filled + size;
	}
	add_cells(tree, new_cells_for(tree->nsplits));
	for (uint32_t i = tree->nsplits + 1; i < tree->ncells; i += NEW_CELLS_PER_PART)
		tree->cells[i].starts_part = true;
}

void
tree_of_cells(Model *model, const Split *splits, uint32_t nsplits, const Rows *rows,
			  const uint16_t *cells, size_t size)
{
	Tree *tree = tree_create(model);

	tree->nsplits = nsplits;
	tree->splits = host_copy(tree->host, splits, nsplits, nsplits, sizeof(Split));
	add_cells(tree, nsplits + 1);
	(void) tree_count_cells(tree, rows, cells, 1);
	tree_shrink(tree, size);
	end_training(tree);
}

static bool
tree_settle(Model *model, const Options *options)
{
	Tree *tree = model->state;
	double stored = 0;
	double new_rows = 0;

	if (tree_is_training(tree))
	{
		index_drop(tree);
		end_training(tree);
		if (model->calibration != NULL)
			index_prepare(index_of(tree));
		return true;
	}
	for (uint32_t i = 0; i < tree->ncells; i++)
	{
		const Cell *cell = &tree->cells[i];

		stored += cell->rows < LEAST_CELL_ROWS ? cell->rows : cell->nsampled;
		new_rows += i > tree->nsplits ? cell->rows : 0;
	}
	return !tree_is_outgrown_by(model, 0) && new_rows <= MOST_NEW * (double) tree->trained_rows &&
		   (stored <= storable_rows(model) || tree->encoding->rows < LEAST_CELL_ROWS) &&
		   tree_size(tree) <= tree->budget;
}

static void
tree_rest(Model *model)
{
	index_drop(model->state);
}

static void
tree_save(const Model *model, Writer *writer)
{
	const Tree *tree = model->state;

	write_varint(writer, tree->random.state);
	write_varint(writer, (uint64_t) tree->trained_rows);
	write_varint(writer, (uint64_t) tree->changed_rows);
	write_varint(writer, tree->budget);
	write_varint(writer, tree->slots);
	writer_cut(writer);
	write_varint(writer, tree->nsplits);
	write_varint(writer, LESSER(tree->nstrong, tree->nsplits));
	for (const Split *split = tree->splits; split < tree->splits + tree->nsplits; split++)
	{
		write_varint(writer, split->cell);
		write_varint(writer, split->column);
		write_varint(writer, split->threshold);
	}
	for (int i = 0; i < model->encoding->ncolumns; i++)
		buckets_save(&tree->buckets[i], writer);
	nulls_save(&tree->nulls, writer);
	links_save(&tree->links, tree->nsplits + 1, writer);
	writer_section(writer);
	for (uint32_t i = 0; i < tree->ncells; i++)
		cell_save(&tree->cells[i], model->encoding->ncolumns, writer);
}

static void
share_offsets(Tree *tree)
{
	size_t stride = (size_t) tree->encoding->ncolumns + 2;
	uint32_t *offsets =
		host_share(tree->host, tree->cells[0].offsets, tree->ncells * stride * sizeof(uint32_t));

	for (uint32_t i = 0; i < tree->ncells; i++)
		tree->cells[i].offsets = offsets + i * stride;
}

static bool
tree_load(Model *model, Reader *reader)
{
	Tree *tree = tree_create(model);
	const Encoding *encoding = model->encoding;
	int64_t rows = 0;

	tree->random.state = read_varint(reader, UINT64_MAX);
	tree->trained_rows = (int64_t) read_varint(reader, INT64_MAX / 2);
	tree->changed_rows = (int64_t) read_varint(reader, INT64_MAX / 2);
	tree->budget = (size_t) read_varint(reader, UINT32_MAX);
	tree->slots = (uint32_t) read_varint(reader, SAMPLE_SLOTS);
	tree->nsplits = (uint32_t) read_varint(reader, MOST_TRAINED_CELLS - 1);
	tree->nstrong = (uint32_t) read_varint(reader, tree->nsplits);
	tree->splits = HOST_ARRAY(tree->host, Split, tree->nsplits);
	for (uint32_t i = 0; i < tree->nsplits; i++)
	{
		Split *split = &tree->splits[i];

		split->cell = (uint32_t) read_varint(reader, i);
		split->column = (uint32_t) read_varint(reader, (uint64_t) encoding->ncolumns - 1);
		split->threshold = (Code) read_varint(reader, encoding->columns[split->column].ordered);
	}
	for (int i = 0; i < encoding->ncolumns; i++)
		buckets_load(tree->host, &tree->buckets[i], encoding->columns[i].ncodes, reader);
	tree->nulls = nulls_load(tree->host, encoding, reader);
	links_load(tree->host, &tree->links, encoding->ncolumns, tree->nsplits + 1, reader);
	add_cells(tree, tree->nsplits + 1 + new_cells_for(tree->nsplits));
	for (uint32_t i = 0; i < tree->ncells && !reader->damaged; i++)
	{
		cell_load(&tree->cells[i], encoding->ncolumns, reader);
		rows += tree->cells[i].rows;
	}
	share_offsets(tree);
	return !reader->damaged && rows == encoding->rows;
}

const ModelKind tree_kind = {
	.name = "tree",
	.options = tree_options,
	.default_method = "subtract",
	.default_max_delay = 30,
	.has_bounds = true,
	.sample_rows = growth_rows,
	.train = tree_train,
	.save = tree_save,
	.load = tree_load,
	.apply = tree_apply,
	.is_outgrown_by = tree_is_outgrown_by,
	.settle = tree_settle,
	.rest = tree_rest,
	.tabulate = tree_tabulate,
	.scorer = tree_scorer,
	.sample = tree_sample,
};
