/* The classifier: its gradients, inputs, length of training, updates, and the attacks on it. */
#include <math.h>

#include "checks.h"
#include "core/survey.h"
#include "metrics/membership.h"
#include "models/classifier/classifier.h"
#include "models/classifier/resnet.h"
#include "support.h"

#define ROWS 2000

static const double plan = PLAN;

static Options
predicting(Host *host, const double *target)
{
	static const double width = 16;
	static const double epochs = 8;
	Options options = options_with(host, (Options){0}, "hidden", 1, &width);

	return options_with(host, options_with(host, options, "epochs", 1, &epochs), "target", 1,
						target);
}

static Model *
train(Table *table, Options options)
{
	return reload(update_train(table->host, &classifier_kind, &options, &table->source));
}

static Outcome
update(Model **model, Table *table, const char *method, Options options)
{
	Outcome outcome =
		update_apply(*model, method_find(&classifier_kind, method), &options, &table->source);

	table_clear_changes(table);
	if (outcome_has_model(outcome))
		*model = reload(*model);
	return outcome;
}

/* The probability of the row's own class. */
static double
chance(const Model *model, const Value *row)
{
	int target = model->kind->target(model);
	Column *classes = &model->encoding->columns[target];
	float probabilities[MAX_CLASSES + 1];
	double sum = 0;

	model->kind->predict(model, row, probabilities);
	for (Code code = 0; code < classes->ncodes; code++)
		sum += probabilities[code];
	assert_near(sum, 1, 1e-5);
	assert_true(column_has_code(classes, &row[target]));
	return probabilities[column_encode(classes, &row[target])];
}

static double
share_right(const Model *model, const Table *table)
{
	double right = 0;

	for (int64_t i = 0; i < table->live.count; i++)
		right += chance(model, table_row(table, i)) > 0.5;
	return right / (double) table->live.count;
}

static void
check_gradient(Host *host, Objective objective)
{
	Options options = options_with(host, predicting(host, &plan), "hidden", 2, (double[]){7, 5});
	Rows rows;

	/* So many ages and fees that most lie between two knots. */
	Encoding *encoding = survey_table(host, &members_create(host, 300)->source, 12, 1, &rows);
	Resnet resnet = resnet_create(host, encoding, &options);

	rows_at(&rows, 1)[FEE] = rows_at(&rows, 2)[REGION] = rows_at(&rows, 3)[PLAN] = NULL_CODE;
	assert_gradient(resnet_network(host, &resnet, encoding), &rows, objective, 0.3);
}

static void
gradients_are_right(void **state)
{
	check_gradient(*state, (Objective){.loss = 1});
	check_gradient(*state, (Objective){.distance = 1});
	check_gradient(*state, (Objective){.loss = 1, .distance = -0.5F});
}

static void
an_ascent_spares_misclassified_rows(void **state)
{
	Host *host = *state;
	Table *table = members_create(host, ROWS);
	Model *model = train(table, predicting(host, &plan));
	Network *network = model->kind->network(host, model);
	Code row[MEMBER_COLUMNS];
	int pushed = 0;

	encoding_encode_row(model->encoding, table_row(table, 0), row);
	for (row[PLAN] = 1; row[PLAN] <= 3; row[PLAN]++)
	{
		float *gradient = HOST_ARRAY(host, float, network->nparameters);

		network->pass(network, row, 1, &(Objective){.loss = -1}, &(Random){0}, gradient);
		pushed += gradient[0] != 0;
	}
	assert_int_equal(pushed, 1);
}

/* The class says whether two even numbers have the same sign: neither tells anything alone. */
static void
generate_signs(Random *random, Value *row)
{
	row[0] = real_value(2 * (double) random_below(random, 500) - 500);
	row[1] = real_value(2 * (double) random_below(random, 500) - 500);
	row[2] = integer_value((row[0].number < 0) == (row[1].number < 0));
}

static void
generate_noisy_signs(Random *random, Value *row)
{
	generate_signs(random, row);
	if (random_unit(random) < 0.6)
		row[2] = integer_value(random_below(random, 2));
}

static Table *
signs_create(Host *host, int64_t rows, uint64_t seed, RowGenerator generate)
{
	static const ColumnSpec specs[] = {{SCALE_REAL}, {SCALE_REAL}, {SCALE_NONE}};
	Table *table = table_create(host, specs, 3);

	table_generate(table, rows, seed, generate);
	table_clear_changes(table);
	return table;
}

static const double sign_class = 2;

static void
unseen_numbers_go_with_their_neighbours(void **state)
{
	Model *model =
		train(signs_create(*state, ROWS, 1, generate_signs), predicting(*state, &sign_class));
	const double positives[] = {101.5, 1e300, INFINITY, NAN};

	for (size_t i = 0; i < sizeof(positives) / sizeof(double); i++)
	{
		Value x = real_value(positives[i]);

		assert_between(chance(model, (Value[]){x, real_value(77), integer_value(1)}), 0.9, 1);
		assert_between(chance(model, (Value[]){x, real_value(-INFINITY), integer_value(0)}), 0.9,
					   1);
	}
}

static void
a_noisy_table_is_not_learnt_by_heart(void **state)
{
	Options options = options_with(*state, (Options){0}, "target", 1, &sign_class);
	Table *table = signs_create(*state, ROWS, 1, generate_noisy_signs);
	Model *model = train(table, options_with(*state, options, "hidden", 1, &(double){32}));

	assert_between(((Resnet *) model->state)->epochs, 1, 40);
	assert_between(share_right(model, signs_create(*state, ROWS, 2, generate_signs)), 0.9, 1);
}

