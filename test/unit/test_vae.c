/* Training a variational autoencoder, drawing rows from it, updating it and storing it. */
#include <math.h>
#include <string.h>

#include "checks.h"
#include "core/numeric.h"
#include "metrics/likelihood.h"
#include "models/vae/autoencoder.h"
#include "models/vae/vae.h"
#include "update/stored.h"
#include "support.h"

#define ROWS 4000
#define BATCHES 16

static Options
small_options(Host *host)
{
	static const double components = 8;
	static const double epochs = 20;

	return options_with(host, options_with(host, quick_options(host), "components", 1, &components),
						"epochs", 1, &epochs);
}

static Model *
train(Table *table, Options options)
{
	return reload(update_train(table->host, &vae_kind, &options, &table->source));
}

static Model *
update(const Model *before, Table *table, const char *method)
{
	Options options = small_options(table->host);
	Model *model = reload(before);

	assert_int_equal(update_apply(model, method_find(&vae_kind, method), &options, &table->source),
					 OUTCOME_UPDATED);
	return reload(model);
}

static Draws
draw(const Model *model, const Box *box, int batches)
{
	Host *host = model->host;
	int ncolumns = model->encoding->ncolumns;
	Sampler *sampler = model->kind->sample(host, model, box);
	Draws all = {rows_allocate(host, (int64_t) batches * MOST_DRAWS, ncolumns),
				 HOST_ARRAY(host, double, (size_t) batches *MOST_DRAWS)};
	Random random = {1};

	/* Batches that are no whole number of passes. */
	for (int i = 0; i < batches; i++, all.rows.count += MOST_DRAWS - 3)
		sampler->draw(sampler, &random,
					  &(Draws){{rows_at(&all.rows, all.rows.count), MOST_DRAWS - 3, ncolumns},
							   all.weights + all.rows.count});
	return all;
}

/* The share of the model's rows that were drawn and match. */
static double
drawn_share(const Model *model, const Draws *draws, Where where)
{
	double weight = 0;

	for (int64_t i = 0; i < draws->rows.count; i++)
	{
		Value row[MEMBER_COLUMNS];

		for (int j = 0; j < draws->rows.ncolumns && draws->weights[i] > 0; j++)
		{
			const Column *column = &model->encoding->columns[j];
			Code code = rows_at(&draws->rows, i)[j];

			assert_true(column->counts[code] > 0);
			row[j] = code == NULL_CODE ? null_value() : column->entries[code].value;
		}
		if (draws->weights[i] > 0 && where_matches(&where, row))
			weight += draws->weights[i];
	}
	return weight / (double) draws->rows.count;
}

static double
true_share(const Table *table, Where where)
{
	return (double) table_count(table, where_matches, &where) / (double) table->live.count;
}

static double
belief(const Model *model, Where where)
{
	return model->kind->belief(model->host, model, where_box(model, &where));
}

static Rows
first_rows(const Model *model, const Table *table, int count)
{
	Rows rows = rows_allocate(model->host, count, MEMBER_COLUMNS);

	for (; rows.count < count; rows.count++)
		encoding_encode_row(model->encoding, table_row(table, rows.count),
							rows_at(&rows, rows.count));
	return rows;
}

static void
gradients_match_finite_differences(void **state)
{
	Host *host = *state;
	Options options = options_with(host, small_options(host), "hidden", 2, (double[]){7, 6});

	options = options_with(host, options, "modes", 1, &(double){3});
	options = options_with(host, options, "latent", 1, &(double){3});

	Table *table = members_create(host, 100);
	Model *model = train(table, options);
	Rows rows = first_rows(model, table, 9);

	assert_gradient(model->kind->network(host, model), &rows, (Objective){.loss = 1}, 0.4);
	assert_gradient(model->kind->network(host, model), &rows, (Objective){0.3F, 0.7F}, 0.4);
}

