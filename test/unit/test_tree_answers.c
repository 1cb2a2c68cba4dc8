/* A tree's estimates and certain bounds. */
#include <math.h>

#include "orders.h"
#include "support.h"

#include "core/numeric.h"
#include "metrics/interval.h"
#include "models/tree/tree.h"

#define MOST_RANGES 3
#define LABELS 4

/* A box with cut ranges, and one of whole codes that it might stand for. */
typedef struct Draw
{
	Box vague;
	Box real;
	ColumnFilter filters[2][ORDER_COLUMNS];
	CodeRange ranges[2][ORDER_COLUMNS][MOST_RANGES];
} Draw;

static void
draw_filter(Draw *draw, const Model *model, int column, Random *random)
{
	Code ncodes = model->encoding->columns[column].ncodes;
	int at = draw->vague.nfilters;
	CodeRange *vague = draw->ranges[0][at];
	CodeRange *real = draw->ranges[1][at];
	int nvague = 0;
	int nreal = 0;

	for (Code next = column == ORDER_AMOUNT; next < ncodes && nvague < MOST_RANGES;)
	{
		Code first =
			next + (Code) (random_below(random, 2) * random_below(random, (ncodes - next) / 2));
		bool partial = random_below(random, 4) == 0;

		next = first + 1 + (Code) random_below(random, partial ? 1 : ncodes - first);
		vague[nvague++] = (CodeRange){first, next, partial ? random_unit(random) : 1, partial};
		if (!partial || random_below(random, 2) == 0)
			real[nreal++] = (CodeRange){first, next, 1, false};
	}
	draw->filters[0][at] = (ColumnFilter){column, nvague, vague, NULL};
	draw->filters[1][at] = (ColumnFilter){column, nreal, real, NULL};
	draw->real.nfilters = ++draw->vague.nfilters;
}

static void
draw_boxes(Draw *draw, const Model *model, int measure, Random *random)
{
	draw->vague = (Box){0, draw->filters[0]};
	draw->real = (Box){0, draw->filters[1]};
	for (int column = 0; column < ORDER_COLUMNS; column++)
		if (column == measure || random_below(random, 5) < 2)
			draw_filter(draw, model, column, random);
}

static void
check_bounds(const Model *model, const Partial *group, const Partial *truth, int measure)
{
	Bounds sum = calibration_interval(model, group, STATISTIC_SUM, NO_MEASURE, 1);
	Bounds mean = calibration_interval(model, group, STATISTIC_AVG, NO_MEASURE, 1);

	assert_between(truth->rows, group->rows_low, group->rows_high);
	if (measure == NO_MEASURE)
		return;
	assert_between(truth->sum, sum.low, sum.high);
	if (truth->rows > 0)
		assert_between(truth->sum / truth->rows, mean.low, mean.high);
}

/* Whole, and shrunken with a sample; both after changes. */
static Model *
changed_tree(Host *host, bool shrunken, Table **table)
{
	Random random = {1};

	*table = orders_create(host, shrunken ? 40000 : 12000, 1);

	Model *model = tree_of(*table, shrunken ? 290000 : 0);

	orders_insert(*table, 300, true, &random);
	orders_delete_share(*table, 0.1, &random);
	return updated_tree(model, *table);
}

static void
bounds_never_miss(void **state)
{
	for (int shrunken = 0; shrunken <= 1; shrunken++)
	{
		Table *table;
		Model *model = changed_tree(*state, shrunken, &table);
		Rows rows = encoded_rows(model, table);
		Random random = {2};
		double width = 0;

		for (int trial = 0; trial < 300; trial++)
		{
			int measure = trial % 2 == 0 ? ORDER_AMOUNT : NO_MEASURE;
			Draw draw;

			draw_boxes(&draw, model, measure, &random);

			Partial group = asked(model, &draw.vague, measure);
			Partial truth = counted(table, &rows, &draw.real, measure);

			check_bounds(model, &group, &truth, measure);
			width += (group.rows_high - group.rows_low) / (double) rows.count / 300;
		}
		assert_between(width, 0, 0.25);
	}
}

static Key
draw_key(const Model *model, int column, Random *random)
{
	Code ncodes = model->encoding->columns[column].ncodes;
	uint32_t *labels = HOST_ARRAY(model->host, uint32_t, ncodes);
	Code run = 1 + (Code) random_below(random, ncodes / LABELS);

	for (Code code = 0; code < ncodes; code++)
		labels[code] = code / run % LABELS;
	return (Key){column, LABELS, labels};
}