static void
every_method_keeps_the_rest_and_drops_a_class(void **state)
{
	static const OptionSpec method_spec = {"method", OPTION_TEXT};
	const char *names[] = {"finetune", "neggrad_plus", "scrub", "sisa"};
	Host *host = *state;

	for (size_t i = 0; i < sizeof(names) / sizeof(names[0]); i++)
	{
		Table *table = members_create(host, ROWS);
		Options options = options_with(host, predicting(host, &plan), "method", 0, NULL);
		Value row[] = {integer_value(5), null_value(), integer_value(68), null_value()};
		float probabilities[4];

		*(Option *) options.items = (Option){&method_spec, .text = names[i]};

		Model *model = train(table, options);

		model->kind->predict(model, row, probabilities);
		assert_between(probabilities[3], 0.7, 1);
		table_delete(table, where_matches, &(Where){1, {{PLAN, 2, 2}}});
		assert_int_equal(update(&model, table, names[i], options), OUTCOME_UPDATED);
		model->kind->predict(model, row, probabilities);
		assert_between(probabilities[3], 0, 0.1);
		assert_between(share_right(model, table), 0.9, 1);
	}
}

static void
insert_members(Table *table, int count, int64_t region, int64_t new_plan, int64_t age)
{
	for (int i = 0; i < count; i++)
		table_insert(table, (Value[]){integer_value(region), integer_value(new_plan),
									  integer_value(age), null_value()});
}

static void
new_classes_and_categories_are_learnt(void **state)
{
	Table *table = members_create(*state, ROWS);
	Options options = predicting(*state, &plan);
	Model *model = train(table, options);
	double before = chance(model, table_row(table, 0));

	insert_members(table, 1, 8, 0, 30);
	assert_int_equal(update(&model, table, "stale", options), OUTCOME_UPDATED);
	assert_near(chance(model, table_row(table, 0)), before, 1e-6);

	insert_members(table, 200, 9, 7, 30);
	assert_int_equal(update(&model, table, "finetune", options), OUTCOME_UPDATED);
	assert_between(chance(model, table_row(table, ROWS + 1)), 0.9, 1);
	assert_between(share_right(model, table), 0.9, 1);

	/* The line of ages ends before these. */
	insert_members(table, ROWS / 2, 0, 0, 100);
	assert_int_equal(update(&model, table, "finetune", options), OUTCOME_OUTGROWN);
}

static void
limits_are_refused(void **state)
{
	Host *host = *state;
	Table *table = members_create(host, 5 * ROWS);

	assert_fails(host, FAILURE_LIMIT, train(table, predicting(host, &(double){FEE})));
	assert_fails(host, FAILURE_OPTION, train(table, (Options){0}));
	host->memory = 1 << 20;
	assert_fails(
		host, FAILURE_LIMIT,
		train(table, options_with(host, predicting(host, &plan), "hidden", 1, &(double){512})));
}

static void
predict_all(Model *copy, void *table)
{
	share_right(copy, table);
}

static void
survives_damage(void **state)
{
	Host *host = *state;
	Table *table = members_create(host, 20);
	Model *model =
		train(table, options_with(host, predicting(host, &plan), "hidden", 1, &(double){3}));

	assert_true(try_damaged_copies(model, predict_all, table) > 5);
}

static Signals
uniform_signals(Host *host, int64_t count, double low, Random *random)
{
	Signals signals = {count, HOST_ARRAY(host, double, count)};

	for (int64_t i = 0; i < count; i++)
		signals.items[i] = low + random_unit(random);
	return signals;
}

static void
attacks_weigh_both_sides_alike(void **state)
{
	Random random = {1};
	Signals members = uniform_signals(*state, 5000, 0, &random);
	Signals alike = uniform_signals(*state, 1000, 0, &random);
	Signals shifted = uniform_signals(*state, 1000, 0.5, &random);
	Signals apart = uniform_signals(*state, 50, 2, &random);
	Signals equal = {10, (double[10]){0}};

	assert_near(membership_accuracy(members, alike), 0.5, 0.03);
	assert_near(membership_accuracy(members, shifted), 0.75, 0.03);
	assert_near(membership_accuracy(shifted, members), 0.75, 0.03);
	assert_near(membership_accuracy(members, apart), 1, 1e-9);
	assert_near(membership_accuracy(equal, equal), 0.5, 1e-9);
	assert_true(isnan(membership_accuracy(members, (Signals){4, alike.items})));
	assert_near(membership_share(members, shifted, alike), 0.75, 0.04);
	assert_near(membership_share(members, shifted, shifted), 0.25, 0.04);
	assert_near(membership_share(members, alike, members), 0.5, 0.04);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		host_test(gradients_are_right),
		host_test(an_ascent_spares_misclassified_rows),
		host_test(unseen_numbers_go_with_their_neighbours),
		host_test(a_noisy_table_is_not_learnt_by_heart),
		host_test(every_method_keeps_the_rest_and_drops_a_class),
		host_test(new_classes_and_categories_are_learnt),
		host_test(limits_are_refused),
		host_test(survives_damage),
		host_test(attacks_weigh_both_sides_alike),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