/* Independence would be out by a factor of two or more on each pair. */
static void
rows_keep_shares_and_relations(void **state)
{
	static const Where wheres[] = {
		{2, {{REGION, 0, 1}, {PLAN, 0, 0}}},
		{2, {{REGION, 0, 1}, {AGE, 55, 69}}},
		{2, {{PLAN, 2, 2}, {FEE, 800, 1199}}},
		{2, {{AGE, 20, 30}, {FEE, 600, 1199}}},
		{1, {{FEE, 0, 1199}}},
		{1, {{AGE, 36, 37}}},
	};
	Table *table = members_create(*state, ROWS);
	Model *model = train(table, small_options(*state));
	Draws all = draw(model, &(Box){0}, BATCHES);

	for (size_t i = 0; i < COUNT_OF(wheres); i++)
	{
		double truth = true_share(table, wheres[i]);
		Draws inside = draw(model, where_box(model, &wheres[i]), BATCHES / 2);

		assert_near(drawn_share(model, &all, wheres[i]), truth, 0.03);
		assert_near(drawn_share(model, &inside, wheres[i]), truth, 0.04);
		assert_true(drawn_share(model, &inside, wheres[i]) ==
					drawn_share(model, &inside, (Where){0}));
		assert_near(belief(model, wheres[i]), truth, 0.04);
	}

	/* In a rare box no draw is wasted, and the other columns still suit it. */
	Where rare = {1, {{FEE, 1170, 1199}}};
	Draws inside = draw(model, where_box(model, &rare), 2);
	double share = drawn_share(model, &inside, rare);

	assert_between(share / true_share(table, rare), 0.5, 2);
	assert_near(inside.weights[0], share, 1e-9);
	assert_true(drawn_share(model, &inside, (Where){1, {{AGE, 55, 69}}}) > 0.8 * share);

	/* A row that breaks the relations is far less likely than a real one. */
	Rows rows = first_rows(model, table, 200);
	double real = likelihood_measure(model, model->encoding, &rows, 200).mean;

	for (int64_t i = 1; i < rows.count; i++)
		rows_at(&rows, i - 1)[AGE] = rows_at(&rows, i)[AGE];
	assert_between(real, -13, -9);
	assert_true(likelihood_measure(model, model->encoding, &rows, 200).mean < real - 3);
}

static void
methods_forget_and_learn(void **state)
{
	Table *table = members_create(*state, ROWS);
	Model *model = train(table, small_options(*state));
	Where gone = {2, {{REGION, 0, 0}, {PLAN, 0, 0}}};
	Where kept = {2, {{REGION, 1, 1}, {PLAN, 0, 0}}};
	double before = belief(model, gone);

	table_delete(table, where_matches, &gone);
	assert_true(belief(update(model, table, "stale"), gone) == before);
	assert_true(belief(update(model, table, "neggrad"), gone) < before / 2);
	assert_null(method_find(&vae_kind, "scrub"));
	for (int i = 0; i < 2; i++)
	{
		Model *tuned = update(model, table, i == 0 ? "finetune" : "neggrad_plus");

		assert_true(belief(tuned, gone) < before / 10);
		assert_near(belief(tuned, kept), true_share(table, kept), 0.03);
		if (i == 1)
			model = tuned;
	}

	/* A new category, and the first NULLs of a column, are learnt by distillation. */
	table_clear_changes(table);
	for (int i = 0; i < ROWS / 10; i++)
		table_insert(table, (Value[]){integer_value(9), null_value(), integer_value(20 + i % 5),
									  integer_value(1000 + i % 100)});
	model = update(model, table, "finetune");

	Draws all = draw(model, &(Box){0}, BATCHES);
	Where region = {1, {{REGION, 9, 9}}};
	Where fresh = {2, {{REGION, 9, 9}, {FEE, 950, 1150}}};

	assert_near(belief(model, region), true_share(table, region), 0.025);
	assert_near(drawn_share(model, &all, fresh), true_share(table, fresh), 0.03);
	assert_between(drawn_share(model, &all, (Where){2, {{REGION, 9, 9}, {PLAN, 0, 2}}}), 0, 0.02);
	assert_near(drawn_share(model, &all, kept), true_share(table, kept), 0.03);
}

