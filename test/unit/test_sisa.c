/* SISA around each network: what it retrains, and that nothing else is left of a changed row. */
#include <string.h>

#include "checks.h"
#include "models/autoregressive/autoregressive.h"
#include "models/mdn/mdn.h"
#include "models/sisa/shard.h"
#include "models/vae/vae.h"
#include "support.h"

#define ROWS 900
#define SHARDS 3
#define SLICES 4

static const ModelKind *const kinds[] = {&autoregressive_kind, &mdn_kind, &vae_kind};

static Options
sharded(Host *host)
{
	static const OptionSpec method = {"method"};
	static const double numbers[] = {SHARDS, SLICES, FEE, 8, 32};
	static const char *const names[] = {"shards", "slices", "measure", "components", "batch_size"};
	Options options = quick_options(host);

	for (int i = 0; i < 5; i++)
		options = options_with(host, options, names[i], 1, &numbers[i]);

	Option *items =
		host_copy(host, options.items, options.count, options.count + 1, sizeof(Option));

	items[options.count] = (Option){&method, .text = "sisa"};
	return (Options){options.count + 1, items};
}

static Model *
train(Table *table, const ModelKind *kind, Options options)
{
	return reload(update_train(table->host, kind, &options, &table->source));
}

/* Keeps the values that no row holds, so that the encoding stays that of the first training. */
static Model *
update(const Model *before, Table *table)
{
	Options options = sharded(table->host);
	Model *model = reload(before);

	assert_int_equal(
		update_rehearse(model, method_find(model->kind->inner, "sisa"), &options, &table->source),
		OUTCOME_UPDATED);
	table_clear_changes(table);
	return reload(model);
}

/* Trains on the table's rows, last first, under another model's encoding. */
static Model *
train_from_scratch(const Model *like, const Table *table)
{
	Host *host = table->host;
	Options options = sharded(host);
	Model *model = HOST_NEW(host, Model);
	Rows rows = rows_allocate(host, table->live.count, MEMBER_COLUMNS);

	*model = (Model){host, like->kind, encoding_copy(host, like->encoding)};
	for (; rows.count < table->live.count; rows.count++)
		encoding_encode_row(model->encoding, table_row(table, table->live.count - 1 - rows.count),
							rows_at(&rows, rows.count));
	model->kind->begin(model, &options);
	assert_true(model->kind->observe(model, &rows, 1));
	model->kind->train(model, &options, &rows);
	assert_true(model->kind->settle(model, &options));
	return model;
}

static bool
same_state(const Model *a, const Model *b)
{
	Writer left = writer_start(a->host);
	Writer right = writer_start(b->host);

	a->kind->save(a, &left);
	b->kind->save(b, &right);
	return left.size == right.size && memcmp(left.bytes, right.bytes, left.size) == 0;
}

static Shard *
shards_of(const Model *model)
{
	return ((Sisa *) model->state)->shards;
}

typedef struct Place
{
	const Model *model;
	int shard;
	int slice;
	int wanted; /* rows */
} Place;

static bool
is_wanted_at(void *context, const Value *row)
{
	Place *place = context;
	Code codes[MEMBER_COLUMNS];

	encoding_encode_row(place->model->encoding, row, codes);

	uint64_t hash = row_hash(codes, MEMBER_COLUMNS);

	return shard_of(place->model->state, hash) == place->shard &&
		   slice_of(place->model->state, hash) == place->slice && place->wanted-- > 0;
}

static void
only_stages_that_saw_a_row_change(void **state)
{
	for (int run = 0; run < 2 * SLICES; run++)
	{
		Table *table = members_create(*state, ROWS);
		Model *before = train(table, kinds[run / SLICES], sharded(*state));
		Place place = {before, 1, run % SLICES, 1};

		assert_int_equal(table_delete(table, is_wanted_at, &place), 1);

		Model *after = update(before, table);

		for (int i = 0; i < SHARDS; i++)
		{
			const Shard *old = &shards_of(before)[i];
			const Shard *new = &shards_of(after)[i];

			assert_int_equal(same_state(&old->model, &new->model), i != place.shard);
			assert_int_equal(new->ncheckpoints, SLICES - 1);
			for (int slice = 0; slice < SLICES - 1; slice++)
				assert_int_equal(
					old->nparameters ==
						new->nparameters &&memcmp(old->checkpoints[slice], new->checkpoints[slice],
												  new->nparameters * sizeof(float)) == 0,
					i != place.shard || slice < place.slice);
		}
		assert_true(same_state(after, train_from_scratch(after, table)));
	}
}

