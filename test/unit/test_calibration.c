#include <math.h>

#include "orders.h"
#include "support.h"

#include "metrics/calibration.h"

static Partial
truth_of(const Query *query, const Table *table, const Rows *rows)
{
	ColumnFilter filters[MOST_QUERY_FILTERS];
	CodeRange ranges[MOST_QUERY_FILTERS];
	Box box = query_box(query, filters, ranges);

	return counted(table, rows, &box, query->measure);
}

static void
queries_keep_true_answers_and_go_with_their_last_row(void **state)
{
	Table *table = orders_create(*state, 9000, 1);
	Model *model = tree_of(table, 0);
	Workload trained = reload(model)->calibration->workload;
	Random random = {1};
	int gone = 0;

	for (int round = 0; round < 2; round++)
	{
		orders_insert(table, 100, true, &random);
		orders_delete_share(table, 0.1, &random);
		model = updated_tree(model, table);
	}

	Rows rows = encoded_rows(model, table);

	assert_int_equal(trained.count, MOST_QUERIES);
	for (uint32_t i = 0; i < trained.count; i++)
	{
		const Query *kept = &model->calibration->workload.queries[i];
		Partial truth = truth_of(&trained.queries[i], table, &rows);

		assert_true(trained.queries[i].rows > 0);
		assert_near(kept->rows, truth.rows, 0);
		assert_near(kept->sum, truth.sum, 1e-6);
		assert_int_equal(kept->nspans, truth.rows > 0 ? trained.queries[i].nspans : 0);
		gone += truth.rows == 0;
	}
	assert_between(gone, 1, MOST_QUERIES / 4.0);
}

static bool
holds(const Model *model, const Partial *group, Statistic statistic, int measure, double confidence,
	  double truth)
{
	Bounds bounds = calibration_interval(model, group, statistic, measure, confidence);

	return truth >= bounds.low && truth <= bounds.high;
}

/* On queries that it was not calibrated with, around the rows from `first` on. */
static void
check_coverage(const Model *model, const Table *table, int64_t first)
{
	Rows rows = encoded_rows(model, table);
	Rows around = rows;

	around.codes = rows_at(&rows, first);
	around.count -= first;

	Workload fresh = workload_generate(model->host, model->encoding, &around, 600, 99);
	double held[3] = {0};
	double large = 0;
	double loosely_held = 0;

	for (const Query *query = fresh.queries; query < fresh.queries + fresh.count / 2; query++)
	{
		ColumnFilter filters[MOST_QUERY_FILTERS];
		CodeRange ranges[MOST_QUERY_FILTERS];
		Box box = query_box(query, filters, ranges);
		Partial group = asked(model, &box, query->measure);
		Partial truth = truth_of(query, table, &rows);

		held[0] += holds(model, &group, STATISTIC_COUNT, NO_MEASURE, 0.95, truth.rows);
		held[1] += holds(model, &group, STATISTIC_SUM, query->measure, 0.95, truth.sum);
		held[2] +=
			holds(model, &group, STATISTIC_AVG, query->measure, 0.95, truth.sum / truth.rows);
		large += group.variance > 2;
		loosely_held += group.variance > 2 &&
						holds(model, &group, STATISTIC_COUNT, NO_MEASURE, 0.5, truth.rows);
	}
	for (int i = 0; i < 3; i++)
		assert_between(held[i] / 300, 0.93, 1);
	assert_between(large, 50, 300);

	/* Errors on new values are not measured, so those intervals are wide on purpose. */
	assert_between(loosely_held / large, 0.45, first > 0 ? 1 : 0.93);
}

static void
intervals_cover_before_and_after_deletes(void **state)
{
	Table *table = orders_create(*state, 20000, 2);
	Model *model = tree_of(table, 0);

	check_coverage(model, table, 0);
	orders_delete_share(table, 0.2, &(Random){2});
	check_coverage(updated_tree(model, table), table, 0);
}

static void
intervals_cover_values_that_came_after_training(void **state)
{
	Table *table = orders_create(*state, 20000, 4);
	Model *model = tree_of(table, 0);

	orders_insert(table, 2000, true, &(Random){4});
	check_coverage(updated_tree(model, table), table, 20000);
}

