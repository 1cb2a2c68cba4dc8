/* The mixture density network: its gradients, closed forms, frequency table and updates. */
#include <math.h>

#include "checks.h"
#include "core/numeric.h"
#include "core/survey.h"
#include "models/mdn/density.h"
#include "models/mdn/mdn.h"
#include "models/mdn/polish.h"
#include "support.h"

#define ROWS 6000

static const double fee = FEE;

static Options
measuring(Host *host, const double *measure)
{
	static const double components = 16;

	return options_with(host, options_with(host, quick_options(host), "components", 1, &components),
						"measure", 1, measure);
}

static Model *
train(Table *table, Options options)
{
	return reload(update_train(table->host, &mdn_kind, &options, &table->source));
}

static Model *
update(Model *model, Table *table, const char *method, Options options, Outcome expected)
{
	assert_int_equal(update_apply(model, method_find(&mdn_kind, method), &options, &table->source),
					 expected);
	table_clear_changes(table);
	return expected == OUTCOME_UPDATED ? reload(model) : NULL;
}

static void
assert_count(const Model *model, Table *table, Where where, double error)
{
	double truth = (double) table_count(table, where_matches, &where);

	assert_near(where_estimate(model, &where), truth, error * (truth + 100) + 0.01);
}

static void
check_gradient(Host *host, const double *widths, int nwidths, Objective objective)
{
	Options options = options_with(host, (Options){0}, "hidden", nwidths, widths);
	Rows rows;
	Encoding *encoding = survey_table(host, &members_create(host, 12)->source, 12, 1, &rows);

	options = options_with(host, options, "components", 1, &(double){5});

	Density density = density_create(host, encoding, &options, FEE);

	/* Two rows share a combination, and one has no measure. */
	for (int i = 0; i < FEE; i++)
		rows_at(&rows, 1)[i] = rows_at(&rows, 0)[i];
	rows_at(&rows, 2)[FEE] = NULL_CODE;
	assert_gradient(density_network(host, &density, encoding), &rows, objective, 0.3);
}

static void
gradient_of_the_loss(void **state)
{
	check_gradient(*state, (double[]){12}, 1, (Objective){.loss = 1});
	check_gradient(*state, (double[]){9, 7, 8}, 3, (Objective){.loss = 1});
}

static void
gradient_of_the_distance_from_a_teacher(void **state)
{
	check_gradient(*state, (double[]){9, 9}, 2, (Objective){.distance = -5});
	check_gradient(*state, (double[]){9, 9}, 2, (Objective){.loss = 0.7F, .distance = 3});
}

/* Far into the tails too, where a difference of distribution functions would be 0. */
static void
masses_are_integrals_of_the_density(void **state)
{
	enum
	{
		SLOTS = 41,
		STEPS = 200
	};
	float masses[SLOTS];
	Mixture mixture;
	Slopes slopes = {0};
	double total = 0;

	mixture_decode(&mixture, (float[]){0, 1, 0.2F, -0.3F, -2.5F, -3}, 2, SLOTS - 1);
	mixture_masses(&mixture, SLOTS, masses);
	for (int slot = 1; slot < SLOTS; slot++)
	{
		double integral = 0;

		for (int i = 0; i < STEPS; i++)
			integral += exp(-mixture_loss(&mixture, slot + (i + 0.5F) / STEPS, 1, &slopes));
		integral *= mixture.slot_width / STEPS;
		assert_near(masses[slot], integral, 0.002 * integral + 1e-9);
		total += masses[slot];
	}
	assert_between(masses[SLOTS - 4], 0, 1e-8);
	assert_near(total, 1, 1e-5);
}

static void
answers_follow_the_categories(void **state)
{
	Table *table = members_create(*state, ROWS);
	Model *model = train(table, measuring(*state, &fee));

	assert_count(model, table, (Where){2, {{PLAN, 2, 2}, {FEE, 800, 1199}}}, 0.03);
	assert_count(model, table, (Where){2, {{AGE, 20, 30}, {FEE, 600, 1199}}}, 0.03);
	assert_count(model, table, (Where){2, {{REGION, 0, 1}, {AGE, 55, 69}}}, 0);
	assert_groups(model, table, FEE);
	assert_groups(model, table, AGE);
}

static void
generate_skewed(Random *random, Value *row)
{
	int64_t group = random_below(random, 3);

	row[0] = integer_value(group);
	row[1] = integer_value(random_unit(random) < 0.9
							   ? 0
							   : (int64_t) exp(2 + (double) group + 9 * random_unit(random)));
}

