/* Sorts each table into cells and each key into buckets, and counts the one by the other. */
#include "models/subjoin/subjoin.h"

#include "core/numeric.h"
#include "models/subjoin/features.h"

/* A coupling's entries bound the time that an estimate takes. */
#define MOST_ENTRIES 40000
#define BYTES_PER_ENTRY 2

/* Of the size: for couplings, and the least for cells however large the dictionaries are. */
#define COUPLING_SHARE 0.25
#define LEAST_CELL_SHARE 0.25

#define LEAST_CELL_BYTES_PER_COLUMN 12

/* A table in which a key is this nearly unique lends it its cells as buckets. */
#define NEARLY_UNIQUE 0.9

/* For the values that such a table lacks. */
#define MOST_STRAY_BUCKETS 128

#define KEPT_SHARE 0.8

/* The graph's arrays, the partitions' and the table that numbers a key's values */
#define WORKING_BYTES_PER_ROW 24
#define WORKING_BYTES_PER_KEY 40

typedef struct Builder
{
	Host *host;
	Host *scratch;
	const JoinGraph *graph;
	Subjoins *subjoins;
	Partition *partitions; /* by table */
	uint32_t most_entries;
} Builder;

/* A key's values.  Those of the owner lie in its cells, and the strays in cells of their own. */
typedef struct KeyPlan
{
	int key;
	const Side *owner; /* or NULL */
	Partition owned;   /* by row of the owner */
	Partition strays;
	uint32_t nstrays;
	uint32_t *stray_values;
	uint16_t *buckets; /* by value */
} KeyPlan;

size_t
subjoins_row_bytes(int ncolumns, int nkeys)
{
	return (size_t) ncolumns * sizeof(Code) + MOST_FEATURES * sizeof(uint16_t) +
		   WORKING_BYTES_PER_ROW + (size_t) nkeys * WORKING_BYTES_PER_KEY;
}

void
cell_table_measure(Host *host, CellTable *table)
{
	const Tree *tree = table->model.state;

	table->ncells = tree->nsplits + 1;
	table->rows = HOST_ARRAY(host, float, table->ncells);
	for (uint32_t i = 0; i < table->ncells; i++)
		table->rows[i] = (float) tree->cells[i].rows;
}

void
coupling_group(Host *host, Coupling *coupling, const CellTable *table)
{
	const Tree *tree = table->model.state;

	coupling->groups = partition_ancestors(host, tree->splits, table->ncells, coupling->ngroups);
	coupling->group_rows = HOST_ARRAY(host, float, coupling->ngroups);
	for (uint32_t i = 0; i < table->ncells; i++)
		coupling->group_rows[coupling->groups[i]] += table->rows[i];
}

/* Returns the bytes that it takes. */
static size_t
build_table(Builder *builder, int index, size_t size, int64_t *spare_rows)
{
	const EncodedTable *encoded = &builder->graph->input->tables[index];
	CellTable *table = &builder->subjoins->tables[index];
	Partition *partition = &builder->partitions[index];
	Host *arena = builder->scratch->open_arena(builder->scratch);
	Points points = graph_row_points(arena, builder->graph, index);
	size_t affordable = size / LEAST_CELL_BYTES_PER_COLUMN / ((size_t) encoded->rows.ncolumns + 2);

	*partition = partition_points(builder->scratch, &points,
								  (uint32_t) CLAMP(affordable, 1, MOST_SUBJOIN_CELLS), spare_rows);
	arena->close_arena(arena);
	table->model =
		(Model){.host = builder->host, .kind = &tree_kind, .encoding = encoded->encoding};
	table->scale = encoded->scale;
	tree_of_cells(&table->model, partition->splits, partition->ncells - 1, &encoded->rows,
				  partition->cells, size);
	cell_table_measure(builder->host, table);

	/* The tree may have undone its last splits to fit. */
	const uint16_t *kept =
		partition_ancestors(builder->scratch, partition->splits, partition->ncells, table->ncells);

	for (int64_t row = 0; row < encoded->rows.count; row++)
		partition->cells[row] = kept[partition->cells[row]];
	partition->ncells = table->ncells;
	return tree_size(table->model.state);
}

static int
smallest_unbuilt(const Builder *builder)
{
	const JoinRows *input = builder->graph->input;
	int best = -1;

	for (int i = 0; i < input->ntables; i++)
		if (builder->partitions[i].ncells == 0 &&
			(best < 0 || input->tables[i].rows.count < input->tables[best].rows.count))
			best = i;
	return best;
}

