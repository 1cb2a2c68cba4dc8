/* What a tree stores, and how that follows changes. */
#include <string.h>

#include "orders.h"
#include "support.h"

#include "core/numeric.h"
#include "models/tree/index.h"
#include "update/stored.h"
#include "update/update.h"

#define SMALL_SIZE 360000

static Outcome
subtract(Model *model, Table *table)
{
	return update_apply(model, method_find(&tree_kind, "subtract"), &(Options){0}, &table->source);
}

static void
check_histograms(const Tree *tree, const Rows *rows, const uint16_t *cells, int column)
{
	const Buckets *buckets = &tree->buckets[column];
	size_t size = (size_t) tree->ncells * buckets->count;
	int32_t *counts = HOST_ARRAY(tree->host, int32_t, size);
	int64_t stored = 0;

	for (int64_t row = 0; row < rows->count; row++)
		counts[cells[row] * buckets->count + buckets->of[rows_at(rows, row)[column]]]++;
	for (uint32_t i = 0; i < tree->ncells; i++)
	{
		uint32_t total = 0;

		for (Cursor at = cell_cursor(&tree->cells[i], column, buckets->count); cursor_next(&at);)
		{
			assert_int_equal(at.count, counts[i * buckets->count + at.bucket]);
			total += at.count;
		}
		assert_int_equal(total, tree->cells[i].rows);
		stored += total;
	}
	assert_int_equal(stored, rows->count);
	tree->host->release(tree->host, counts);
}

/* Every sampled row must be a different one of its cell's live rows.  Returns their number. */
static int64_t
check_samples(const Tree *tree, const Rows *rows, const uint16_t *cells)
{
	Rows *samples = HOST_ARRAY(tree->host, Rows, tree->ncells);
	size_t size = rows->ncolumns * sizeof(Code);
	int64_t sampled = 0;
	int64_t found = 0;

	for (uint32_t i = 0; i < tree->ncells; i++)
	{
		samples[i] = rows_allocate(tree->host, SAMPLE_SLOTS, rows->ncolumns);
		cell_read_sample(&tree->cells[i], &samples[i]);
		sampled += samples[i].count;
	}
	for (int64_t row = 0; row < rows->count; row++)
	{
		Rows *sample = &samples[cells[row]];
		int64_t slot = 0;

		while (slot < sample->count && memcmp(rows_at(sample, slot), rows_at(rows, row), size) != 0)
			slot++;
		if (slot == sample->count)
			continue;
		rows_at(sample, slot)[0] = UINT32_MAX;
		found++;
	}
	assert_int_equal(found, sampled);
	assert_between((double) sampled, 0, (double) rows->count / 5);
	return sampled;
}

/* Returns the sampled rows. */
static int64_t
check_against_recount(const Model *model, const Table *table)
{
	const Tree *tree = model->state;
	Rows rows = encoded_rows(model, table);
	uint16_t *cells = HOST_ARRAY(model->host, uint16_t, rows.count);

	tree_route(model->host, tree_router(model->host, tree), &rows, cells);
	for (int column = 0; column < rows.ncolumns; column++)
		check_histograms(tree, &rows, cells, column);
	return check_samples(tree, &rows, cells);
}

static bool
has_product(void *context, const Value *row)
{
	return row[ORDER_PRODUCT].word == *(int64_t *) context;
}

static Model *
change_at_random(Model *model, Table *table, Random *random)
{
	for (int round = 0; round < 6; round++)
	{
		int64_t product = 20 + random_below(random, 200);

		orders_insert(table, random_below(random, table->live.count / 100), round % 2, random);
		for (int64_t copies = random_below(random, 30); copies > 0; copies--)
		{
			Value row[ORDER_COLUMNS];

			memcpy(row, table_row(table, random_below(random, table->live.count)), sizeof(row));
			table_insert(table, row);
		}
		orders_delete_share(table, random_unit(random) / 50, random);
		table_delete(table, has_product, &product);
		model = updated_tree(model, table);
		check_against_recount(model, table);
	}
	return model;
}

static void
counts_equal_a_recount_after_any_changes(void **state)
{
	for (uint64_t seed = 1; seed <= 2; seed++)
	{
		Table *table = orders_create(*state, 4000, seed);

		change_at_random(tree_of(table, 0), table, &(Random){seed});
	}
}

static void
a_shrunken_tree_counts_and_samples_exactly(void **state)
{
	Table *table = orders_create(*state, 80000, 4);
	Model *model = tree_of(table, SMALL_SIZE);
	const Tree *tree = model->state;

	assert_between(model_save(*state, model).size, SMALL_SIZE * 0.7, SMALL_SIZE);
	assert_between(tree->buckets[ORDER_AMOUNT].count, 8, tree->buckets[ORDER_AMOUNT].ncodes / 2.0);
	assert_between(check_against_recount(model, table), 3 * tree->nsplits, 30000);
	model = change_at_random(model, table, &(Random){4});
	assert_between(model_save(*state, model).size, 0, SMALL_SIZE);
}