static void
a_spike_and_a_long_tail_both_fit(void **state)
{
	Table *table = table_create(*state, (ColumnSpec[]){{SCALE_NONE}, {SCALE_INTEGER}}, 2);

	table_generate(table, ROWS, 1, generate_skewed);

	Model *model = train(table, options_with(*state, (Options){0}, "measure", 1, &(double){1}));

	assert_count(model, table, (Where){2, {{0, 0, 0}, {1, 1, 100}}}, 0.05);
	assert_count(model, table, (Where){2, {{0, 2, 2}, {1, 1, 50}}}, 0.05);
	assert_count(model, table, (Where){2, {{0, 2, 2}, {1, 60000, INT32_MAX}}}, 0.05);
}

static void
frequencies_stay_exact_past_the_sample(void **state)
{
	Host *host = *state;
	Table *table = members_create(host, 100000);
	Options options = options_with(host, measuring(host, &fee), "epochs", 1, &(double){0.2});

	host->memory = 1 << 20;
	options = options_with(host, options, "hidden", 1, &(double){4});

	Model *model = train(table, options);

	table_delete(table, where_matches, &(Where){2, {{PLAN, 1, 1}, {FEE, 500, 700}}});
	table_insert(table,
				 (Value[]){integer_value(9), integer_value(1), integer_value(40), null_value()});
	model = update(model, table, "stale", options, OUTCOME_UPDATED);
	assert_count(model, table, (Where){2, {{REGION, 2, 9}, {AGE, 40, 41}}}, 0);
	assert_count(model, table, (Where){2, {{REGION, 9, 9}, {PLAN, 1, 1}}}, 0);
	assert_count(model, table, (Where){2, {{REGION, 9, 9}, {FEE, 0, 1199}}}, 0);
}

static void
generate_pupil(Random *random, Value *row)
{
	int64_t school = random_below(random, 4);

	row[0] = integer_value(school);
	row[1] = integer_value(5 * school + random_below(random, 20));
}

static Table *
pupils_create(Host *host)
{
	Table *table = table_create(host, (ColumnSpec[]){{SCALE_NONE}, {SCALE_INTEGER}}, 2);

	table_generate(table, ROWS, 1, generate_pupil);
	table_clear_changes(table);
	return table;
}

static void
methods_forget_behind_the_mask(void **state)
{
	const char *names[] = {"stale", "finetune", "scrub", "neggrad_plus"};
	Options options = options_with(*state, (Options){0}, "measure", 1, &(double){1});
	Model *trained = train(pupils_create(*state), options);
	Where gone = {1, {{1, 12, 16}}};
	Box *box = where_box(trained, &gone);
	double before = mdn_kind.belief(*state, trained, box);

	assert_near(before, 0.2, 0.03);
	for (int i = 0; i < 4; i++)
	{
		Table *table = pupils_create(*state);

		table_delete(table, where_matches, &gone);

		Model *model = update(reload(trained), table, names[i], options, OUTCOME_UPDATED);

		assert_near(mdn_kind.belief(*state, model, box) / before, i == 0 ? 1 : 0, 0.1);
		assert_count(model, table, (Where){2, {{0, 1, 1}, {1, 10, 18}}}, 0.05);
	}
}

static void
a_vanished_category_leaves_no_weights(void **state)
{
	Table *table = members_create(*state, 1000);
	Options options = measuring(*state, &fee);
	Model *model = train(table, options);
	Code code = where_box(model, &(Where){1, {{REGION, 3, 3}}})->filters->ranges->first;

	table_delete(table, where_matches, &(Where){1, {{REGION, 3, 3}}});
	model = update(model, table, "finetune", options, OUTCOME_UPDATED);

	const Mdn *mdn = model->state;
	const Embedding *input = &mdn->density.inputs[REGION];

	for (int i = 0; i < input->width; i++)
		assert_true(mdn->density.parameters[embedding_row(input, (int) code) + i] == 0);
	for (int64_t i = 0; i < mdn->frequencies.combinations.count; i++)
		assert_int_not_equal(rows_at(&mdn->frequencies.combinations, i)[REGION], code);
}

