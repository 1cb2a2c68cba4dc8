#include "models/sketch/fit.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/numeric.h"
#include "models/sketch/labels.h"
#include "models/sketch/partition.h"

#define DEFAULT_QUERIES 400000
#define DEFAULT_LEAVES 8
#define DEFAULT_EPOCHS 50
#define BATCH_SIZE 256
#define LEARNING_RATE 0.005

/* Errors past this count in proportion, as they do in the answers' mean absolute error. */
#define TOLERANCE 0.03F

/* All leaves start from one network, which takes this share of the training. */
#define COMMON_SHARE 0.6
#define LEAF_RATE 0.5 /* of its learning rate, for what follows */

/* A refit's queries, examples shown and learning rate, as shares of a training's */
#define REFIT_QUERIES 0.4
#define REFIT_EXAMPLES 0.08
#define REFIT_RATE 0.2

/* One query in so many is held out, to measure a leaf's errors. */
#define HELD_OUT 20

/* Networks cannot tell new codes apart.  Past this share of the rows they are trained anew. */
#define MOST_UNPLACED 0.1

/* Past this change of the measure's scale, nothing that the networks learnt is kept. */
#define MOST_RESCALING 2

#define EVERY_LEAF (-1)

const double error_levels[ERROR_LEVELS] = {0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.998};

typedef struct Fitting
{
	Model *model;
	Sketch *sketch;
	Host *scratch;
	const Options *options;
	Frame frame;
	Random random;
	uint32_t queries;
	Family *family;
	bool *is_due; /* [nleaves], or NULL for all */
	Examples examples;
	uint8_t *leaves; /* [examples.count] */
} Fitting;

static Fitting
fitting_start(Model *model, const Options *options, double query_share)
{
	Sketch *sketch = model->state;
	Host *scratch = model->host->open_arena(model->host);
	size_t width = coding_inputs(sketch) + 2 * (size_t) coding_outputs(sketch);
	double affordable = (double) scratch->memory / 2.5 / (double) ((width + 3) * sizeof(float));
	double wanted = option_number(options, "queries", DEFAULT_QUERIES) * query_share;

	return (Fitting){model,
					 sketch,
					 scratch,
					 options,
					 coding_frame(sketch),
					 training_random(options, hash_word((uint64_t) model->encoding->rows)),
					 (uint32_t) LESSER(GREATER(wanted, sketch->ntemplates), affordable),
					 HOST_NEW(scratch, Family),
					 .examples.width = width};
}

/* Gives the same queries each time. */
static Breeder *
start_breeder(const Fitting *fitting)
{
	return breeder_start(
		fitting->scratch, fitting->sketch, fitting->model->encoding, fitting->queries,
		training_random(fitting->options, ~hash_word((uint64_t) fitting->model->encoding->rows)));
}

static int
leaf_of(const Sketch *sketch, const RangeQuery *query)
{
	float inputs[MAX_INPUTS];

	coding_place(sketch, query, inputs);
	return partition_find(sketch, inputs);
}

/* Keeps the members that a leaf which is due would be asked. */
static void
drop_needless(const Fitting *fitting, Family *family)
{
	int kept = 0;

	for (int i = 0; i < family->count; i++)
	{
		RangeQuery query = family_query(fitting->sketch, family, &family->members[i]);

		if (query.nspans >= sketch_least_filtered(fitting->sketch) &&
			(fitting->is_due == NULL || fitting->is_due[leaf_of(fitting->sketch, &query)]))
			family->members[kept++] = family->members[i];
	}
	family->count = kept;
}

/* A query with an empty range needs no network. */
static void
add_example(Fitting *fitting, RangeQuery query, Result result)
{
	const Sketch *sketch = fitting->sketch;
	float *example = examples_at(&fitting->examples, fitting->examples.count);

	for (Span *span = query.spans; span < query.spans + query.nspans; span++)
	{
		span->moments = profile_between(&sketch->profiles[span->column], span->first, span->end);
		if (span->moments.rows == 0)
			return;
	}
	coding_place(sketch, &query, example);
	coding_describe(sketch, fitting->frame, &query, example);
	coding_encode(sketch, fitting->frame, &query, result, example + coding_inputs(sketch));
	fitting->examples.count++;
}

static void
make_examples(Fitting *fitting, const Rows *sample)
{
	Host *scratch = fitting->scratch;
	Family *family = fitting->family;
	Labeller *labeller = labeller_start(scratch, fitting->sketch, fitting->model->encoding, sample);
	Result *results = HOST_ARRAY(scratch, Result, MAX_MEMBERS);

	for (Breeder *breeder = start_breeder(fitting); breeder_next(breeder, family);)
	{
		drop_needless(fitting, family);
		if (family->count == 0)
			continue;
		if (fitting->examples.floats == NULL)
			fitting->examples.floats =
				host_array(scratch, fitting->queries, fitting->examples.width * sizeof(float));
		labeller_label(labeller, family, results);
		for (int i = 0; i < family->count; i++)
			add_example(fitting, family_query(fitting->sketch, family, &family->members[i]),
						results[i]);
	}
}