static void
generate_clusters(Random *random, Value *row)
{
	int64_t cluster = random_below(random, 3);

	row[0] = integer_value(cluster);
	row[1] = integer_value(cluster == 0 ? 0 : cluster * 100000 + random_below(random, 100));
}

static void
modes_part_clusters_and_lose_deleted_ones(void **state)
{
	Host *host = *state;
	Table *table = table_create(host, (ColumnSpec[]){{SCALE_NONE}, {SCALE_INTEGER}}, 2);

	table_generate(table, 1000, 1, generate_clusters);
	table_clear_changes(table);

	Model *model = train(table, options_with(host, small_options(host), "modes", 1, &(double){3}));
	const Field *field = &((Autoencoder *) model->state)->fields[1];
	const Column *column = &model->encoding->columns[1];

	for (Code code = 1; code < column->ncodes; code++)
		assert_int_equal(field->cells[field_cell_of(field, code)].label,
						 1 + column->entries[code].value.word / 100000);

	/* Only differences of logits count, so a cleared class must lose even if all are very low. */
	Autoencoder *shifted = model->state;
	const Dense *output = &shifted->decoder.layers[shifted->nwidths];

	for (int label = 0; label < field->classes.count; label++)
		shifted->parameters[dense_row(output, output->inputs) + field->first_unit + label] -= 50;
	table_delete(table, where_matches, &(Where){1, {{0, 2, 2}}});

	const Autoencoder *vae = update(model, table, "finetune")->state;

	field = &vae->fields[1];
	assert_true(class_rows(field, 3) == 0 && class_rows(field, 2) > 0);
	assert_between(field->beliefs[NULL_SLOT] + field->beliefs[field_cells(field) - 1], 0, 1e-4);
	for (int i = 0; i < vae->input.width; i++)
		assert_true(vae->parameters[embedding_row(&vae->input, field->first_unit + 3) + i] == 0);
}

static void
the_seed_decides_the_model(void **state)
{
	Host *host = *state;
	Table *table = members_create(host, 200);
	Options options = small_options(host);
	Writer first = model_save(host, train(table, options));
	Writer again = model_save(host, train(table, options));
	Writer other =
		model_save(host, train(table, options_with(host, options, "seed", 1, &(double){5})));

	assert_int_equal(first.size, again.size);
	assert_memory_equal(first.bytes, again.bytes, first.size);
	assert_memory_not_equal(first.bytes, other.bytes, first.size);
}

static void
assert_is_harmless(Model *model, void *row)
{
	Box *box = where_box(model, &(Where){1, {{AGE, 20, 60}}});
	Draws draws = draw(model, box, 1);
	double likelihood;

	for (int64_t i = 0; i < draws.rows.count; i++)
	{
		assert_between(draws.weights[i], 0, 1);
		for (int j = 0; j < MEMBER_COLUMNS; j++)
			assert_true(rows_at(&draws.rows, i)[j] < model->encoding->columns[j].ncodes);
	}
	model_log_likelihood(model->host, model, model->encoding, row, &likelihood);
	assert_between(likelihood, -1000, 0);
	assert_between(model->kind->belief(model->host, model, box), 0, 1);
}

static void
damaged_blobs_are_refused_or_harmless(void **state)
{
	Host *host = *state;
	Options options = options_with(host, small_options(host), "hidden", 1, &(double){2});

	options = options_with(host, options, "modes", 1, &(double){2});
	options = options_with(host, options, "latent", 1, &(double){1});
	options = options_with(host, options, "components", 1, &(double){2});

	Table *table = members_create(host, 6);
	Model *model = train(table, options);
	Rows row = first_rows(model, table, 1);

	assert_true(try_damaged_copies(model, assert_is_harmless, &row) > 30);
}