/* Small tables come first, and leave what they do not need to the others. */
static void
build_tables(Builder *builder, size_t size)
{
	const JoinRows *input = builder->graph->input;
	double bytes = (double) size * (1 - COUPLING_SHARE);
	double rows = 0;

	for (int i = 0; i < input->ntables; i++)
	{
		bytes -= (double) encoding_size(builder->scratch, input->tables[i].encoding);
		rows += (double) input->tables[i].rows.count;
	}
	bytes = GREATER(bytes, (double) size * LEAST_CELL_SHARE);

	int64_t storable =
		(int64_t) LESSER(SUBJOIN_STORED_ROWS, rows * MOST_STORED_SHARE * SUBJOIN_STORED_SHARE);

	for (int left = input->ntables; left > 0; left--)
	{
		int64_t spare = storable / left;

		storable -= spare;
		bytes -= (double) build_table(builder, smallest_unbuilt(builder),
									  (size_t) GREATER(bytes / left, 0), &spare);
		storable += spare;
	}
}

/* Of the sides that are nearly unique, the one with most values. */
static const Side *
find_owner(const JoinGraph *graph, int key)
{
	const Side *owner = NULL;
	double most = 0;

	for (const Side *side = graph->sides; side < graph->sides + graph->input->ncolumns; side++)
	{
		double rows = 0;
		double values = 0;

		for (uint32_t i = 1; side->key == key && i < graph->nvalues[key]; i++)
		{
			rows += side->rows[i];
			values += side->rows[i] > 0;
		}
		if (values > most && values >= NEARLY_UNIQUE * rows)
		{
			owner = side;
			most = values;
		}
	}
	return owner;
}

static KeyPlan
plan_key(const Builder *builder, Host *arena, int key)
{
	const JoinGraph *graph = builder->graph;
	uint32_t nvalues = graph->nvalues[key];
	KeyPlan plan = {key, find_owner(graph, key),
					.stray_values = HOST_ARRAY(arena, uint32_t, nvalues),
					.buckets = HOST_ARRAY(arena, uint16_t, nvalues)};

	if (plan.owner != NULL)
		plan.owned = builder->partitions[plan.owner->table];
	for (uint32_t i = 1; i < nvalues; i++)
		if (plan.owner == NULL || plan.owner->rows[i] == 0)
			plan.stray_values[plan.nstrays++] = i;

	/* Where the owner has few of the values, the strays are no exception. */
	uint32_t most = plan.nstrays > nvalues / 2 ? MOST_SUBJOIN_CELLS : MOST_STRAY_BUCKETS;
	Points points = graph_value_points(arena, graph, key, plan.stray_values, plan.nstrays);

	/* A bucket holds no value, so it may be as small as it likes. */
	plan.strays = partition_points(arena, &points, most, &(int64_t){INT64_MAX});
	return plan;
}

static uint32_t
kept_cells(uint32_t ncells, double share)
{
	return LESSER((uint32_t) (ncells * share) + 1, ncells);
}

/* Makes buckets of a share of the plan's cells, and returns how many they are. */
static uint32_t
assign_buckets(const Builder *builder, Host *arena, const KeyPlan *plan, double share)
{
	uint32_t nowned = kept_cells(plan->owned.ncells, share);
	uint32_t nstray = kept_cells(plan->strays.ncells, share);
	uint16_t *owned = partition_ancestors(arena, plan->owned.splits, plan->owned.ncells, nowned);
	uint16_t *stray = partition_ancestors(arena, plan->strays.splits, plan->strays.ncells, nstray);

	if (plan->owner != NULL)
		for (int64_t row = 0; row < builder->graph->input->tables[plan->owner->table].rows.count;
			 row++)
			plan->buckets[plan->owner->values[row]] = owned[plan->owned.cells[row]];
	for (uint32_t i = 0; i < plan->nstrays; i++)
		plan->buckets[plan->stray_values[i]] = (uint16_t) (nowned + stray[plan->strays.cells[i]]);
	return nowned + nstray;
}

