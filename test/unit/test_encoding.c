/* Grids, dictionaries and bins: what a table's encoding keeps, and what it forgets. */
#include "support.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/survey.h"
#include "table.h"

enum
{
	CATEGORY,
	MONEY,
	MOMENT,
	NAME,
	COLUMNS
};

#define ROWS 60000
#define OUTLIER 987654321.25

static const ColumnSpec specs[COLUMNS] = {
	{SCALE_INTEGER}, {SCALE_REAL}, {SCALE_TIME}, {SCALE_NONE}};

static void
generate_row(Random *random, Value *row)
{
	static char name[32];
	double cents = random_unit(random) < 0.2 ? 0 : floor(exp(5 + 10 * random_unit(random)));

	(void) snprintf(name, sizeof(name), "name %d", (int) random_below(random, 40000));
	row[CATEGORY] =
		random_unit(random) < 0.1 ? null_value() : integer_value(random_below(random, 50));
	row[MONEY] = real_value(cents / 100);
	row[MOMENT] = integer_value(random_below(random, (int64_t) 300 * 86400) * 1000000);
	row[NAME] = text_value(name);
}

static Encoding *
survey(Host *host, Table **table)
{
	Rows sample;

	*table = table_create(host, specs, COLUMNS);
	table_generate(*table, ROWS, 1, generate_row);
	return survey_table(host, &(*table)->source, 100, 0, &sample);
}

static void
cells_hold_their_number_and_nest(void **state)
{
	Random random = {7};

	for (int i = 0; i < 20000; i++)
	{
		Scale scale = i % 2 ? SCALE_REAL : SCALE_TIME;
		double x = (random_unit(&random) - 0.5) * pow(10, 12 * random_unit(&random));
		int level = grid_level(scale, pow(10, 14 * random_unit(&random) - 2));
		GridCell fine = grid_cell(scale, level, x);
		GridCell coarse = grid_cell(scale, level + 1, x);

		assert_true(fine.low <= x && x < fine.high);
		assert_true(coarse.low <= fine.low && fine.high <= coarse.high);
	}
	assert_true(grid_cell(SCALE_REAL, grid_level(SCALE_REAL, 0.1), 0.35).low == 0.3);
	assert_true(grid_cell(SCALE_REAL, grid_level(SCALE_REAL, 0), 1e280).high > 1e280);
}

static void
survey_counts_every_row_in_value_order(void **state)
{
	Table *table;
	Encoding *encoding = survey(*state, &table);
	const Column *money = &encoding->columns[MONEY];
	double sum = 0;
	double distinct = 0;
	Code codes[COLUMNS];

	assert_false(encoding->columns[CATEGORY].binned);
	assert_true(money->binned && encoding->columns[MOMENT].binned &&
				encoding->columns[NAME].binned);
	assert_true(money->step == 0.01 && encoding->columns[MOMENT].step == 1e6);
	assert_int_equal(money->entries[1].kind, ENTRY_VALUE);
	for (Code code = 1; code < money->ncodes; code++)
		sum += column_mean(money, code) * (double) money->counts[code];
	for (Code code = 2; code < encoding->columns[MOMENT].ncodes; code++)
		assert_true(encoding->columns[MOMENT].entries[code - 1].bin.high <=
					encoding->columns[MOMENT].entries[code].bin.low);
	for (Code code = 1; code < encoding->columns[NAME].ncodes; code++)
		distinct += column_distinct(&encoding->columns[NAME], code);
	assert_near(distinct / (40000 * (1 - exp(-ROWS / 40000.0))), 1, 0.04);

	for (int64_t row = 0; row < ROWS; row++)
	{
		sum -= table_row(table, row)[MONEY].number;
		encoding_count_row(encoding, table_row(table, row), -1, codes);
	}
	assert_near(sum, 0, 0.01);
	assert_true(encoding->rows == 0 && encoding_is_consistent(encoding));
}

