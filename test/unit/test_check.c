/* Netting, the gradient-ascent methods, insertion, and the check that follows every tuning. */
#include "members.h"
#include "methods/netting.h"
#include "methods/tuning.h"
#include "support.h"

#define ROWS 4000

static const Where young = {1, {{AGE, 20, 29}}};

static Outcome
apply(Model *model, const char *method, Options options, Table *table)
{
	return update_apply(model, method_find(model->kind, method), &options, &table->source);
}

static double
belief(const Model *model, const Where *where)
{
	return model->kind->belief(model->host, model, where_box(model, where));
}

static double
true_share(Table *table, Where where)
{
	return (double) table_count(table, where_matches, &where) / (double) table->live.count;
}

/* Two in three of the young: no value vanishes, so only learning can forget them. */
static bool
is_leaving(void *seen, const Value *row)
{
	return where_matches(&(Where){1, {young.conditions[0]}}, row) && ++*(int *) seen % 3 != 0;
}

static Model *
train_and_thin(Table *table)
{
	Model *model = train_autoregressive(table, quick_options(table->host));

	table_delete(table, is_leaving, &(int){0});
	return model;
}

static void
netting_leaves_the_difference(void **state)
{
	Random random = {1};

	for (int round = 0; round < 50; round++)
	{
		Batch batch = {.deleted_rows = random_below(&random, 40),
					   .inserted_rows = random_below(&random, 40)};
		Rows *sides[] = {&batch.deleted, &batch.inserted};
		int64_t counts[] = {batch.deleted_rows, batch.inserted_rows};
		int balance[9] = {0};

		for (int side = 0; side < 2; side++)
			for (*sides[side] = rows_allocate(*state, 40, 2); sides[side]->count < counts[side];)
			{
				Code *row = rows_at(sides[side], sides[side]->count++);

				row[0] = (Code) random_below(&random, 3);
				row[1] = (Code) random_below(&random, 3);
				balance[3 * row[0] + row[1]] += 2 * side - 1;
			}
		batch_net_out(*state, &batch);
		for (int side = 0; side < 2; side++)
			for (int64_t i = 0; i < sides[side]->count; i++)
			{
				int *left = &balance[3 * rows_at(sides[side], i)[0] + rows_at(sides[side], i)[1]];

				assert_true(*left * (2 * side - 1) > 0);
				*left -= 2 * side - 1;
			}
		assert_memory_equal(balance, (int[9]){0}, sizeof(balance));
		assert_int_equal(batch.deleted_rows, batch.deleted.count);
		assert_int_equal(batch.inserted_rows, batch.inserted.count);
	}
}

static void
rows_that_come_back_leave_the_network_alone(void **state)
{
	Table *table = members_create(*state, 500);
	Model *model = train_and_thin(table);
	double before = belief(model, &young);

	for (int64_t i = 0; i < table->deleted.count; i++)
		table_insert(table, table->deleted.values + i * MEMBER_COLUMNS);
	assert_int_equal(apply(model, "neggrad", quick_options(*state), table), OUTCOME_UPDATED);
	assert_near(belief(model, &young), before, 1e-4);
}

static void
ascent_forgets_and_alone_overshoots(void **state)
{
	Table *table = members_create(*state, ROWS);
	Options options = quick_options(*state);
	Model *plus = train_and_thin(table);
	Model *plain = reload(plus);
	Model *harder = reload(plus);
	double truth = true_share(table, young);

	assert_int_equal(apply(plus, "neggrad_plus", options, table), OUTCOME_UPDATED);
	assert_near(belief(plus, &young) / truth, 0.95, 0.15);
	apply(harder, "neggrad_plus", options_with(*state, options, "beta", 1, &(double){0.96}), table);
	assert_between(belief(harder, &young) / truth, 0, 0.7);
	assert_int_equal(apply(plain, "neggrad", options, table), OUTCOME_UPDATED);
	assert_between(belief(plain, &young) / truth, 0, 0.3);
}

static void
unlike_rows_are_learnt_and_the_old_kept(void **state)
{
	Table *table = members_create(*state, ROWS);
	Model *model = train_autoregressive(table, quick_options(*state));
	Where places[] = {{2, {{REGION, 0, 0}, {AGE, 80, 84}}}, {2, {{REGION, 4, 5}, {AGE, 50, 69}}}};

	for (int i = 0; i < ROWS / 4; i++)
		table_insert(table, (Value[]){integer_value(0), integer_value(2), integer_value(80 + i % 5),
									  null_value()});
	assert_int_equal(apply(model, "finetune", quick_options(*state), table), OUTCOME_UPDATED);
	for (int i = 0; i < 2; i++)
		assert_near(belief(model, &places[i]) / true_share(table, places[i]), 1, 0.1);
	assert_between(belief(model, &(Where){2, {{REGION, 1, 5}, {AGE, 80, 84}}}), 0, 0.02);
}

static void
a_standing_method_must_forget_and_do_no_harm(void **state)
{
	Table *table = members_create(*state, ROWS);
	Options options = quick_options(*state);
	Model *model = train_and_thin(table);
	Method method = {.style = METHOD_TUNES, .standing = true, .tune = tune_stale};

	assert_int_equal(update_apply(reload(model), &method, &options, &table->source),
					 OUTCOME_REMEMBERS);
	method.tune = tune_neggrad;
	assert_int_equal(update_apply(reload(model), &method, &options, &table->source), OUTCOME_WORSE);
}

static void
a_runaway_ascent_fails(void **state)
{
	Table *table = members_create(*state, ROWS);
	Model *model = train_and_thin(table);
	Options options = options_with(*state, quick_options(*state), "beta", 1, &(double){0});

	assert_fails(*state, FAILURE_DIVERGED, apply(model, "neggrad_plus", options, table));
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		host_test(netting_leaves_the_difference),
		host_test(rows_that_come_back_leave_the_network_alone),
		host_test(ascent_forgets_and_alone_overshoots),
		host_test(unlike_rows_are_learnt_and_the_old_kept),
		host_test(a_standing_method_must_forget_and_do_no_harm),
		host_test(a_runaway_ascent_fails),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