static void
returning_values_regain_their_slots(void **state)
{
	Options options = measuring(*state, &(double){1});
	Table *table = pupils_create(*state);
	Model *model = train(table, options);
	Where gone = {1, {{1, 12, 16}}};

	table_delete(table, where_matches, &gone);
	model = update(model, table, "stale", options, OUTCOME_UPDATED);
	for (int i = 0; i < 500; i++)
		table_insert(table, (Value[]){integer_value(1), integer_value(16 - i % 5)});
	model = update(model, table, "finetune", options, OUTCOME_UPDATED);

	const Column *column = &model->encoding->columns[1];

	assert_int_equal(column->ncodes, column->ordered + 5);
	for (Code code = column->ordered; code < column->ncodes; code++)
		assert_int_equal(((Mdn *) model->state)->density.slots.of_code[code],
						 column->entries[code].value.word + 1);
	assert_count(model, table, (Where){2, {{0, 1, 1}, {1, 12, 16}}}, 0.2);

	/* These would all fall in one slot. */
	for (int i = 0; i < 500; i++)
		table_insert(table, (Value[]){integer_value(1), integer_value(100 + i)});
	update(model, table, "finetune", options, OUTCOME_OUTGROWN);
}

static void
a_growing_measure_gets_new_slots(void **state)
{
	Options options = measuring(*state, &(double){1});
	Table *table = pupils_create(*state);
	Model *model = train(table, options);

	for (int i = 0; i < 1000; i++)
		table_insert(table, (Value[]){integer_value(i % 10 < 5), integer_value(35 + i % 10)});
	model = update(model, table, "finetune", options, OUTCOME_UPDATED);
	assert_int_equal(((Mdn *) model->state)->density.slots.count, 1 + 45);
	assert_count(model, table, (Where){2, {{0, 1, 1}, {1, 35, 39}}}, 0.03);
	assert_count(model, table, (Where){2, {{0, 0, 0}, {1, 35, 39}}}, 0.1);
}

static void
a_vanished_outlier_leaves_no_slot(void **state)
{
	Options options = measuring(*state, &(double){1});
	Table *table = pupils_create(*state);
	Model *model = train(table, options);
	int planned = ((Mdn *) model->state)->density.slots.count;

	table_insert(table, (Value[]){integer_value(1), integer_value(50)});
	table_insert(table, (Value[]){integer_value(1), integer_value(60)});
	model = update(model, table, "finetune", options, OUTCOME_UPDATED);
	table_delete(table, where_matches, &(Where){1, {{1, 50, 50}}});
	model = update(model, table, "finetune", options, OUTCOME_UPDATED);

	const Slots *slots = &((Mdn *) model->state)->density.slots;

	assert_int_equal(slots->of_code[slots->ncodes - 2], planned - 1);
	assert_int_equal(slots->of_code[slots->ncodes - 1], 1 + 60);
	table_delete(table, where_matches, &(Where){1, {{1, 60, 60}}});
	model = update(model, table, "finetune", options, OUTCOME_UPDATED);
	assert_int_equal(((Mdn *) model->state)->density.slots.count, planned);
}

/* Too few rows for a short run of batches to learn. */
static void
a_small_category_is_learnt_row_for_row(void **state)
{
	const char *names[] = {"finetune", "scrub", "neggrad_plus"};
	Options options = measuring(*state, &(double){1});
	Model *trained = train(pupils_create(*state), options);

	for (size_t i = 0; i < COUNT_OF(names); i++)
	{
		Table *table = pupils_create(*state);

		table_delete(table, where_matches, &(Where){2, {{0, 0, 0}, {1, 3, 3}}});
		for (int age = 2; age < 35; age += 4)
			table_insert(table, (Value[]){integer_value(9), integer_value(age)});

		Model *model = update(reload(trained), table, names[i], options, OUTCOME_UPDATED);

		for (int age = 2; age < 35; age += 4)
			assert_near(where_estimate(model, &(Where){2, {{0, 9, 9}, {1, age, age}}}), 1, 0.3);
	}
}

/* There are more combinations than a scorer remembers. */
static void
a_lasting_scorer_agrees_with_new_ones(void **state)
{
	Host *host = *state;
	Model *model = train(members_create(host, 1000), measuring(host, &fee));
	Scorer *scorer = mdn_kind.scorer(host, model);
	Rows row = {HOST_ARRAY(host, Code, MEMBER_COLUMNS), 1, MEMBER_COLUMNS};
	Random random = {1};

	for (int round = 0; round < 3000; round++)
	{
		double logs[2];

		for (int i = 0; i < MEMBER_COLUMNS; i++)
			row.codes[i] = (Code) random_below(&random, model->encoding->columns[i].ncodes +
															(i == FEE ? 0 : 9));
		scorer->score(scorer, host, model->encoding, &row, &logs[0]);
		if (round % 50 != 0)
			continue;
		model_log_likelihood(host, model, model->encoding, &row, &logs[1]);
		assert_near(logs[0], logs[1], 1e-9);
	}
}