static void
intervals_widen_with_confidence_and_vanish_when_exact(void **state)
{
	Model *model = tree_of(orders_create(*state, 5000, 3), 0);
	Partial unsure = {.rows = 900, .variance = 400};
	Bounds exact =
		calibration_interval(model, &(Partial){.rows = 900}, STATISTIC_COUNT, NO_MEASURE, 0.99);
	Bounds last = {900, 900};

	assert_near(exact.low, 900, 0);
	assert_near(exact.high, 900, 0);
	for (double risk = 0.5; risk > 1e-6; risk /= 10)
	{
		Bounds bounds = calibration_interval(model, &unsure, STATISTIC_COUNT, NO_MEASURE, 1 - risk);

		assert_between(bounds.low, 0, last.low);
		assert_between(bounds.high, last.high + 1, 1e9);
		last = bounds;
	}
	assert_true(
		isinf(calibration_interval(model, &(Partial){0}, STATISTIC_AVG, NO_MEASURE, 0.9).high));
}

/* Filters that spell out one row are each rare, so their product is far below one row. */
static void
a_row_that_is_unlikely_is_not_called_impossible(void **state)
{
	Model *model = tree_of(orders_create(*state, 5000, 3), 0);
	Partial row = {.rows = 1e-11, .sum = 7e-11, .sum_squares = 49e-11, .variance = 1e-11};

	assert_true(holds(model, &row, STATISTIC_COUNT, NO_MEASURE, 0.95, 1));
	assert_true(holds(model, &row, STATISTIC_SUM, NO_MEASURE, 0.95, 7));
	assert_false(holds(model, &(Partial){0}, STATISTIC_COUNT, NO_MEASURE, 0.95, 1));
}

static void
groups_get_wider_intervals_unless_they_are_exact(void **state)
{
	Model *model = tree_of(orders_create(*state, 5000, 3), 0);
	Partial group = {.rows = 900, .variance = 400};
	Partial exact = {.rows = 900};
	Bounds filtered = calibration_interval(model, &group, STATISTIC_COUNT, NO_MEASURE, 0.95);

	calibration_doubt_group(model, &group);
	calibration_doubt_group(model, &exact);
	assert_true(holds(model, &group, STATISTIC_COUNT, NO_MEASURE, 0.95, filtered.high + 10));
	assert_false(holds(model, &exact, STATISTIC_COUNT, NO_MEASURE, 0.95, 901));
}

/* Errors grow as the fourth root of the size, and are thrice as large for the second measure. */
static Trial
draw_trial(Random *random, double size, int measure)
{
	return (Trial){size, -log1p(-random_unit(random)) * pow(size, 0.25) * (1 + 2 * measure),
				   measure};
}

static void
the_law_of_errors_covers_each_size_and_measure(void **state)
{
	Random random = {5};
	Trial trials[MOST_QUERIES];

	for (int i = 0; i < MOST_QUERIES; i++)
		trials[i] = draw_trial(&random, pow(1e4, random_unit(&random)), i % 2);
	trials[0].error = 1e30;

	ErrorLaw law = error_law_fit(*state, trials, MOST_QUERIES, 2);

	for (int i = 0; i < 4; i++)
	{
		double size = i < 2 ? 1 : 1e4;
		double allowed = error_law_quantile(&law, size, i % 2, 0.95);
		double held = 0;

		for (int j = 0; j < 2000; j++)
			held += draw_trial(&random, size, i % 2).error <= allowed;
		assert_between(held / 2000, 0.93, 0.995);
	}
}

static bool
loads_as_damaged(Host *host, double power, float first, float second)
{
	uint8_t factor = 1;
	Writer writer = writer_start(host);

	error_law_save(&(ErrorLaw){power, 1, &factor, 2, (float[]){first, second}}, &writer);

	Reader reader = {writer.bytes, writer.bytes + writer.size};

	(void) error_law_load(host, 1, &reader);
	return reader.damaged;
}

static void
a_law_whose_errors_do_not_ascend_is_damaged(void **state)
{
	assert_false(loads_as_damaged(*state, 0.5, 0, 2));
	assert_true(loads_as_damaged(*state, 0.5, 2, 1));
	assert_true(loads_as_damaged(*state, 0.5, -1, 1));
	assert_true(loads_as_damaged(*state, 0.5, 1, NAN));
	assert_true(loads_as_damaged(*state, NAN, 1, 2));
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		host_test(queries_keep_true_answers_and_go_with_their_last_row),
		host_test(intervals_cover_before_and_after_deletes),
		host_test(intervals_cover_values_that_came_after_training),
		host_test(intervals_widen_with_confidence_and_vanish_when_exact),
		host_test(a_row_that_is_unlikely_is_not_called_impossible),
		host_test(groups_get_wider_intervals_unless_they_are_exact),
		host_test(the_law_of_errors_covers_each_size_and_measure),
		host_test(a_law_whose_errors_do_not_ascend_is_damaged),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