static void
groups_add_up_and_keep_their_bounds(void **state)
{
	for (int trial = 0; trial < 2; trial++)
	{
		Table *table;
		Model *model = changed_tree(*state, trial, &table);
		Rows rows = encoded_rows(model, table);
		Random random = {3};

		for (int first = 0; first < 4 * ORDER_COLUMNS; first++)
		{
			int measure = first / ORDER_COLUMNS % 2 == 0 ? ORDER_AMOUNT : NO_MEASURE;
			Key keys[] = {draw_key(model, first % ORDER_COLUMNS, &random),
						  draw_key(model, (first + 2) % ORDER_COLUMNS, &random)};
			Partial groups[LABELS * LABELS] = {0};
			Partial truths[LABELS * LABELS] = {0};
			double total = 0;
			Draw draw;

			draw_boxes(&draw, model, measure, &random);
			model->kind->tabulate(
				*state, model,
				&(Question){&draw.vague, 2, keys, measure, means_of(model, measure), true, true},
				groups);
			for (int64_t row = 0; row < rows.count; row++)
			{
				Rows one = {rows_at(&rows, row), 1, rows.ncolumns};
				Partial *truth = &truths[keys[0].labels[one.codes[keys[0].column]] * LABELS +
										 keys[1].labels[one.codes[keys[1].column]]];
				double passes = counted(table, &one, &draw.real, NO_MEASURE).rows;

				truth->rows += passes;
				truth->sum += passes * table_row(table, row)[ORDER_AMOUNT].number;
			}
			for (size_t i = 0; i < COUNT_OF(groups); i++)
			{
				check_bounds(model, &groups[i], &truths[i], measure);
				total += groups[i].rows;
			}
			assert_near(total, asked(model, &draw.vague, NO_MEASURE).rows, 0.01 + total * 1e-4);
		}
	}
}

/* Asking for bounds too makes the tree divide each cell among the groups. */
static void
variances_by_code_are_those_cell_by_cell(void **state)
{
	for (int shrunken = 0; shrunken <= 1; shrunken++)
	{
		Table *table;
		Model *model = changed_tree(*state, shrunken, &table);
		Random random = {5};
		double total = 0;

		for (int trial = 0; trial < 30; trial++)
		{
			Host *scratch = model->host->open_arena(model->host);
			Code ncodes = model->encoding->columns[trial % ORDER_COLUMNS].ncodes;
			uint32_t *labels = HOST_ARRAY(scratch, uint32_t, ncodes);
			Partial *quick = HOST_ARRAY(scratch, Partial, ncodes);
			Partial *slow = HOST_ARRAY(scratch, Partial, ncodes);
			Draw draw;
			Question question = {&draw.real, 1, &(Key){trial % ORDER_COLUMNS, ncodes, labels},
								 NO_MEASURE, .wants_variance = true};

			for (Code code = 0; code < ncodes; code++)
				labels[code] = code;
			draw_boxes(&draw, model, NO_MEASURE, &random);
			model->kind->tabulate(scratch, model, &question, quick);
			question.wants_bounds = true;
			model->kind->tabulate(scratch, model, &question, slow);
			for (Code code = 0; code < ncodes; code++)
			{
				assert_near(quick[code].rows, slow[code].rows, 1e-4 * slow[code].rows);
				assert_near(quick[code].variance, slow[code].variance,
							1e-4 * (slow[code].variance + slow[code].rows));
				assert_near(quick[code].blur, slow[code].blur, 1e-4 * slow[code].blur);
				total += slow[code].variance;
			}
			scratch->close_arena(scratch);
		}
		assert_true(total > 0);
	}
}

/* A model's first answers are read from the cells, and later ones from its index. */
static void
first_and_later_answers_are_the_same_bits(void **state)
{
	for (int shrunken = 0; shrunken <= 1; shrunken++)
	{
		Table *table;
		Model *used = changed_tree(*state, shrunken, &table);
		Random random = {4};

		for (int trial = 0; trial < 60; trial++)
		{
			int measure = trial % 2 == 0 ? ORDER_AMOUNT : NO_MEASURE;
			Draw draw;

			draw_boxes(&draw, used, measure, &random);

			Partial first = asked(reload(used), &draw.vague, measure);
			Partial later = asked(used, &draw.vague, measure);

			assert_memory_equal(&first, &later, sizeof(Partial));
		}
	}
}

static void
lopsided_row(Random *random, Value *row)
{
	row[0] = integer_value(random_unit(random) < 0.95 ? 0 : random_below(random, 30));
	row[1] = integer_value(random_unit(random) < 0.95 ? 0 : random_below(random, 30));
}

static void
counts_cells_of_many_equal_rows(void **state)
{
	Table *table = table_create(*state, (ColumnSpec[]){{SCALE_INTEGER}, {SCALE_INTEGER}}, 2);

	table_generate(table, 160000, 5, lopsided_row);

	Model *model = tree_of(table, 0);
	Rows rows = encoded_rows(model, table);

	for (Code end = 2; end < 30; end += 3)
	{
		ColumnFilter filter = {0, 1, &(CodeRange){1, end, 1, false}, NULL};
		Box box = {1, &filter};

		assert_near(asked(model, &box, NO_MEASURE).rows,
					counted(table, &rows, &box, NO_MEASURE).rows, 0.1);
	}
}