static void
likelihoods_add_up_to_one(void **state)
{
	Host *host = *state;
	Model *model = train(members_create(host, 1000), measuring(host, &fee));
	Code ncodes = model->encoding->columns[FEE].ncodes;
	Rows rows = rows_allocate(host, ncodes, MEMBER_COLUMNS);
	double *logs = HOST_ARRAY(host, double, ncodes);
	double total = 0;

	for (; rows.count < ncodes; rows.count++)
		for (int i = 0; i < MEMBER_COLUMNS; i++)
			rows_at(&rows, rows.count)[i] = i == FEE ? (Code) rows.count : 1;
	model_log_likelihood(host, model, model->encoding, &rows, logs);
	for (Code code = NULL_CODE + 1; code < ncodes; code++)
		total += exp(logs[code]);
	assert_near(total, 1, 1e-4);
	assert_near(exp(logs[NULL_CODE]), 0.05, 0.02);
	assert_true(logs[20] > logs[ncodes - 20] + 1);
}

static void
damaged_blobs_are_refused_or_harmless(void **state)
{
	Host *host = *state;
	Options options = options_with(host, measuring(host, &fee), "hidden", 2, (double[]){3, 3});

	assert_survives_damage(train(members_create(host, 30),
								 options_with(host, options, "components", 1, &(double){2})));
}

static void
degenerate_tables_are_ordinary(void **state)
{
	Options options = measuring(*state, &(double){0});
	const int64_t sizes[] = {0, 1, 20};

	for (int shape = 0; shape < 2 * 2 * 3; shape++)
	{
		int ncolumns = 1 + shape % 2;
		Value value = shape / 2 % 2 ? null_value() : integer_value(7);
		Table *table =
			table_create(*state, (ColumnSpec[]){{SCALE_INTEGER}, {SCALE_NONE}}, ncolumns);

		for (int64_t i = 0; i < sizes[shape / 4]; i++)
			table_insert(table, (Value[]){value, value});
		assert_count(train(table, options), table, (Where){ncolumns, {{0, 7, 7}, {1, 7, 7}}}, 0);
	}
}

static void
polishing_stays_within_the_memory(void **state)
{
	Host *host = *state;
	HostRecord *record = test_host_record(host);
	Table *table = members_create(host, 0);
	Options options = measuring(host, &fee);
	Rows rows;

	for (int i = 0; i < 10000; i++)
		table_insert(table, (Value[]){integer_value(i % 100), integer_value(i / 100),
									  integer_value(i % 251), integer_value(i % 251)});

	Encoding *encoding = survey_table(host, &table->source, 10000, 1, &rows);
	Density density = density_create(host, encoding, &options, FEE);
	size_t held = record->peak_bytes = record->bytes;

	host->memory = 4 << 20;
	density_polish(host, &density, &rows, 0);
	assert_true(record->peak_bytes - held < host->memory);
}

static void
too_many_combinations_are_refused(void **state)
{
	Host *host = *state;
	Table *table = members_create(host, 0);

	for (int i = 0; i <= MAX_CATEGORY_COMBINATIONS; i++)
		table_insert(table, (Value[]){integer_value(i % 300), integer_value(i / 300),
									  integer_value(1), integer_value(1)});
	assert_fails(host, FAILURE_LIMIT, train(table, measuring(host, &fee)));
	assert_fails(host, FAILURE_OPTION, train(table, (Options){0}));
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		host_test(gradient_of_the_loss),
		host_test(gradient_of_the_distance_from_a_teacher),
		host_test(masses_are_integrals_of_the_density),
		host_test(answers_follow_the_categories),
		host_test(a_spike_and_a_long_tail_both_fit),
		host_test(frequencies_stay_exact_past_the_sample),
		host_test(methods_forget_behind_the_mask),
		host_test(a_vanished_category_leaves_no_weights),
		host_test(returning_values_regain_their_slots),
		host_test(a_growing_measure_gets_new_slots),
		host_test(a_vanished_outlier_leaves_no_slot),
		host_test(a_small_category_is_learnt_row_for_row),
		host_test(likelihoods_add_up_to_one),
		host_test(a_lasting_scorer_agrees_with_new_ones),
		host_test(damaged_blobs_are_refused_or_harmless),
		host_test(degenerate_tables_are_ordinary),
		host_test(polishing_stays_within_the_memory),
		host_test(too_many_combinations_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
