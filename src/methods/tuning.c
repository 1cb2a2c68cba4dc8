#include "methods/tuning.h"

#include <math.h>

#include "core/numeric.h"
#include "nn/training.h"

/* Of a full training's examples and learning rate. */
#define TUNING_SHARE 0.125
#define TUNING_RATE 0.5

/* However small the table, it takes this many steps to move a network far. */
#define LEAST_STEPS 200

#define SCRUB_ROUNDS 8
#define SCRUB_MAX_PASSES 2

/* The network keeps about this share of the teacher's belief in the deleted rows. */
#define SCRUB_ALPHA 0.01

const OptionSpec scrub_options[] = {
	{"alpha", OPTION_REAL, false, 0, 1},
	{"max_passes", OPTION_INTEGER, false, 0, SCRUB_ROUNDS - 1},
	{0},
};

/* What one method does with a trainer. */
typedef void (*Lesson)(Trainer *trainer, const Options *options, const Batch *batch);

static void
teach(Network *network, const Options *options, const Batch *batch, Lesson lesson)
{
	Schedule schedule = training_schedule(network, options, batch->current.count);
	double least = LESSER(schedule.examples, (double) LEAST_STEPS * schedule.batch_size);

	schedule.examples = GREATER(schedule.examples * TUNING_SHARE, least);
	schedule.learning_rate *= TUNING_RATE;

	/* Seeding from the parameters too keeps successive updates from repeating one another. */
	uint64_t version =
		hash_string((const uint8_t *) network->parameters, network->nparameters * sizeof(float));
	Trainer trainer = trainer_start(network, schedule, training_random(options, version));

	lesson(&trainer, options, batch);
	if (network->prune != NULL)
		network->prune(network);
}

/* With no rows left there is nothing to overwrite the old ones with, so that takes a retraining. */
static bool
tune(Model *model, const Options *options, const Batch *batch, Lesson lesson)
{
	if (lesson != NULL && batch->current.count == 0)
		return false;

	Host *scratch = model->host->open_arena(model->host);
	Network *network = model->kind->network(scratch, model);
	bool fits = network != NULL;

	if (fits && lesson != NULL)
		teach(network, options, batch, lesson);
	scratch->close_arena(scratch);
	return fits;
}

static void
finetune(Trainer *trainer, const Options *options, const Batch *batch)
{
	Deck current = deck_of_rows(trainer->network->host, &batch->current);

	trainer_fit(trainer, &current);
}

static void
scrub(Trainer *trainer, const Options *options, const Batch *batch)
{
	Network *network = trainer->network;

	if (!network->has_distance)
		host_fail(network->host, FAILURE_UNSUPPORTED, "Use the method \"finetune\".",
				  "method \"scrub\" is not defined for this kind of model");

	const float *teacher = host_copy(network->host, network->parameters, network->nparameters,
									 network->nparameters, sizeof(float));
	float alpha = (float) option_number(options, "alpha", SCRUB_ALPHA);
	int max_passes = (int) option_number(options, "max_passes", SCRUB_MAX_PASSES);
	Deck current = deck_of_rows(network->host, &batch->current);
	Deck deleted = deck_of_rows(network->host, &batch->deleted);
	Term forget = {&deleted, {.distance = -1, .teacher = teacher}};
	Term retain = {&current, {.loss = 1 - alpha, .distance = alpha, .teacher = teacher}};

	/* A round stands for an epoch, in which the deleted rows get their share, up to a quarter. */
	int64_t round = trainer->steps / SCRUB_ROUNDS;
	double share = (double) batch->deleted_rows / (double) (batch->deleted_rows + current.count);
	int64_t forgetting = (int64_t) ceil((double) round * LESSER(share, 0.25));

	for (int pass = 0; pass < max_passes; pass++)
	{
		trainer_run(trainer, &forget, 1, forgetting);
		trainer_run(trainer, &retain, 1, round - forgetting);
	}
	trainer_run(trainer, &retain, 1, trainer->steps);
}

bool
tune_finetune(Model *model, const Options *options, const Batch *batch)
{
	return tune(model, options, batch, finetune);
}

bool
tune_scrub(Model *model, const Options *options, const Batch *batch)
{
	return tune(model, options, batch, scrub);
}

bool
tune_stale(Model *model, const Options *options, const Batch *batch)
{
	return tune(model, options, batch, NULL);
}