static void
refuses_a_size_below_its_dictionaries(void **state)
{
	Host *host = *state;
	Table *table = orders_create(host, 5000, 5);

	assert_fails(host, FAILURE_OPTION, tree_of(table, 20000));
}

static void
the_same_rows_give_the_same_bytes(void **state)
{
	Writer first = model_save(*state, tree_of(orders_create(*state, 30000, 6), SMALL_SIZE));
	Writer second = model_save(*state, tree_of(orders_create(*state, 30000, 6), SMALL_SIZE));

	assert_int_equal(first.size, second.size);
	assert_memory_equal(first.bytes, second.bytes, first.size);
}

static size_t
part_size(const Writer *writer, size_t part)
{
	size_t end = part + 1 < writer->nparts ? writer->parts[part + 1].offset : writer->size;

	return end - writer->parts[part].offset;
}

static bool
has_id(void *context, const Value *row)
{
	return row[ORDER_ID].word == *(int64_t *) context;
}

static void
one_row_rewrites_few_parts(void **state)
{
	Table *table = orders_create(*state, 40000, 7);
	Model *model = tree_of(table, 0);
	Writer before = model_save(*state, model);
	size_t rewritten = 0;

	table_delete(table, has_id, &(int64_t){12345});

	Writer after = model_save(*state, updated_tree(model, table));

	assert_int_equal(after.nparts, before.nparts);
	for (size_t i = 0; i < after.nparts; i++)
	{
		assert_int_equal(after.parts[i].key, before.parts[i].key);
		if (part_size(&after, i) != part_size(&before, i) ||
			memcmp(after.bytes + after.parts[i].offset, before.bytes + before.parts[i].offset,
				   part_size(&after, i)) != 0)
			rewritten += part_size(&after, i);
	}
	assert_between(rewritten, 1, LESSER(25000, after.size / 10.0));
}

static void
regrows_when_much_has_changed(void **state)
{
	Random random = {8};
	Table *table = orders_create(*state, 4000, 8);
	Model *model = tree_of(table, 0);

	orders_delete_share(table, 0.2, &random);
	model = updated_tree(model, table);
	orders_delete_share(table, 0.2, &random);
	assert_int_equal(subtract(model, table), OUTCOME_OUTGROWN);

	model = tree_of(table, 0);
	orders_insert(table, table->live.count / 5, true, &random);
	assert_int_equal(subtract(model, table), OUTCOME_OUTGROWN);
}

static void
reads_no_changes_that_are_known_to_be_too_many(void **state)
{
	Table *table = orders_create(*state, 4000, 8);
	Model *model = tree_of(table, 0);

	orders_delete_share(table, 0.5, &(Random){8});
	table->source.least_changes = 4000 - table->live.count;
	assert_int_equal(subtract(model, table), OUTCOME_OUTGROWN);
	assert_int_equal(model->encoding->rows, 4000);
}

/* Each of its values is in the table, so only the cells can tell. */
static void
notices_a_delete_of_a_row_that_it_never_had(void **state)
{
	Table *table = orders_create(*state, 4000, 9);
	Model *model = tree_of(table, 0);
	Value row[ORDER_COLUMNS];

	memcpy(row, table_row(table, 0), sizeof(row));
	row[ORDER_TIME] = table_row(table, 3999)[ORDER_TIME];
	table_delete(table, has_id, &(int64_t){1});
	memcpy(table->deleted.values, row, sizeof(row));
	assert_int_equal(subtract(model, table), OUTCOME_INCONSISTENT);
}

static void
takes_tables_with_nothing_to_learn(void **state)
{
	const ColumnSpec specs[] = {{SCALE_REAL}, {SCALE_NONE}};
	const Value rows[][2] = {{null_value(), null_value()}, {real_value(0), integer_value(7)}};
	const int64_t sizes[] = {0, 1, 9, 500};

	for (int ncolumns = 1; ncolumns <= 2; ncolumns++)
		for (size_t i = 0; i < COUNT_OF(rows) * COUNT_OF(sizes); i++)
		{
			Table *table = table_create(*state, specs, ncolumns);

			while (table->live.count < sizes[i / 2])
				table_insert(table, rows[i % 2]);

			Model *model = tree_of(table, 0);
			Partial all = asked(model, &(Box){0}, NO_MEASURE);

			check_against_recount(model, table);
			assert_near(all.rows, table->live.count, 0);
			assert_near(all.rows_low, all.rows_high, 0);
			updated_tree(model, table);
		}
}