static void
route_examples(Fitting *fitting)
{
	fitting->leaves = HOST_ARRAY(fitting->scratch, uint8_t, fitting->examples.count);
	for (uint32_t i = 0; i < fitting->examples.count; i++)
		fitting->leaves[i] =
			(uint8_t) partition_find(fitting->sketch, examples_at(&fitting->examples, i));
}

static bool
is_in(const Fitting *fitting, uint32_t example, int leaf, bool held_out)
{
	return (leaf == EVERY_LEAF || fitting->leaves[example] == leaf) &&
		   (example % HELD_OUT == HELD_OUT - 1) == held_out;
}

/* `share` is of a whole training's epochs, and `pace` of its learning rate. */
static void
train(Fitting *fitting, Regressor *regressor, int leaf, double share, double pace)
{
	Host *arena = fitting->scratch->open_arena(fitting->scratch);
	Deck deck = regressor_deck(arena, regressor, fitting->examples.floats, fitting->examples.count);

	deck.count = 0;
	for (uint32_t i = 0; i < fitting->examples.count; i++)
		if (is_in(fitting, i, leaf, false))
			deck.order[deck.count++] = i;
	regressor->tolerance = TOLERANCE;

	Network *network = regressor_network(
		arena, regressor,
		(Schedule){(double) DEFAULT_EPOCHS * deck.count, BATCH_SIZE, LEARNING_RATE});
	Schedule schedule = training_schedule(network, fitting->options, deck.count);

	schedule.examples *= share;
	schedule.learning_rate *= pace;
	train_on_schedule(network, schedule, (Random){random_next(&fitting->random)}, &deck);
	arena->close_arena(arena);
}

static int
compare_floats(const void *a, const void *b)
{
	return COMPARE(*(const float *) a, *(const float *) b);
}

/* Split conformal bounds: a level that too few queries were held out for gets an infinite one. */
static void
measure_errors(const Fitting *fitting, int index)
{
	Leaf *leaf = &fitting->sketch->leaves[index];
	size_t most = fitting->examples.count / HELD_OUT + 1;
	float *errors = host_array(fitting->scratch, most, MAX_OUTPUTS * sizeof(float));
	size_t counts[MAX_OUTPUTS] = {0};

	for (uint32_t i = 0; i < fitting->examples.count; i++)
	{
		const float *example = examples_at(&fitting->examples, i);
		const float *target = example + coding_inputs(fitting->sketch);
		float outputs[MAX_OUTPUTS];

		if (!is_in(fitting, i, index, true))
			continue;
		regressor_apply(&leaf->network, example, outputs);
		for (int output = 0; output < coding_outputs(fitting->sketch); output++, target += 2)
			if (target[1] > 0)
				errors[output * most + counts[output]++] = fabsf(outputs[output] - target[0]);
	}
	for (int output = 0; output < coding_outputs(fitting->sketch); output++)
	{
		float *sorted = errors + output * most;

		qsort(sorted, counts[output], sizeof(float), compare_floats);
		for (int level = 0; level < ERROR_LEVELS; level++)
		{
			size_t rank = (size_t) ceil(error_levels[level] * (double) (counts[output] + 1));

			leaf->errors[output][level] = rank <= counts[output] ? sorted[rank - 1] : INFINITY;
		}
	}
	fitting->scratch->release(fitting->scratch, errors);
}

static void
fit_leaf(Fitting *fitting, int index, double share, double pace)
{
	Leaf *leaf = &fitting->sketch->leaves[index];

	leaf->frame = fitting->frame;
	train(fitting, &leaf->network, index, share, pace);
	measure_errors(fitting, index);
}

static Regressor
create_network(Fitting *fitting)
{
	return regressor_from_options(fitting->model->host, fitting->options,
								  coding_inputs(fitting->sketch), coding_outputs(fitting->sketch),
								  &fitting->random);
}

static void
fit_all(Fitting *fitting)
{
	Sketch *sketch = fitting->sketch;
	Regressor common = create_network(fitting);

	partition_build(sketch, fitting->scratch, &fitting->examples,
					(int) option_number(fitting->options, "leaves", DEFAULT_LEAVES),
					&fitting->random);
	if ((sketch->nleaves + TRAINING_COPIES) * common.nparameters * sizeof(float) >
		fitting->scratch->memory / 4)
		host_fail(fitting->scratch, FAILURE_LIMIT,
				  "Lower the option \"hidden\" or \"leaves\", or raise unlearn.training_memory.",
				  "the sketch's networks are too large for the training memory");
	route_examples(fitting);
	train(fitting, &common, EVERY_LEAF, COMMON_SHARE, 1);
	sketch->leaves = HOST_ARRAY(fitting->model->host, Leaf, sketch->nleaves);
	for (int i = 0; i < sketch->nleaves; i++)
	{
		sketch->leaves[i].network = create_network(fitting);
		memcpy(sketch->leaves[i].network.parameters, common.parameters,
			   common.nparameters * sizeof(float));
		fit_leaf(fitting, i, 1 - COMMON_SHARE, LEAF_RATE);
	}
}