/* The codes that rows [first, end) have in a column that rises with every row. */
static CodeRange
codes_between(const Rows *rows, int column, int64_t first, int64_t end)
{
	return (CodeRange){rows_at(rows, first)[column], rows_at(rows, end - 1)[column] + 1, 1, false};
}

static void
check_estimate(const Model *model, const Table *table, const Rows *rows, const ColumnFilter *pair,
			   double slack)
{
	Box box = {2, pair};

	assert_near(asked(model, &box, NO_MEASURE).rows, counted(table, rows, &box, NO_MEASURE).rows,
				slack);
}

static void
follows_columns_that_rise_together(void **state)
{
	Table *table = orders_create(*state, 9000, 6);
	Model *model = tree_of(table, 0);
	Rows rows = encoded_rows(model, table);

	for (int64_t edge = 500; edge < 8600; edge += 450)
	{
		CodeRange ids = codes_between(&rows, ORDER_ID, 0, edge + 10);
		CodeRange times = codes_between(&rows, ORDER_TIME, edge, 9000);

		check_estimate(model, table, &rows,
					   (ColumnFilter[]){{ORDER_ID, 1, &ids}, {ORDER_TIME, 1, &times}}, 6);
	}
}

static void
new_rows_keep_their_own_habits(void **state)
{
	Table *table = orders_create(*state, 20000, 7);
	Model *model = tree_of(table, 0);
	Code trained = model->encoding->columns[ORDER_TIME].ncodes;

	orders_insert(table, 2000, true, &(Random){7});
	model = updated_tree(model, table);

	Rows rows = encoded_rows(model, table);
	CodeRange times = {trained, model->encoding->columns[ORDER_TIME].ncodes, 1, false};
	CodeRange status = codes_between(&rows, ORDER_STATUS, rows.count - 1, rows.count);

	check_estimate(model, table, &rows,
				   (ColumnFilter[]){{ORDER_TIME, 1, &times}, {ORDER_STATUS, 1, &status}}, 1);
}

static void
finds_what_a_product_says_of_its_category(void **state)
{
	Table *table = orders_create(*state, 20000, 8);
	Model *model = tree_of(table, 0);
	Rows rows = encoded_rows(model, table);

	for (int64_t row = 0; row < 40; row++)
	{
		CodeRange product = codes_between(&rows, ORDER_PRODUCT, row, row + 1);
		CodeRange category = codes_between(&rows, ORDER_CATEGORY, row, row + 1);
		double held = (double) model->encoding->columns[ORDER_PRODUCT].counts[product.first];

		check_estimate(
			model, table, &rows,
			(ColumnFilter[]){{ORDER_PRODUCT, 1, &product}, {ORDER_CATEGORY, 1, &category}},
			5 + held / 5);
	}
}

#define WIDE_COLUMNS 32

/* Each column takes a little from the one before it, every second one with the opposite sign. */
static void
draw_wide_row(Random *random, Value *row)
{
	int64_t before = 0;

	for (int i = 0; i < WIDE_COLUMNS; i++)
	{
		int64_t own = random_below(random, 12);

		row[i] = integer_value(own + (i % 2 == 0 ? before : 11 - before) / 6);
		before = own;
	}
}

/* Summed over filters for the lower values of two neighbouring columns. */
static double
error_on_pairs(const Model *model, const Table *table)
{
	Rows rows = encoded_rows(model, table);
	CodeRange low = {1, 7, 1, false};
	double error = 0;

	for (int i = 0; i + 1 < WIDE_COLUMNS; i++)
	{
		Box box = {2, (ColumnFilter[]){{i, 1, &low}, {i + 1, 1, &low}}};

		error += fabs(asked(model, &box, NO_MEASURE).rows -
					  counted(table, &rows, &box, NO_MEASURE).rows);
	}
	return error;
}

static void
follows_weak_dependence_between_many_columns(void **state)
{
	ColumnSpec specs[WIDE_COLUMNS];

	for (int i = 0; i < WIDE_COLUMNS; i++)
		specs[i] = (ColumnSpec){.scale = SCALE_INTEGER};

	Table *table = table_create(*state, specs, WIDE_COLUMNS);

	table_generate(table, 4000, 1, draw_wide_row);
	table_clear_changes(table);

	Model *model = tree_of(table, 60000);
	double error = error_on_pairs(model, table);

	((Tree *) model->state)->links.affinities = (Affinities){0};
	assert_between(error / error_on_pairs(model, table), 0, 0.6);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		host_test(bounds_never_miss),
		host_test(groups_add_up_and_keep_their_bounds),
		host_test(variances_by_code_are_those_cell_by_cell),
		host_test(first_and_later_answers_are_the_same_bits),
		host_test(counts_cells_of_many_equal_rows),
		host_test(follows_columns_that_rise_together),
		host_test(follows_weak_dependence_between_many_columns),
		host_test(new_rows_keep_their_own_habits),
		host_test(finds_what_a_product_says_of_its_category),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
