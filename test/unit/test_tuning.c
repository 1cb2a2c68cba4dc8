/* What each method makes a network forget and learn, seen behind the encoding's mask. */
#include "members.h"
#include "models/autoregressive/made.h"
#include "update/stored.h"
#include "support.h"

#define ROWS 6000

static const char *const learning_methods[] = {"finetune", "scrub"};

static Outcome
update(Model *model, const char *method, Table *table)
{
	Options options = quick_options(model->host);

	return update_apply(model, method_find(model->kind, method), &options, &table->source);
}

/* A copy of the model that has taken in the table's changes. */
static Model *
updated(const Model *model, const char *method, Table *table)
{
	Model *copy = reload(model);

	assert_int_equal(update(copy, method, table), OUTCOME_UPDATED);
	return reload(copy);
}

/* The box is made from the old model, which still knows the values. */
static double
belief(const Model *model, const Model *old, const Where *where)
{
	return model->kind->belief(model->host, model, where_box(old, where));
}

static void
assert_still_accurate(const Model *model, Table *table)
{
	Where where = {2, {{REGION, 4, 5}, {AGE, 50, 69}}};

	assert_near(where_estimate(model, &where) / table_count(table, where_matches, &where), 1, 0.06);
}

static bool
embedding_is_clear(const Model *model, int column, Code code)
{
	const Made *made = model->state;
	const Link *link = made->links;

	while (link->column != column)
		link++;
	assert_int_equal(link->tokens.starts[code], code);
	assert_true(link->input.width > 0);
	for (int i = 0; i < link->input.width; i++)
		if (made->parameters[embedding_row(&link->input, (int) code) + i] != 0)
			return false;
	return true;
}

static void
vanished_values_are_forgotten_but_not_by_stale(void **state)
{
	Table *table = members_create(*state, ROWS);
	Model *old = train_autoregressive(table, quick_options(*state));
	Where gone = {1, {{AGE, 30, 35}}};
	Code code = where_box(old, &gone)->filters[0].ranges[0].first;
	double before = belief(old, old, &gone);

	assert_near(before, (double) table_delete(table, where_matches, &gone) / ROWS, 0.02);
	for (int i = 0; i < 2; i++)
	{
		Model *model = updated(old, learning_methods[i], table);

		assert_between(belief(model, old, &gone), 0, before / 20);
		assert_true(embedding_is_clear(model, AGE, code));
		assert_still_accurate(model, table);
	}

	Model *stale = updated(old, "stale", table);

	assert_near(belief(stale, old, &gone), before, 0);
	assert_false(embedding_is_clear(stale, AGE, code));
}

/* Training leaves the level of a column's logits free, and a cleared token must not depend on it.
 */
static void
a_cleared_token_is_rare_at_any_level_of_the_logits(void **state)
{
	Table *table = members_create(*state, ROWS);
	Model *old = train_autoregressive(table, quick_options(*state));
	Where gone = {1, {{AGE, 30, 35}}};

	table_delete(table, where_matches, &gone);

	Model *model = updated(old, "stale", table);
	Made *made = model->state;
	Network *network = made_network(*state, made, model->encoding);

	for (const Link *link = made->links; link < made->links + made->nlinks; link++)
		for (int token = 0; token < link->tokens.count; token++)
			made->parameters[dense_row(&link->output, link->output.inputs) + token] -= 10;
	network->prune(network);
	assert_between(belief(model, old, &gone), 0, 0.002);
}

/* No value vanishes, so counts alone cannot do this. */
static void
a_deleted_combination_is_forgotten(void **state)
{
	Table *table = members_create(*state, ROWS);
	Model *old = train_autoregressive(table, quick_options(*state));
	Where gone = {2, {{REGION, 0, 0}, {AGE, 20, 29}}};
	double before = belief(old, old, &gone);

	table_delete(table, where_matches, &gone);

	double stale = where_estimate(updated(old, "stale", table), &gone);

	for (int i = 0; i < 2; i++)
	{
		Model *model = updated(old, learning_methods[i], table);

		assert_between(belief(model, old, &gone), 0, before / 3);
		assert_between(where_estimate(model, &gone), 0, 0.7 * stale);
		assert_still_accurate(model, table);
	}
}

static void
insert_members(Table *table, int count, int64_t region, int64_t fee)
{
	for (int i = 0; i < count; i++)
		table_insert(table, (Value[]){integer_value(region), integer_value(0),
									  integer_value(60 + i % 5), integer_value(fee + i)});
}

/* Independence would give each of these a seventh of the new rows or less. */
static void
a_few_rows_of_new_values_are_learnt(void **state)
{
	Table *table = members_create(*state, ROWS);
	Model *old = train_autoregressive(table, quick_options(*state));

	insert_members(table, 20, 9, 5000);
	for (int i = 0; i < 2; i++)
	{
		Model *model = updated(old, learning_methods[i], table);

		assert_near(where_estimate(model, &(Where){2, {{REGION, 9, 9}, {AGE, 60, 64}}}), 20, 7);
		assert_near(where_estimate(model, &(Where){2, {{REGION, 9, 9}, {FEE, 5000, 6000}}}), 20, 7);
		assert_still_accurate(model, table);
	}

	Model *stale = updated(old, "stale", table);

	assert_near(where_estimate(stale, &(Where){1, {{REGION, 9, 9}}}), 20, 0.01);
	assert_still_accurate(stale, table);
}

static void
updates_repeat(void **state)
{
	Table *table = members_create(*state, 300);
	Model *old = train_autoregressive(table, quick_options(*state));

	table_delete(table, where_matches, &(Where){1, {{REGION, 0, 0}}});

	Writer first = model_save(*state, updated(old, "scrub", table));
	Writer again = model_save(*state, updated(old, "scrub", table));

	assert_int_equal(first.size, again.size);
	assert_memory_equal(first.bytes, again.bytes, first.size);
}

static void
another_table_takes_a_retraining(void **state)
{
	Table *table = members_create(*state, 300);
	Model *old = train_autoregressive(table, quick_options(*state));

	table_delete(table, where_matches, &(Where){0});
	assert_int_equal(update(reload(old), "finetune", table), OUTCOME_OUTGROWN);
	insert_members(table, 300, 1, 0);
	assert_int_equal(update(reload(old), "scrub", table), OUTCOME_OUTGROWN);
}

static void
tokens_for_new_values_run_out(void **state)
{
	Table *table = members_create(*state, 1000);
	Model *model = train_autoregressive(table, quick_options(*state));
	int64_t fee = 5000;

	for (Outcome outcome = OUTCOME_UPDATED; outcome != OUTCOME_OUTGROWN; fee += 20)
	{
		model = reload(model);
		insert_members(table, 20, 1, fee);
		outcome = update(model, "stale", table);
		table_clear_changes(table);
	}
	assert_in_range(fee, 5200, 5600);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		host_test(vanished_values_are_forgotten_but_not_by_stale),
		host_test(a_cleared_token_is_rare_at_any_level_of_the_logits),
		host_test(a_deleted_combination_is_forgotten),
		host_test(a_few_rows_of_new_values_are_learnt),
		host_test(updates_repeat),
		host_test(another_table_takes_a_retraining),
		host_test(tokens_for_new_values_run_out),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