static void
wide_row(Random *random, Value *row)
{
	double shared = random_unit(random);

	for (int i = 0; i < 200; i++)
		row[i] = integer_value((int64_t) ((shared + random_unit(random)) * (2 + i)));
}

static void
a_wide_table_stays_within_memory(void **state)
{
	Host *host = *state;
	HostRecord *record = test_host_record(host);
	ColumnSpec specs[200];

	for (size_t i = 0; i < COUNT_OF(specs); i++)
		specs[i] = (ColumnSpec){.scale = i % 4 == 0 ? SCALE_NONE : SCALE_INTEGER};

	Table *table = table_create(host, specs, COUNT_OF(specs));

	table_generate(table, 6000, 10, wide_row);
	host->memory = (size_t) 16 << 20;

	size_t before = record->peak_bytes = record->bytes;
	Model *model = update_train(host, &tree_kind, &(Options){0}, &table->source);

	assert_between(record->peak_bytes - before, 0, host->memory);
	check_against_recount(model, table);
}

static void
survives_damaged_bytes(void **state)
{
	Host *host = *state;
	Table *table = orders_create(host, 2000, 11);
	Writer writer = model_save(host, tree_of(table, 120000));
	size_t first = writer.size - tree_size(tree_of(table, 120000)->state) - 8000;
	Random random = {11};
	int refused = 0;

	for (int trial = 0; trial < 200; trial++)
	{
		Host *arena = host->open_arena(host);
		uint8_t *bytes = host_copy(arena, writer.bytes, writer.size, writer.size, 1);
		size_t at = first + (size_t) random_below(&random, (int64_t) (writer.size - first));

		assert_null(model_load(arena, bytes, at));
		bytes[at] ^= (uint8_t) (1 + random_below(&random, 255));

		Model *model = model_load(arena, bytes, writer.size);
		CodeRange range = {1, 9, 1, false};
		ColumnFilter filters[] = {
			{ORDER_ID, 1, &range}, {ORDER_TIME, 1, &range}, {ORDER_AMOUNT, 1, &range}};

		refused += model == NULL;
		for (int use = 0; use < 2 && model != NULL; use++)
			asked(model, &(Box){COUNT_OF(filters), filters}, ORDER_AMOUNT);
		arena->close_arena(arena);
	}
	assert_between(refused, 10, 190);
}

#define SAMPLED_COLUMNS 23

/* Its codes take one byte in some columns, and two in others. */
static void
uneven_row(Random *random, Value *row)
{
	int64_t kind = random_below(random, 40);

	for (int i = 0; i < SAMPLED_COLUMNS; i++)
		row[i] = integer_value(kind * (i % 3 * 4) + random_below(random, 2 + i));
}

static void
indexes_the_sample_of_every_column(void **state)
{
	ColumnSpec specs[SAMPLED_COLUMNS];

	for (int i = 0; i < SAMPLED_COLUMNS; i++)
		specs[i] = (ColumnSpec){SCALE_INTEGER};

	Table *table = table_create(*state, specs, SAMPLED_COLUMNS);

	table_generate(table, 12000, 1, uneven_row);

	Index *index = index_of(tree_of(table, 120000)->state);
	Rows sample = rows_allocate(*state, SAMPLE_SLOTS, SAMPLED_COLUMNS);
	int64_t sampled = 0;

	for (uint32_t lane = 0; lane < index->tree->ncells; lane++)
	{
		uint32_t first = lane / BLOCK_LANES * BLOCK_LANES * SAMPLE_SLOTS + lane % BLOCK_LANES;

		cell_read_sample(index->cells[lane], &sample);
		sampled += sample.count;
		for (int64_t slot = 0; slot < sample.count; slot++)
			for (int i = 0; i < SAMPLED_COLUMNS; i++)
				assert_int_equal(index_sampled_codes(index, i)[first + slot * BLOCK_LANES],
								 rows_at(&sample, slot)[i]);
	}
	assert_true(sampled > 0);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		host_test(counts_equal_a_recount_after_any_changes),
		host_test(a_shrunken_tree_counts_and_samples_exactly),
		host_test(refuses_a_size_below_its_dictionaries),
		host_test(the_same_rows_give_the_same_bytes),
		host_test(one_row_rewrites_few_parts),
		host_test(regrows_when_much_has_changed),
		host_test(reads_no_changes_that_are_known_to_be_too_many),
		host_test(notices_a_delete_of_a_row_that_it_never_had),
		host_test(takes_tables_with_nothing_to_learn),
		host_test(a_wide_table_stays_within_memory),
		host_test(survives_damaged_bytes),
		host_test(indexes_the_sample_of_every_column),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
