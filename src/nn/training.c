#include "nn/training.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "core/numeric.h"
#include "nn/blas.h"

#define CACHE_LINE 64
#define WARM_UP_SHARE 0.05

/* Examples times parameters: about a day of one core.  A step of Adam costs as much as some. */
#define MAX_WORK 1e15
#define EXAMPLES_PER_ADAM_STEP 16

Deck
deck_of_examples(Host *host, const void *examples, size_t example_size, uint32_t count)
{
	Deck deck = {.examples = examples, .example_size = example_size, .count = count};

	deck.order = HOST_ARRAY(host, uint32_t, deck.count);
	deck.hand = host_array(host, PASS_EXAMPLES, deck.example_size);
	for (uint32_t i = 0; i < deck.count; i++)
		deck.order[i] = i;
	return deck;
}

Deck
deck_of_rows(Host *host, const Rows *rows)
{
	return deck_of_examples(host, rows->codes, rows->ncolumns * sizeof(Code),
							(uint32_t) LESSER(rows->count, UINT32_MAX));
}

double
deck_weight(const Deck *deck, const Network *network)
{
	double weight = 0;

	if (network->emphasis == NULL)
		return deck->count;
	for (uint32_t i = 0; i < deck->count; i++)
		weight += network->emphasis(network, deck->examples + deck->order[i] * deck->example_size);
	return weight;
}

/* Fills the hand by the next moves of a Fisher-Yates shuffle.  Copying last overlaps cache misses.
 */
static void
deal(Deck *deck, const Network *network, int count, Random *random)
{
	const char *dealt[PASS_EXAMPLES];

	for (int i = 0; i < count;)
	{
		uint32_t *next = &deck->order[deck->dealt];
		uint32_t *drawn = next + random_below(random, deck->count - deck->dealt);
		uint32_t example = *drawn;

		*drawn = *next;
		*next = example;
		deck->dealt = deck->dealt + 1 < deck->count ? deck->dealt + 1 : 0;

		const char *bytes = deck->examples + example * deck->example_size;

		if (network->emphasis == NULL || random_unit(random) < network->emphasis(network, bytes))
			dealt[i++] = bytes;
	}
	for (int i = 0; i < count; i++)
		for (size_t at = 0; at < deck->example_size; at += CACHE_LINE)
			__builtin_prefetch(dealt[i] + at);
	for (int i = 0; i < count; i++)
		memcpy(deck->hand + i * deck->example_size, dealt[i], deck->example_size);
}

Schedule
training_schedule(const Network *network, const Options *options, int64_t examples)
{
	Schedule schedule = network->defaults;

	if (option_find(options, "epochs") != NULL)
		schedule.examples = option_number(options, "epochs", 0) * (double) examples;
	schedule.batch_size = (int) option_number(options, "batch_size", schedule.batch_size);
	schedule.learning_rate = option_number(options, "learning_rate", schedule.learning_rate);
	return schedule;
}

Random
training_random(const Options *options, uint64_t purpose)
{
	return (Random){hash_word((uint64_t) (int64_t) option_number(options, "seed", 0)) ^ purpose};
}

Trainer
trainer_start(Network *network, Schedule schedule, Random random)
{
	double steps = ceil(schedule.examples / schedule.batch_size);

	if (steps * (schedule.batch_size + EXAMPLES_PER_ADAM_STEP) * (double) network->nparameters >
		MAX_WORK)
		host_fail(network->host, FAILURE_LIMIT, "Lower the option \"epochs\" or \"hidden\".",
				  "training would take too long: examples times parameters may be at most %g",
				  MAX_WORK);
	blas_open(network->host);
	if (network->start != NULL)
		network->start(network);
	return (Trainer){
		.network = network,
		.schedule = schedule,
		.steps = (int64_t) steps,
		.adam = adam_start(network->host, network->nparameters, network->decay),
		.random = random,
	};
}

const float *
trainer_snapshot(const Trainer *trainer)
{
	const Network *network = trainer->network;

	return host_copy(network->host, network->parameters, network->nparameters, network->nparameters,
					 sizeof(float));
}

/* Adds the gradient of one batch, and returns its objective. */
static double
add_term(Trainer *trainer, const Term *term)
{
	Network *network = trainer->network;
	int batch_size = (int) GREATER(round(term->batch_share * trainer->schedule.batch_size), 1);
	Objective mean = term->objective;
	double total = 0;

	mean.loss *= (float) (term->weight / batch_size);
	mean.distance *= (float) (term->weight / batch_size);
	for (int left = batch_size; left > 0 && term->deck->count > 0; left -= PASS_EXAMPLES)
	{
		int count = LESSER(left, PASS_EXAMPLES);

		network->host->check(network->host, (double) trainer->adam.steps / (double) trainer->steps);
		deal(term->deck, network, count, &trainer->random);
		total += network->pass(network, term->deck->hand, count, &mean, &trainer->random,
							   trainer->adam.gradient);
	}
	return total;
}

static double
learning_rate(const Trainer *trainer)
{
	double done = ((double) trainer->adam.steps + 0.5) / (double) trainer->steps;

	return trainer->schedule.learning_rate *
		   LESSER(done / WARM_UP_SHARE, (1 - done) / (1 - WARM_UP_SHARE));
}

double
trainer_run(Trainer *trainer, const Term *terms, int nterms, int64_t steps)
{
	Network *network = trainer->network;
	double objective = 0;

	for (; steps > 0 && trainer->adam.steps < trainer->steps && isfinite(objective); steps--)
	{
		objective = 0;
		for (int i = 0; i < nterms; i++)
			objective += add_term(trainer, &terms[i]);
		adam_step(&trainer->adam, network->parameters, learning_rate(trainer), network->pace);
	}
	if (!isfinite(objective) || !parameters_are_finite(network->parameters, network->nparameters))
		host_fail(network->host, FAILURE_DIVERGED, "Lower the option \"learning_rate\".",
				  "training diverged: the network's numbers are no longer finite");
	return objective;
}

void
train_network(Network *network, const Options *options, Deck *deck)
{
	Trainer trainer = trainer_start(network, training_schedule(network, options, deck->count),
									training_random(options, 1));
	Term term = {deck, {.loss = 1}, .weight = 1, .batch_share = 1};

	trainer_run(&trainer, &term, 1, trainer.steps);
}

VECTORIZED bool
parameters_are_finite(const float *parameters, size_t count)
{
	int finite = 1;

	for (size_t i = 0; i < count; i++)
		finite &= fabsf(parameters[i]) <= FLT_MAX;
	return finite;
}
