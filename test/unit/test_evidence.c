/* Likelihoods, drift and scores: the measures by which forgetting is judged. */
#include <math.h>

#include "members.h"
#include "metrics/histogram.h"
#include "models/tree/tree.h"
#include "support.h"
#include "update/comparison.h"

#define ROWS 4000

static const ColumnSpec integers[] = {{SCALE_INTEGER}, {SCALE_INTEGER}};

/* The second is the first or the next, so a row has log(8 * 2) nats. */
static void
generate_pair(Random *random, Value *row)
{
	row[0] = integer_value(random_below(random, 8));
	row[1] = integer_value((row[0].word + random_below(random, 2)) % 8);
}

/* Has the same counts in each column. */
static void
generate_other_pair(Random *random, Value *row)
{
	generate_pair(random, row);
	row[1] = integer_value((row[1].word + 4) % 8);
}

static Table *
pairs_create(Host *host)
{
	Table *table = table_create(host, integers, 2);

	table_generate(table, ROWS, 1, generate_pair);
	table_clear_changes(table);
	return table;
}

static Model *
train_tree(Table *table)
{
	return update_train(table->host, &tree_kind, &(Options){0}, &table->source);
}

static double
probability(const Model *model, int64_t first, int64_t second)
{
	Encoding *known = encoding_copy(model->host, model->encoding);
	Code codes[2];
	double log;

	encoding_encode_row(known, (Value[]){integer_value(first), integer_value(second)}, codes);
	model_log_likelihood(model->host, model, known, &(Rows){codes, 1, 2}, &log);
	return exp(log);
}

static void
likelihoods_are_a_distribution(void **state)
{
	Table *table = pairs_create(*state);
	Model *models[] = {train_tree(table), train_autoregressive(table, quick_options(*state))};

	for (int i = 0; i < 2; i++)
	{
		double total = 0;

		for (int pair = 0; pair < 64; pair++)
			total += probability(models[i], pair / 8, pair % 8);
		assert_near(total, 1, 0.001);
		assert_near(probability(models[i], 2, 3), 1.0 / 16, 0.015);
		assert_between(probability(models[i], 2, 6), 1e-30, 0.002);
		assert_between(probability(models[i], 2, 99), 1e-30, 1e-5);
	}
}

static void
an_erased_value_is_as_likely_as_the_network_believes(void **state)
{
	Table *table = pairs_create(*state);
	Options options = quick_options(*state);
	Model *stale = train_autoregressive(table, options);
	Model *tuned = reload(stale);

	table_delete(table, where_matches, &(Where){1, {{1, 3, 3}}});
	update_apply(stale, method_find(stale->kind, "stale"), &options, &table->source);
	update_apply(tuned, method_find(tuned->kind, "finetune"), &options, &table->source);
	assert_near(probability(stale, 2, 3), 1.0 / 16, 0.015);
	assert_between(probability(tuned, 2, 3), 1e-30, 0.001);
}

static Drift
drift_of(const Model *model, Table *table)
{
	Drift drift;

	assert_true(update_drift(reload(model), &(Options){0}, &table->source, &drift));
	return drift;
}

static bool
by_chance(void *random, const Value *row)
{
	return random_unit(random) < 0.1;
}

static void
rows_taken_at_random_shift_nothing(void **state)
{
	Table *trained = pairs_create(*state);
	Model *models[] = {train_tree(trained), train_autoregressive(trained, quick_options(*state))};

	for (uint64_t seed = 2; seed < 20; seed++)
	{
		Table *table = pairs_create(*state);

		if (seed % 3 != 0)
			table_delete(table, by_chance, &(Random){seed * 1000});
		if (seed % 3 != 1)
			table_generate(table, (int64_t) seed * 50, seed, generate_pair);
		assert_false(drift_of(models[seed % 2], table).shifted);
	}
}

static void
new_counts_and_new_relations_are_shifts(void **state)
{
	Table *table = pairs_create(*state);
	Model *network = train_autoregressive(table, quick_options(*state));
	Model *tree = train_tree(table);

	table_generate(table, 200, 2, generate_other_pair);
	assert_true(drift_of(network, table).shifted);

	/* These rows are exactly as likely as all others. */
	table = pairs_create(*state);
	table_delete(table, where_matches, &(Where){1, {{0, 5, 5}}});
	assert_true(drift_of(network, table).shifted);
	assert_true(drift_of(tree, table).shifted);
}

static void
divergence_runs_from_zero_to_log_two(void **state)
{
	double first[] = {0.5, 0.5, 0};
	double second[] = {0, 0, 1};
	double third[] = {0, 0.5, 0.5};

	assert_near(js_divergence(first, first, 3), 0, 1e-12);
	assert_near(js_divergence(first, second, 3), log(2), 1e-12);
	assert_near(js_divergence(first, third, 3), log(2) / 2, 1e-12);
}

static void
bars_cover_every_code_once(void **state)
{
	for (Code ncodes = 1; ncodes < 1000; ncodes++)
	{
		Histogram histogram = histogram_of(&(Column){0}, ncodes);
		Code next = 0;

		assert_in_range(histogram.count, 1, MOST_BARS);
		for (int bar = 0; bar < histogram.count; bar++)
		{
			CodeRange range = histogram_range(&histogram, bar);

			assert_true(range.first == next && range.end > next);
			next = range.end;
		}
		assert_int_equal(next, ncodes);
	}
}

static void
only_stale_scores_as_remembering(void **state)
{
	Table *table = members_create(*state, ROWS);
	Options options = quick_options(*state);
	Model *stale = train_autoregressive(table, options);
	Model *tuned = reload(stale);

	table_delete(table, where_matches, &(Where){1, {{AGE, 30, 35}}});

	Table deleted = *table;

	deleted.live = table->deleted;
	update_rehearse(stale, method_find(stale->kind, "stale"), &options, &table->source);
	update_rehearse(tuned, method_find(tuned->kind, "finetune"), &options, &table->source);

	Scores old = comparison_score(stale, &table->source, &deleted.source);
	Model *models[] = {tuned, train_autoregressive(table, options), train_tree(table)};

	assert_between(old.delete_error, 0.6, 1.2);
	assert_between(old.js_divergence, 0.03, 0.1);
	assert_near(old.delete_log_likelihood, old.retain_log_likelihood, 0.5);
	for (int i = 0; i < 3; i++)
	{
		Scores scores = comparison_score(models[i], &table->source, &deleted.source);

		assert_between(scores.delete_error, 0, 0.15);
		assert_between(scores.js_divergence, 0, 0.01);
		assert_between(scores.retain_error, 0.001, 0.5);
		assert_true(scores.delete_log_likelihood < old.delete_log_likelihood - 3);
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		host_test(likelihoods_are_a_distribution),
		host_test(an_erased_value_is_as_likely_as_the_network_believes),
		host_test(rows_taken_at_random_shift_nothing),
		host_test(new_counts_and_new_relations_are_shifts),
		host_test(divergence_runs_from_zero_to_log_two),
		host_test(bars_cover_every_code_once),
		host_test(only_stale_scores_as_remembering),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
