/* A model of a join that is too large to scan: here, a table whose every row joins many others. */
#include "metrics/calibration.h"
#include "models/answer.h"
#include "models/origins.h"
#include "update/stored.h"
#include "orders.h"
#include "support.h"
#include "update/update.h"

#define ROWS 400
#define PARTNERS INT64_C(1000000000)

static const ColumnSpec integers[] = {{SCALE_INTEGER}, {SCALE_INTEGER}};

static RowSource plain;

static int64_t
sample_join(RowSource *source, int64_t rows, uint64_t seed, RowVisitor visit, void *context)
{
	source->scan_is_sample = true;
	return plain.sample(source, rows, seed, visit, context) * PARTNERS;
}

static void
visit_values(const Table *table, int64_t rows, ValueVisitor visit, void *context)
{
	for (int64_t row = 0; row < table->live.count; row++)
		for (int i = 0; i < table->source.ncolumns; i++)
			visit(context, i, &table_row(table, row)[i], rows);
}

static void
weigh(RowSource *source, ValueVisitor visit, void *context)
{
	visit_values((Table *) source, PARTNERS, visit, context);
}

static void
scan_tables(RowSource *source, ValueVisitor visit, void *context)
{
	visit_values((Table *) source, 1, visit, context);
}

/* Both columns have the values 0 to 3, as codes 1 to 4, and are equal. */
static Table *
join_create(Host *host)
{
	Table *table = table_create(host, integers, 2);

	for (int i = 0; i < ROWS; i++)
		table_insert(table, (Value[]){integer_value(i % 4), integer_value(i % 4)});
	table_clear_changes(table);
	plain = table->source;
	table->source.sample = sample_join;
	table->source.weigh = weigh;
	table->source.scan_tables = scan_tables;
	return table;
}

/* The rows whose first so many columns are 0. */
static Partial
count_zeros(Pending *pending, int ncolumns)
{
	CodeRange zero = {1, 2, 1, false};
	ColumnFilter filters[] = {{0, 1, &zero}, {1, 1, &zero}};
	Request request = {.filter = {.nboxes = 1, .boxes = &(Box){ncolumns, filters}},
					   .measure = NO_MEASURE,
					   .wants_variance = true};

	return *answer_tabulate(pending->host, pending, &request);
}

static void
answers_for_the_whole_join(void **state)
{
	Table *table = join_create(*state);
	Model *model = tree_of(table, 0);
	Pending *pending = pending_create(*state, model);
	Partial one = count_zeros(pending, 1);
	Partial both = count_zeros(pending, 2);
	Bounds exact = calibration_interval(model, &one, STATISTIC_COUNT, NO_MEASURE, 0.95);
	Bounds sampled = calibration_interval(model, &both, STATISTIC_COUNT, NO_MEASURE, 0.95);

	assert_near(count_zeros(pending, 0).rows, ROWS * PARTNERS, 0);
	assert_near(one.rows, ROWS / 4.0 * PARTNERS, 0);
	assert_near(both.rows / one.rows, 1, 1e-3);
	assert_near(exact.low / one.rows, 1, 1e-6);

	/* A count of 100 sampled rows has a standard error of a tenth. */
	assert_between(sampled.low / both.rows, 0.6, 0.85);
	assert_int_equal(update_apply(model, NULL, &(Options){0}, &table->source), OUTCOME_UNLISTED);
}

static void
a_value_goes_with_its_last_row(void **state)
{
	Pending *pending = pending_create(*state, tree_of(join_create(*state), 0));
	Value zero = integer_value(0);
	Value unknown = integer_value(9);

	origins_add_pending(pending, 0, &unknown, 1);
	for (int i = 0; i < ROWS / 4; i++)
	{
		assert_true(count_zeros(pending, 2).rows > 0);
		origins_add_pending(pending, 1, &zero, -1);
	}
	assert_near(count_zeros(pending, 2).rows, 0, 0);
	origins_truncate_pending(pending, ROWS / 4 - 1);
	assert_near(count_zeros(pending, 2).rows / (ROWS / 4.0 * PARTNERS), 1, 1e-3);
}

static void
survives_damage(void **state)
{
	Host *host = *state;
	Writer saved = model_save(host, tree_of(join_create(host), 0));
	int refused = 0;

	/* The counts of the sample and of the tables come early. */
	for (size_t at = 0; at < 256; at++)
	{
		uint8_t *bytes = host_copy(host, saved.bytes, saved.size, saved.size, 1);

		bytes[at] ^= 0x41;

		const Model *model = model_load(host, bytes, saved.size);

		assert_null(model_load(host, saved.bytes, at));
		refused += model == NULL;
		if (model != NULL)
			assert_between(model_scale(model), 1, MAX_ROWS);
	}
	assert_true(refused > 0);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {host_test(answers_for_the_whole_join),
									   host_test(a_value_goes_with_its_last_row),
									   host_test(survives_damage)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