static void
many_changes_equal_training_from_scratch(void **state)
{
	for (int i = 0; i < 3; i++)
	{
		Table *table = members_create(*state, ROWS);
		Model *model = train(table, kinds[i], sharded(*state));

		for (int64_t age = 30; age < 33; age++)
		{
			table_delete(table, where_matches, &(Where){2, {{REGION, 0, 0}, {AGE, age, age}}});
			table_insert(table, (Value[]){integer_value(5), integer_value(0), integer_value(age),
										  null_value()});
			model = update(model, table);
			assert_true(same_state(model, train_from_scratch(model, table)));
		}
	}
}

static void
late_slices_take_less_work(void **state)
{
	int64_t checks[2];

	for (int i = 0; i < 2; i++)
	{
		Table *table = members_create(*state, 4 * ROWS);
		Model *model = train(table, &autoregressive_kind, sharded(*state));
		Options options = sharded(*state);
		Rows rows = rows_allocate(*state, table->live.count, MEMBER_COLUMNS);

		for (; rows.count < table->live.count; rows.count++)
			encoding_encode_row(model->encoding, table_row(table, rows.count),
								rows_at(&rows, rows.count));
		shards_of(model)->changed = true;
		shards_of(model)->ncheckpoints = i * (SLICES - 1);
		checks[i] = -test_host_record(*state)->checks;
		assert_true(shard_train(model, 0, &options, &rows));
		checks[i] += test_host_record(*state)->checks;
	}
	assert_between((double) checks[1] / (double) checks[0], 0.3, 0.5);
}

static void
new_values_reach_every_shard(void **state)
{
	for (int i = 0; i < 2; i++)
	{
		Table *table = members_create(*state, ROWS);
		Model *model = train(table, kinds[i], sharded(*state));
		Where where = {2, {{REGION, 9, 9}, {FEE, 5000, 5000}}};
		int trained = 0;

		for (int row = 0; row < 30; row++)
			table_insert(table, (Value[]){integer_value(9), integer_value(1), integer_value(40),
										  integer_value(5000)});
		model = update(model, table);
		assert_between(where_estimate(model, &where), 10, 30.01);
		for (int shard = 0; shard < SHARDS; shard++)
			trained += shards_of(model)[shard].ncheckpoints > 0;
		assert_int_equal(trained, 1);

		table_delete(table, where_matches, &(Where){1, {{AGE, 40, 45}}});
		model = update(model, table);
		assert_true(same_state(model, train_from_scratch(model, table)));
	}
}

static void
shards_answer_together(void **state)
{
	for (int i = 0; i < 2; i++)
	{
		Table *table = members_create(*state, 6000);
		Options options = options_with(*state, sharded(*state), "epochs", 1, &(double){40});
		Model *model = train(table, kinds[i], options);
		Where where = {2, {{PLAN, 2, 2}, {FEE, 800, 1199}}};

		assert_groups(model, table, FEE);
		assert_near(model->kind->belief(*state, model, where_box(model, &where)),
					(double) table_count(table, where_matches, &where) / 6000, 0.02);
	}
}

static void
other_methods_decline_shards(void **state)
{
	Table *table = members_create(*state, 100);
	Options options = sharded(*state);
	Model *model = train(table, &mdn_kind, options);
	Model *whole = train(table, &autoregressive_kind, quick_options(*state));

	table_delete(table, where_matches, &(Where){1, {{AGE, 40, 45}}});
	assert_int_equal(
		update_apply(model, method_find(&mdn_kind, "finetune"), &options, &table->source),
		OUTCOME_OUTGROWN);
	assert_int_equal(update_apply(whole, method_find(&mdn_kind, "sisa"), &options, &table->source),
					 OUTCOME_OUTGROWN);
}

static void
damaged_blobs_are_refused_or_harmless(void **state)
{
	Options options = options_with(*state, sharded(*state), "hidden", 1, &(double){1});

	options = options_with(*state, options, "components", 1, &(double){1});
	options = options_with(*state, options, "slices", 1, &(double){2});
	for (int i = 0; i < 2; i++)
		assert_survives_damage(train(members_create(*state, 8), kinds[i], options));
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		host_test(only_stages_that_saw_a_row_change),
		host_test(many_changes_equal_training_from_scratch),
		host_test(late_slices_take_less_work),
		host_test(new_values_reach_every_shard),
		host_test(shards_answer_together),
		host_test(other_methods_decline_shards),
		host_test(damaged_blobs_are_refused_or_harmless),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
