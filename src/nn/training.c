#include "nn/training.h"

#include <math.h>
#include <string.h>

#include "core/crew.h"
#include "core/numeric.h"
#include "nn/blas.h"
#include "nn/layers.h"

#define SAMPLE_ROWS 2000000
#define WARM_UP_SHARE 0.05

/* Examples times parameters: about a day of one core.  A step of Adam costs as much as some. */
#define MAX_WORK 1e15
#define EXAMPLES_PER_ADAM_STEP 16

/* With fewer, a lane's gradient takes longer to gather than to work out. */
#define LEAST_LANE_EXAMPLES 32

/* A further lane takes about two copies of the parameters, out of this share of the memory. */
#define LANE_COPIES 2
#define LANES_MEMORY_SHARE 0.125

/* Over this many epochs, drawing with replacement shows the examples about as evenly as shuffling.
 */
#define EVEN_EPOCHS 8

/* A step moves the parameters in so many slices for each lane, and each slice in cached blocks. */
#define SLICES_PER_LANE 4
#define BLOCK_PARAMETERS 1024

Deck
deck_of_examples(Host *host, const void *examples, size_t example_size, uint32_t count)
{
	Deck deck = {.examples = examples, .example_size = example_size, .count = count};

	deck.order = HOST_ARRAY(host, uint32_t, deck.count);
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

/* The next move of a Fisher-Yates shuffle. */
static inline uint32_t
shuffle_next(Deck *deck, Random *random)
{
	uint32_t *next = &deck->order[deck->dealt];
	uint32_t *drawn = next + random_below(random, deck->count - deck->dealt);
	uint32_t example = *drawn;

	*drawn = *next;
	*next = example;
	deck->dealt = deck->dealt + 1 < deck->count ? deck->dealt + 1 : 0;
	return example;
}

/* Without `shuffles` it leaves the deck as it is.  Copying last overlaps cache misses. */
static void
deal(Deck *deck, const Network *network, const Lane *lane, bool shuffles, Random *random)
{
	const char *dealt[PASS_EXAMPLES];
	int count = lane->count;

	for (int i = 0; i < count;)
	{
		uint32_t example =
			shuffles ? shuffle_next(deck, random) : deck->order[random_below(random, deck->count)];
		const char *bytes = deck->examples + example * deck->example_size;

		if (network->emphasis == NULL || random_unit(random) < network->emphasis(network, bytes))
			dealt[i++] = bytes;
	}
	for (int i = 0; i < count; i++)
		for (size_t at = 0; at < deck->example_size; at += CACHE_LINE)
			__builtin_prefetch(dealt[i] + at);
	for (int i = 0; i < count; i++)
		memcpy(lane->hand + i * deck->example_size, dealt[i], deck->example_size);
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
	return (Random){hash_word(option_seed(options)) ^ purpose};
}

static int
count_lanes(const Network *network, int batch_size)
{
	double affordable = 1 + LANES_MEMORY_SHARE * (double) network->host->memory /
								(double) (LANE_COPIES * sizeof(float) * (network->nparameters + 1));
	int useful = CLAMP(batch_size / LEAST_LANE_EXAMPLES, 1, network->host->threads);

	return network->twin != NULL ? (int) fmin(useful, affordable) : 1;
}

Trainer
trainer_start(Network *network, Schedule schedule, Random random)
{
	Host *host = network->host;
	double steps = ceil(schedule.examples / schedule.batch_size);

	if (steps * (schedule.batch_size + EXAMPLES_PER_ADAM_STEP) * (double) network->nparameters >
		MAX_WORK)
		host_fail(host, FAILURE_LIMIT, "Lower the option \"epochs\" or \"hidden\".",
				  "training would take too long: examples times parameters may be at most %g",
				  MAX_WORK);

	Trainer trainer = {
		.network = network,
		.schedule = schedule,
		.steps = (int64_t) steps,
		.adam = adam_start(host, network->nparameters, network->decay),
		.nlanes = count_lanes(network, schedule.batch_size),
	};

	blas_open(host);
	if (network->start != NULL)
		network->start(network);
	trainer.lanes = HOST_ARRAY(host, Lane, trainer.nlanes);
	for (int i = 0; i < trainer.nlanes; i++)
		trainer.lanes[i] = (Lane){
			.network = i == 0 ? network : network->twin(network),
			.gradient = host_aligned_array(host, network->nparameters, sizeof(float)),
			.random = i == 0 ? random : (Random){hash_word(random.state + i)},
		};
	return trainer;
}

const float *
trainer_snapshot(const Trainer *trainer)
{
	const Network *network = trainer->network;

	return host_copy(network->host, network->parameters, network->nparameters, network->nparameters,
					 sizeof(float));
}

/* One call of trainer_run. */
typedef struct Run
{
	Trainer *trainer;
	int threads;
	Objective mean;    /* of the passes under way */
	const Term *ahead; /* its next round is dealt while the parameters move; or NULL */
} Run;

static int
batch_size_of(const Trainer *trainer, const Term *term)
{
	return (int) GREATER(round(term->batch_share * trainer->schedule.batch_size), 1);
}

/* A round is one pass in each lane, over as many of the `left` examples as they take. */
static void
deal_round(const Trainer *trainer, Deck *deck, int left)
{
	int count = LESSER(left, trainer->nlanes * PASS_EXAMPLES);
	Random random = trainer->lanes[0].random;

	/* Passing examples over is slow, and only one thread at a time can shuffle. */
	bool lanes_draw = trainer->nlanes > 1 && trainer->network->emphasis != NULL &&
					  trainer->schedule.examples >= EVEN_EPOCHS * (double) deck->count;

	for (int i = 0; i < trainer->nlanes; i++)
	{
		Lane *lane = &trainer->lanes[i];

		lane->count = count / trainer->nlanes + (i < count % trainer->nlanes);
		lane->deck = lanes_draw ? deck : NULL;
		if (!lanes_draw)
			deal(deck, trainer->network, lane, true, &random);
	}
	trainer->lanes[0].random = random;
}

static void
pass_in_lane(void *context, int task, int thread)
{
	const Run *run = context;
	Lane *lane = &run->trainer->lanes[task];
	Random random = lane->random; /* lanes share cache lines */

	if (lane->deck != NULL)
		deal(lane->deck, lane->network, lane, false, &random);
	lane->total = lane->count == 0 ? 0
								   : lane->network->pass(lane->network, lane->hand, lane->count,
														 &run->mean, &random, lane->gradient);
	lane->random = random;
}

/* Adds the gradient of one batch, and returns its objective. */
static double
add_term(Run *run, const Term *term)
{
	const Trainer *trainer = run->trainer;
	Host *host = trainer->network->host;
	int batch_size = batch_size_of(trainer, term);
	double total = 0;

	run->mean = term->objective;
	run->mean.loss *= (float) (term->weight / batch_size);
	run->mean.distance *= (float) (term->weight / batch_size);
	for (int left = batch_size; left > 0 && term->deck->count > 0;
		 left -= trainer->nlanes * PASS_EXAMPLES)
	{
		host->check(host, (double) trainer->adam.steps / (double) trainer->steps);
		if (run->ahead == NULL)
			deal_round(trainer, term->deck, left);
		run->ahead = NULL;
		crew_run(run->threads, trainer->nlanes, pass_in_lane, run);
		for (int i = 0; i < trainer->nlanes; i++)
			total += trainer->lanes[i].total;
	}
	return total;
}

static void
move_slice(const Trainer *trainer, size_t slice)
{
	const Network *network = trainer->network;
	size_t nslices = (size_t) SLICES_PER_LANE * trainer->nlanes;
	size_t nblocks = (network->nparameters + BLOCK_PARAMETERS - 1) / BLOCK_PARAMETERS;
	float *sum = trainer->lanes[0].gradient;

	for (size_t block = slice * nblocks / nslices; block < (slice + 1) * nblocks / nslices; block++)
	{
		size_t first = block * BLOCK_PARAMETERS;
		size_t count = LESSER(network->nparameters - first, BLOCK_PARAMETERS);

		for (int i = 1; i < trainer->nlanes; i++)
		{
			vector_add(sum + first, trainer->lanes[i].gradient + first, count);
			memset(trainer->lanes[i].gradient + first, 0, count * sizeof(float));
		}
		adam_move(&trainer->adam, network->parameters, sum, network->pace, first, first + count);
	}
}

/* The first task deals, and each of the others moves a slice. */
static void
finish_step(void *context, int task, int thread)
{
	const Run *run = context;

	if (task > 0)
		move_slice(run->trainer, (size_t) task - 1);
	else if (run->ahead != NULL)
		deal_round(run->trainer, run->ahead->deck, batch_size_of(run->trainer, run->ahead));
}

static void
fit_hands(Trainer *trainer, size_t example_size)
{
	if (example_size <= trainer->example_size)
		return;
	trainer->example_size = example_size;
	for (int i = 0; i < trainer->nlanes; i++)
		trainer->lanes[i].hand =
			host_aligned_array(trainer->network->host, PASS_EXAMPLES, example_size);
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
	Run run = {trainer, blas_is_thread_safe() ? trainer->nlanes : 1};
	double objective = 0;

	for (int i = 0; i < nterms; i++)
		fit_hands(trainer, terms[i].deck->example_size);
	for (steps = LESSER(steps, trainer->steps - trainer->adam.steps);
		 steps > 0 && isfinite(objective); steps--)
	{
		objective = 0;
		for (int i = 0; i < nterms; i++)
			objective += add_term(&run, &terms[i]);
		run.ahead = steps > 1 && nterms > 0 && terms->deck->count > 0 ? terms : NULL;
		adam_begin_step(&trainer->adam, learning_rate(trainer));
		crew_run(run.threads, 1 + SLICES_PER_LANE * trainer->nlanes, finish_step, &run);
	}
	if (!isfinite(objective) || !parameters_are_finite(network->parameters, network->nparameters))
		host_fail(network->host, FAILURE_DIVERGED, "Lower the option \"learning_rate\".",
				  "training diverged: the network's numbers are no longer finite");
	return objective;
}

void
train_on_schedule(Network *network, Schedule schedule, Random random, Deck *deck)
{
	Trainer trainer = trainer_start(network, schedule, random);
	Term term = {deck, {.loss = 1}, .weight = 1, .batch_share = 1};

	trainer_run(&trainer, &term, 1, trainer.steps);
}

void
train_network(Network *network, const Options *options, Deck *deck)
{
	train_on_schedule(network, training_schedule(network, options, deck->count),
					  training_random(options, 1), deck);
}

int64_t
network_sample_rows(const Options *options, int ncolumns)
{
	return SAMPLE_ROWS;
}