static void
a_full_dictionary_spills_into_bins(void **state)
{
	Column column;
	Column exact;

	column_init(&column, *state, specs[CATEGORY]);
	column_init(&exact, *state, (ColumnSpec){SCALE_INTEGER, true});
	for (int64_t i = 0; i < 200000; i++)
	{
		Value value = integer_value(i * i);

		column_encode(&column, &value);
		assert_int_equal(column_encode(&exact, &value), i + 1);
	}

	Value early = integer_value(25);

	assert_true(column.binned && !exact.binned);
	assert_between(column.ncodes, 2 * DICTIONARY_VALUES, 4 * DICTIONARY_VALUES);
	assert_int_equal(column_encode(&column, &early), 6);
}

static Writer
saved(Host *host, const Encoding *encoding)
{
	Writer writer = writer_start(host);

	encoding_save(encoding, &writer);
	return writer;
}

static void
an_outlier_gets_round_edges_and_leaves_no_trace(void **state)
{
	Table *table;
	Encoding *encoding = survey(*state, &table);
	Column *money = &encoding->columns[MONEY];
	Value row[COLUMNS] = {integer_value(123456789), real_value(OUTLIER), null_value(),
						  null_value()};
	Code codes[COLUMNS];
	double edge;

	encoding_count_row(encoding, row, 1, codes);
	edge = money->entries[codes[MONEY]].bin.low;
	assert_true(edge == 9e8 && column_mean(money, codes[MONEY]) == OUTLIER);

	Writer before = saved(*state, encoding);

	encoding_count_row(encoding, row, -1, codes);
	column_erase_vanished(money);
	column_erase_vanished(&encoding->columns[CATEGORY]);

	Writer after = saved(*state, encoding);

	assert_non_null(memmem(before.bytes, before.size, &edge, sizeof(edge)));
	assert_null(memmem(after.bytes, after.size, &edge, sizeof(edge)));
	assert_non_null(memmem(before.bytes, before.size, &row[CATEGORY].number, sizeof(double)));
	assert_null(memmem(after.bytes, after.size, &row[CATEGORY].number, sizeof(double)));
	assert_true(column_encode(money, &row[MONEY]) > codes[MONEY]);
}

static void
loads_what_it_saved_and_nothing_shorter(void **state)
{
	Host *host = *state;
	Table *table;
	Writer first = saved(host, survey(host, &table));
	Writer second =
		saved(host, encoding_load(host, &(Reader){first.bytes, first.bytes + first.size}));

	assert_int_equal(first.size, second.size);
	assert_memory_equal(first.bytes, second.bytes, first.size);
	for (size_t size = 0; size < first.size; size += size / 8 + 1)
		assert_null(encoding_load(host, &(Reader){first.bytes, first.bytes + size}));
}

#define WIDE_COLUMNS 18

static void
generate_wide_row(Random *random, Value *row)
{
	for (int i = 0; i < WIDE_COLUMNS; i++)
		row[i] = real_value(random_unit(random) * random_unit(random));
}

static void
a_small_model_of_a_wide_table_has_few_bins(void **state)
{
	ColumnSpec wide[WIDE_COLUMNS];
	Rows sample;

	for (int i = 0; i < WIDE_COLUMNS; i++)
		wide[i] = (ColumnSpec){.scale = SCALE_REAL, .most_numbers = i % 2 * 2000};

	Table *table = table_create(*state, wide, WIDE_COLUMNS);

	table_generate(table, 15000, 1, generate_wide_row);

	const Column *columns = survey_table(*state, &table->source, 100, 0, &sample)->columns;

	assert_in_range(columns[0].ncodes, 700, 4000);
	assert_in_range(columns[1].ncodes, 70, 350);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cells_hold_their_number_and_nest),
		host_test(survey_counts_every_row_in_value_order),
		host_test(a_small_model_of_a_wide_table_has_few_bins),
		host_test(a_full_dictionary_spills_into_bins),
		host_test(an_outlier_gets_round_edges_and_leaves_no_trace),
		host_test(loads_what_it_saved_and_nothing_shorter),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