/* Counts a side's rows by bucket and by a share of its cells.  False with too many entries. */
static bool
count_side(const Builder *builder, Host *arena, const KeyPlan *plan, int column, double share)
{
	const Side *side = &builder->graph->sides[column];
	const CellTable *table = &builder->subjoins->tables[side->table];
	const uint16_t *cells = builder->partitions[side->table].cells;
	uint32_t nbuckets = builder->subjoins->keys[plan->key].count;
	int64_t nrows = table->model.encoding->rows;
	Coupling *coupling = &builder->subjoins->couplings[column];

	*coupling = (Coupling){side->table, side->key, kept_cells(table->ncells, share)};
	coupling_group(arena, coupling, table);

	uint32_t *ends = HOST_ARRAY(arena, uint32_t, coupling->ngroups + 1);
	uint16_t *sorted = HOST_ARRAY(arena, uint16_t, nrows); /* the rows' buckets, group by group */
	uint32_t *counts = HOST_ARRAY(arena, uint32_t, nbuckets);
	uint32_t nentries = 0;

	for (int64_t row = 0; row < nrows; row++)
		ends[coupling->groups[cells[row]] + 1] += side->values[row] != 0;
	for (uint32_t i = 0; i < coupling->ngroups; i++)
		ends[i + 1] += ends[i];
	for (int64_t row = 0; row < nrows; row++)
		if (side->values[row] != 0)
			sorted[ends[coupling->groups[cells[row]]]++] = plan->buckets[side->values[row]];
	coupling->starts = HOST_ARRAY(arena, uint32_t, coupling->ngroups + 1);
	coupling->buckets = HOST_ARRAY(arena, uint16_t, builder->most_entries + nbuckets);
	coupling->rows = HOST_ARRAY(arena, float, builder->most_entries + nbuckets);
	for (uint32_t group = 0, at = 0; group < coupling->ngroups; group++)
	{
		while (at < ends[group])
			counts[sorted[at++]]++;
		for (uint32_t i = 0; i < nbuckets; counts[i++] = 0)
			if (counts[i] > 0)
			{
				coupling->buckets[nentries] = (uint16_t) i;
				coupling->rows[nentries++] = (float) counts[i];
			}
		if ((coupling->starts[group + 1] = nentries) > builder->most_entries)
			return false;
	}
	arena->release(arena, sorted);
	return true;
}

/* Each side gives up cells until it fits, but no more than the key gave up buckets. */
static bool
count_sides(const Builder *builder, Host *arena, const KeyPlan *plan, double share)
{
	KeyBuckets *buckets = &builder->subjoins->keys[plan->key];

	buckets->count = assign_buckets(builder, arena, plan, share);
	buckets->values = HOST_ARRAY(arena, float, buckets->count);
	for (uint32_t i = 1; i < builder->graph->nvalues[plan->key]; i++)
		buckets->values[plan->buckets[i]]++;
	for (int i = 0; i < builder->subjoins->ncouplings; i++)
	{
		host_check(arena);
		if (builder->graph->sides[i].key == plan->key && !count_side(builder, arena, plan, i, 1) &&
			!count_side(builder, arena, plan, i, share))
			return false;
	}
	return true;
}

static void
build_key(const Builder *builder, int key)
{
	Host *scratch = builder->scratch->open_arena(builder->scratch);
	KeyPlan plan = plan_key(builder, scratch, key);
	Host *arena = builder->host->open_arena(builder->host);
	double share = 1;

	while (!count_sides(builder, arena, &plan, share))
	{
		arena->close_arena(arena);
		arena = builder->host->open_arena(builder->host);
		share *= KEPT_SHARE;
	}
	scratch->close_arena(scratch);
}

Subjoins *
subjoins_build(Host *host, const JoinRows *input, size_t size)
{
	Host *scratch = host->open_arena(host);
	double entries = (double) size * COUPLING_SHARE / BYTES_PER_ENTRY / GREATER(input->ncolumns, 1);
	Builder builder = {host,
					   scratch,
					   graph_create(scratch, input),
					   HOST_NEW(host, Subjoins),
					   HOST_ARRAY(scratch, Partition, input->ntables),
					   (uint32_t) CLAMP(entries, 2, MOST_ENTRIES)};

	*builder.subjoins = (Subjoins){input->ntables,
								   input->nkeys,
								   input->ncolumns,
								   HOST_ARRAY(host, CellTable, input->ntables),
								   HOST_ARRAY(host, KeyBuckets, input->nkeys),
								   HOST_ARRAY(host, Coupling, input->ncolumns)};
	build_tables(&builder, size);
	for (int key = 0; key < input->nkeys; key++)
		build_key(&builder, key);
	scratch->close_arena(scratch);
	return builder.subjoins;
}