static void
generate_extremes(Random *random, Value *row)
{
	static const double extremes[] = {NAN, INFINITY, -INFINITY, 1e308, -1e308, 5e-324};
	int64_t pick = random_below(random, 60);

	row[0] = real_value(pick < 6 ? extremes[pick] : (double) pick);
}

static void
degenerate_tables_are_ordinary(void **state)
{
	Host *host = *state;

	for (int rows = 0; rows <= 2; rows++)
	{
		Table *table = table_create(host, (ColumnSpec[]){{SCALE_INTEGER}, {SCALE_NONE}}, 2);

		for (int i = 0; i < rows; i++)
			table_insert(table, (Value[]){integer_value(7), null_value()});

		Model *model = train(table, small_options(host));
		Draws all = draw(model, &(Box){0}, 1);

		assert_near(drawn_share(model, &all, (Where){1, {{0, 7, 7}}}), rows > 0, 0);
	}

	Table *table = table_create(host, (ColumnSpec[]){{SCALE_REAL}}, 1);

	table_generate(table, 500, 1, generate_extremes);

	Model *model = train(table, small_options(host));
	Draws all = draw(model, &(Box){0}, 1);

	assert_near(drawn_share(model, &all, (Where){0}), 1, 0);
}

static void
generate_some_nans(Random *random, Value *row)
{
	row[0] = real_value(random_below(random, 20) == 0 ? NAN : (double) random_below(random, 100));
}

static void
nan_has_a_mode(void **state)
{
	Table *table = table_create(*state, (ColumnSpec[]){{SCALE_REAL}}, 1);

	table_generate(table, 2000, 1, generate_some_nans);

	const Autoencoder *vae = train(table, small_options(*state))->state;

	assert_true(vae->fields[0].has_modes);
	for (int mode = 0; mode < vae->fields[0].classes.count; mode++)
		assert_true(vae->fields[0].classes.starts[mode] < vae->fields[0].classes.starts[mode + 1]);
}

static void
generate_wide_row(Random *random, Value *row)
{
	for (int i = 0; i < MAX_COLUMNS; i++)
		row[i] = integer_value(random_below(random, 50));
}

static void
shapes_fit_the_memory_or_are_refused(void **state)
{
	Host *host = *state;
	Table *table = table_create(host, HOST_ARRAY(host, ColumnSpec, MAX_COLUMNS), MAX_COLUMNS);
	double widths[VAE_MAX_LAYERS + 1];

	table_generate(table, 30, 1, generate_wide_row);
	update_train(host, &vae_kind,
				 (Options[]){options_with(host, (Options){0}, "epochs", 1, &(double){1})},
				 &table->source);
	assert_true(test_host_record(host)->peak_bytes < host->memory / 2);

	for (int i = 0; i <= VAE_MAX_LAYERS; i++)
		widths[i] = VAE_MAX_WIDTH;

	Options huge = options_with(host, (Options){0}, "hidden", VAE_MAX_LAYERS, widths);
	Options too_deep = options_with(host, (Options){0}, "hidden", VAE_MAX_LAYERS + 1, widths);

	assert_fails(host, FAILURE_LIMIT, train(table, huge));
	assert_fails(host, FAILURE_OPTION, train(table, too_deep));
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		host_test(gradients_match_finite_differences),
		host_test(rows_keep_shares_and_relations),
		host_test(methods_forget_and_learn),
		host_test(modes_part_clusters_and_lose_deleted_ones),
		host_test(the_seed_decides_the_model),
		host_test(damaged_blobs_are_refused_or_harmless),
		host_test(degenerate_tables_are_ordinary),
		host_test(nan_has_a_mode),
		host_test(shapes_fit_the_memory_or_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
