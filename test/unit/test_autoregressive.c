/* Training an autoregressive model, asking it, and storing it. */
#include <math.h>
#include <string.h>

#include "checks.h"
#include "members.h"
#include "models/autoregressive/made.h"
#include "update/stored.h"
#include "support.h"

#define ROWS 6000

static void
assert_estimates(const Model *model, Table *table, Where where)
{
	double truth = (double) table_count(table, where_matches, &where);

	assert_near(where_estimate(model, &where), truth, 0.08 * truth + 0.005 * ROWS);
}

/* Independence would be out by a factor of two or more on each of these. */
static void
assert_learns_members(Host *host, Options options)
{
	Table *table = members_create(host, ROWS);
	Model *model = reload(train_autoregressive(table, options));

	assert_estimates(model, table, (Where){2, {{REGION, 0, 1}, {PLAN, 0, 0}}});
	assert_estimates(model, table, (Where){2, {{REGION, 0, 1}, {AGE, 55, 69}}});
	assert_estimates(model, table, (Where){2, {{PLAN, 2, 2}, {FEE, 800, 1199}}});
	assert_estimates(model, table, (Where){2, {{AGE, 20, 30}, {FEE, 600, 1199}}});
}

static void
learns_with_default_options(void **state)
{
	assert_learns_members(*state, (Options){0});
}

static void
learns_with_residual_blocks(void **state)
{
	assert_learns_members(
		*state, options_with(*state, quick_options(*state), "hidden", 3, (double[]){48, 48, 40}));
}

static void
one_column_follows_the_counts_inside_tokens(void **state)
{
	Table *table = members_create(*state, ROWS);
	Model *model = train_autoregressive(table, quick_options(*state));
	Where where = {1, {{FEE, 501, 503}}};

	assert_true(model->encoding->columns[FEE].ncodes > MAX_TOKENS);
	assert_near(where_estimate(model, &where), table_count(table, where_matches, &where), 0.01);
	assert_near(where_estimate(model, &(Where){0}), ROWS, 0);
}

/* One goes through the passes of training, and the other through the paths of an answer. */
static void
likelihood_and_belief_agree(void **state)
{
	Host *host = *state;
	Options options = options_with(host, quick_options(host), "hidden", 1, &(double){300});
	Table *table = members_create(host, 500);
	Model *model = train_autoregressive(table, options);
	Rows row = rows_allocate(host, 1, MEMBER_COLUMNS);
	CodeRange ranges[MEMBER_COLUMNS];
	ColumnFilter filters[MEMBER_COLUMNS];
	double likelihood;

	encoding_encode_row(model->encoding, table_row(table, row.count++), row.codes);
	for (int i = 0; i < MEMBER_COLUMNS; i++)
	{
		ranges[i] = (CodeRange){row.codes[i], row.codes[i] + 1, 1};
		filters[i] = (ColumnFilter){i, 1, &ranges[i]};
	}
	model_log_likelihood(host, model, model->encoding, &row, &likelihood);
	assert_near(log(model->kind->belief(host, model, &(Box){MEMBER_COLUMNS, filters})), likelihood,
				1e-3);
}

static void
keys_and_measures_may_share_columns_with_filters(void **state)
{
	Table *table = members_create(*state, ROWS);
	Model *model = train_autoregressive(table, quick_options(*state));

	assert_groups(model, table, AGE);
	assert_groups(model, table, FEE);
}

static void
the_seed_decides_the_model(void **state)
{
	Host *host = *state;
	Table *table = members_create(host, 500);
	Options options = quick_options(host);
	Model *model = train_autoregressive(table, options);
	Writer first = model_save(host, model);
	Writer again = model_save(host, reload(train_autoregressive(table, options)));
	Model *other =
		train_autoregressive(table, options_with(host, options, "seed", 1, &(double){5}));
	Where where = {2, {{AGE, 25, 60}, {FEE, 300, 700}}};

	assert_int_equal(first.size, again.size);
	assert_memory_equal(first.bytes, again.bytes, first.size);
	assert_true(where_estimate(model, &where) == where_estimate(reload(model), &where));
	assert_true(where_estimate(model, &where) != where_estimate(other, &where));
}