void
sketch_fit(Model *model, const Options *options, const Rows *sample)
{
	Fitting fitting = fitting_start(model, options, 1);

	fitting.sketch->nleaves = 0;
	make_examples(&fitting, sample);
	if (fitting.examples.count > 0)
		fit_all(&fitting);
	fitting.scratch->close_arena(fitting.scratch);
}

/* [nslots + 1] how many slots before each one a changed row holds, or held the code next to. */
static uint32_t *
count_touched(const Fitting *fitting, const Batch *batch, int column)
{
	const Profile *profile = &fitting->sketch->profiles[column];
	const Profile *old = &fitting->sketch->old_profiles[column];
	const Rows *changes[] = {&batch->deleted, &batch->inserted};
	uint32_t *before = HOST_ARRAY(fitting->scratch, uint32_t, profile->nslots + 2);
	uint32_t next = 0;

	for (size_t i = 0; i < COUNT_OF(changes); i++)
		for (int64_t row = 0; row < changes[i]->count; row++)
		{
			uint32_t slot = profile_slot(profile, rows_at(changes[i], row)[column]);

			if (slot != NO_SLOT)
				before[slot + 1] = 1;
		}
	for (uint32_t was = 0; was < old->nslots; was++)
		if (profile_slot(profile, old->codes[was]) != NO_SLOT)
			next = profile->slots[old->codes[was]] + 1;
		else
			before[next] = before[next + 1] = 1;
	before[0] = 0;
	for (uint32_t slot = 0; slot < profile->nslots; slot++)
		before[slot + 1] += before[slot];
	return before;
}

/* A changed row in any one of a query's ranges moves its first guess, and so what it must learn. */
static bool *
find_due_leaves(const Fitting *fitting, const Batch *batch)
{
	const Sketch *sketch = fitting->sketch;
	bool *is_due = HOST_ARRAY(fitting->scratch, bool, sketch->nleaves);
	const uint32_t *touched[MAX_SKETCH_COLUMNS];
	int ndue = 0;

	if (batch->deleted.count < batch->deleted_rows || batch->inserted.count < batch->inserted_rows)
		return NULL;
	for (int i = 0; i < sketch->ncolumns; i++)
		touched[i] = count_touched(fitting, batch, i);
	for (Breeder *breeder = start_breeder(fitting);
		 ndue < sketch->nleaves && breeder_next(breeder, fitting->family);)
	{
		host_check(fitting->scratch);
		for (int i = 0; i < fitting->family->count; i++)
		{
			RangeQuery query = family_query(sketch, fitting->family, &fitting->family->members[i]);
			int leaf = leaf_of(sketch, &query);

			for (const Span *span = query.spans; span < query.spans + query.nspans && !is_due[leaf];
				 span++)
			{
				is_due[leaf] =
					query.nspans >= sketch_least_filtered(sketch) &&
					touched[span->column][span->end] > touched[span->column][span->first];
				ndue += is_due[leaf];
			}
		}
	}
	return ndue < sketch->nleaves ? is_due : NULL;
}

static bool
has_outgrown_positions(const Sketch *sketch, const Encoding *encoding)
{
	for (int i = 0; i < sketch->ncolumns; i++)
	{
		const Column *column = &encoding->columns[i];
		int64_t unplaced = 0;

		for (Code code = column->ordered; code < column->ncodes; code++)
			unplaced += column->counts[code];
		if ((double) unplaced > MOST_UNPLACED * (double) encoding->rows)
			return true;
	}
	return false;
}

static bool
is_rescaled(const Sketch *sketch)
{
	Frame now = coding_frame(sketch);

	for (const Leaf *leaf = sketch->leaves; leaf < sketch->leaves + sketch->nleaves; leaf++)
		if (fmax(now.scale / leaf->frame.scale, leaf->frame.scale / now.scale) > MOST_RESCALING ||
			fabs(now.centre - leaf->frame.centre) > MOST_RESCALING * now.scale)
			return true;
	return false;
}

bool
sketch_refit(Model *model, const Options *options, const Batch *batch)
{
	Sketch *sketch = model->state;

	if (GREATER(batch->deleted_rows, batch->inserted_rows) > model->encoding->rows ||
		has_outgrown_positions(sketch, model->encoding))
		return false;
	if (sketch->nleaves == 0 || is_rescaled(sketch))
	{
		sketch_fit(model, options, &batch->current);
		return true;
	}

	Fitting fitting = fitting_start(model, options, REFIT_QUERIES);

	fitting.is_due = find_due_leaves(&fitting, batch);
	make_examples(&fitting, &batch->current);
	route_examples(&fitting);
	for (int i = 0; i < sketch->nleaves; i++)
		if (fitting.is_due == NULL || fitting.is_due[i])
			fit_leaf(&fitting, i, REFIT_EXAMPLES / REFIT_QUERIES, REFIT_RATE);
	fitting.scratch->close_arena(fitting.scratch);
	return true;
}
