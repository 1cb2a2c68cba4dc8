/* Streams of synthetic rows: that they follow the model given a filter, and what masks hide. */
#include "members.h"
#include "models/synthesis/stream.h"
#include "support.h"

#include "core/numeric.h"
#include "update/stored.h"

#define ROWS 3000
#define DRAWS 6000

static Model *
train_tree(Table *table)
{
	return reload(
		update_train(table->host, model_kind_find("tree"), &(Options){0}, &table->source));
}

static Stream *
open_stream(Pending *pending, Filter filter)
{
	Host *host = pending->host;
	int ncolumns = pending->encoding->ncolumns;
	Mask *masks = HOST_ARRAY(host, Mask, ncolumns);

	for (int i = 0; i < ncolumns; i++)
		masks[i] = mask_create(host, pending, i, DEFAULT_CATEGORY_ROWS, 1);
	return stream_open(host, pending->model, masks, filter, 1);
}

/* The share of a filter's synthetic rows that pass `where`. */
static double
drawn_share(Pending *pending, Filter filter, const Where *where)
{
	Stream *stream = open_stream(pending, filter);
	double passing = 0;

	assert_non_null(stream);
	for (int draw = 0; draw < DRAWS; draw++)
	{
		Value row[MEMBER_COLUMNS];
		Drawn drawn;

		assert_true(stream_next(stream, &drawn));
		for (int i = 0; i < MEMBER_COLUMNS; i++)
			row[i] = drawn.codes[i] == NULL_CODE
						 ? null_value()
						 : pending->encoding->columns[i].entries[drawn.codes[i]].value;
		passing += where_matches((void *) where, row);
	}
	return passing / DRAWS;
}

static double
rows_where(const Table *table, Where where)
{
	return (double) table_count(table, where_matches, &where);
}

/* The fee comes last in a network's chain, so only the weights can carry it back to the plan. */
static void
a_filter_shapes_the_other_columns(void **state)
{
	Host *host = *state;
	Table *table = members_create(host, ROWS);
	Model *models[] = {train_tree(table), train_autoregressive(table, quick_options(host))};
	Where costly = {1, {{FEE, 900, 1200}}};
	Where both = {2, {{PLAN, 2, 2}, {FEE, 900, 1200}}};

	for (size_t i = 0; i < COUNT_OF(models); i++)
	{
		Pending *pending = pending_create(host, models[i]);
		Filter filter = {1, where_box(models[i], &costly)};
		double expected = where_estimate(models[i], &both) / where_estimate(models[i], &costly);

		assert_between(expected, 0.7, 1.01);
		assert_near(drawn_share(pending, filter, &costly), 1, 0);
		assert_near(drawn_share(pending, filter, &both), expected, 0.06);
	}
}

/* With more boxes than samplers, the boxes around them overlap. */
static void
boxes_get_their_shares(void **state)
{
	Host *host = *state;
	Table *table = members_create(host, ROWS);
	Model *model = train_tree(table);

	for (int nboxes = 2; nboxes <= 50; nboxes += 48)
	{
		Box *boxes = HOST_ARRAY(host, Box, nboxes);
		double rows[2] = {0};

		for (int i = 0; i < nboxes; i++)
		{
			int age = 20 + i * 17 % 50;
			Where where = {2, {{REGION, 0, i % 2 == 0 ? 5 : 2}, {AGE, age, age}}};

			boxes[i] = *where_box(model, &where);
			rows[age < 35] += rows_where(table, where);
		}
		assert_near(drawn_share(pending_create(host, model), (Filter){nboxes, boxes},
								&(Where){1, {{AGE, 0, 34}}}),
					rows[1] / (rows[0] + rows[1]), 0.04);
	}
}

static void
pending_deletes_bar_their_values(void **state)
{
	Host *host = *state;
	Table *table = members_create(host, ROWS);
	Model *model = train_tree(table);
	Pending *pending = pending_create(host, model);
	Where gone = {1, {{REGION, 3, 3}}};
	Filter everything = {1, &(Box){0}};

	assert_near(drawn_share(pending, everything, &gone), 1.0 / 6, 0.03);
	for (int64_t row = 0; row < ROWS; row++)
		if (where_matches(&gone, table_row(table, row)))
			add_pending_row(pending, table_row(table, row), -1);
	assert_near(drawn_share(pending, everything, &gone), 0, 0);
	assert_null(open_stream(pending, (Filter){1, where_box(model, &gone)}));
}

static void
blurred_numbers_keep_to_their_cell_and_filter(void **state)
{
	Host *host = *state;
	Table *table = table_create(host, &(ColumnSpec){SCALE_REAL}, 1);
	Random random = {1};

	for (int i = 0; i < 500; i++)
		table_insert(table, (Value[]){real_value((double) random_below(&random, 10000000) / 100)});
	table_clear_changes(table);

	Mask mask = mask_create(host, pending_create(host, train_tree(table)), 0, 5, 0);

	assert_near(mask.step, 0.01, 0);
	for (Code code = 1; code < mask.column->ncodes; code++)
	{
		const Value *real = &mask.column->entries[code].value;
		GridCell cell = mask.disguises[code].cell;
		double low = cell.low + 1;
		ValueSet open = value_set_between(host, (Cut){low, true}, (Cut){low + 0.02, false});

		assert_int_equal(mask.disguises[code].treatment, TREAT_BLUR);
		assert_int_equal(mask_secrecy(&mask, real), SECRECY_RARE);
		assert_between(real->number, cell.low, cell.high);
		assert_between(cell.high - cell.low, 10, 5000);
		assert_between(mask_blur(&mask, code, NULL, NAN, &random), cell.low, cell.high - 0.005);
		assert_near(mask_blur(&mask, code, NULL, low + 0.123, &random), low + 0.12, 1e-9);
		assert_near(mask_blur(&mask, code, &open, cell.low, &random), low + 0.01, 1e-9);
	}
}

static void
damaged_trees_draw_known_codes(void **state)
{
	Host *host = *state;
	Writer writer = model_save(host, train_tree(members_create(host, 400)));
	Random random = {1};
	int drawn_from = 0;

	for (int trial = 0; trial < 300; trial++)
	{
		Host *arena = host->open_arena(host);
		uint8_t *bytes = host_copy(arena, writer.bytes, writer.size, writer.size, 1);

		bytes[random_below(&random, (int64_t) writer.size)] ^= 1 + random_below(&random, 255);

		Model *model = model_load(arena, bytes, writer.size);
		Stream *stream = model != NULL
							 ? open_stream(pending_create(arena, model), (Filter){1, &(Box){0}})
							 : NULL;
		Drawn drawn;

		for (int row = 0; row < 100 && stream != NULL && stream_next(stream, &drawn); row++)
			for (int i = 0; i < MEMBER_COLUMNS; i++)
				assert_true(drawn.codes[i] < model->encoding->columns[i].ncodes);
		drawn_from += stream != NULL;
		arena->close_arena(arena);
	}
	assert_between(drawn_from, 30, 290);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		host_test(a_filter_shapes_the_other_columns),
		host_test(boxes_get_their_shares),
		host_test(pending_deletes_bar_their_values),
		host_test(blurred_numbers_keep_to_their_cell_and_filter),
		host_test(damaged_trees_draw_known_codes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