static void
damaged_blobs_are_refused_or_harmless(void **state)
{
	Host *host = *state;
	Options options = options_with(host, quick_options(host), "hidden", 2, (double[]){5, 5});
	Model *model = train_autoregressive(members_create(host, 30), options);

	assert_survives_damage(model);
	((Made *) model->state)->parameters[3] = NAN;

	Writer writer = model_save(host, model);

	assert_null(model_load(host, writer.bytes, writer.size));
}

static void
assert_counts_copies(Host *host, int ncolumns, int64_t rows, Value value)
{
	Table *table = table_create(host, (ColumnSpec[]){{SCALE_INTEGER}, {SCALE_INTEGER}}, ncolumns);
	Where where = {ncolumns, {{0, 7, 7}, {1, 7, 7}}};

	for (int64_t i = 0; i < rows; i++)
		table_insert(table, (Value[]){value, value});

	Model *model = reload(train_autoregressive(table, (Options){0}));
	double share = value.is_null || rows == 0 ? 0 : 1;

	assert_near(where_estimate(model, &where), share * (double) rows, 1e-3);
	assert_near(model->kind->belief(host, model, where_box(model, &where)), share, 0.02);
}

static void
degenerate_tables_are_ordinary(void **state)
{
	for (int ncolumns = 1; ncolumns <= 2; ncolumns++)
	{
		assert_counts_copies(*state, ncolumns, 0, null_value());
		assert_counts_copies(*state, ncolumns, 1, integer_value(7));
		assert_counts_copies(*state, ncolumns, 20, integer_value(7));
		assert_counts_copies(*state, ncolumns, 20, null_value());
	}
}

static void
generate_wide_row(Random *random, Value *row)
{
	for (int i = 0; i < MAX_COLUMNS; i++)
		row[i] = integer_value(random_below(random, 50));
}

static void
the_widest_table_fits_in_memory(void **state)
{
	Host *host = *state;
	Table *table = table_create(host, HOST_ARRAY(host, ColumnSpec, MAX_COLUMNS), MAX_COLUMNS);

	table_generate(table, 200, 1, generate_wide_row);

	Model *model =
		train_autoregressive(table, options_with(host, (Options){0}, "epochs", 1, &(double){1}));

	assert_near(where_estimate(model, &(Where){2, {{0, 0, 24}, {MAX_COLUMNS - 1, 0, 24}}}), 50, 25);
	assert_true(test_host_record(host)->peak_bytes < host->memory / 2);
}

static void
impossible_shapes_are_refused(void **state)
{
	Host *host = *state;
	Table *table = members_create(host, 100);
	double widths[MAX_WIDTHS + 1];

	for (int i = 0; i <= MAX_WIDTHS; i++)
		widths[i] = MAX_WIDTH;

	Options huge = options_with(host, (Options){0}, "hidden", MAX_WIDTHS, widths);
	Options too_deep = options_with(host, (Options){0}, "hidden", MAX_WIDTHS + 1, widths);

	assert_fails(host, FAILURE_LIMIT, train_autoregressive(table, huge));
	assert_fails(host, FAILURE_OPTION, train_autoregressive(table, too_deep));
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		host_test(learns_with_default_options),
		host_test(learns_with_residual_blocks),
		host_test(one_column_follows_the_counts_inside_tokens),
		host_test(likelihood_and_belief_agree),
		host_test(keys_and_measures_may_share_columns_with_filters),
		host_test(the_seed_decides_the_model),
		host_test(damaged_blobs_are_refused_or_harmless),
		host_test(degenerate_tables_are_ordinary),
		host_test(the_widest_table_fits_in_memory),
		host_test(impossible_shapes_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
