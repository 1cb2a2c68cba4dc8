/*
 * How long to train.  A noisy table is overfitted in a few epochs, and a clean one gains from
 * hundreds.  So a copy of the network learns most of the rows in rounds, each as long as all before
 * it, until it stops getting better at the others.
 */
#include "models/classifier/resnet.h"

#include <math.h>

#include "core/crew.h"
#include "core/numeric.h"
#include "nn/training.h"

#define MOST_EXAMPLES 6e6
#define MOST_EXAMPLES_PER_ROOT_ROW 12000

#define HELD_OUT_SHARE 0.15
#define LEAST_HELD_OUT 16
#define MOST_HELD_OUT 10000
#define ROWS_PER_TASK 16

#define LEAST_ROUND_STEPS 32

/* Of the longest training.  A network that still gains after that gets all of it. */
#define MOST_TRIAL_SHARE 0.5

/* Changes of the error: a gain must pass both the first two, and the third is overfitting. */
#define LEAST_GAIN_SHARE 0.002
#define LEAST_GAIN 0.0001
#define CLEAR_LOSS_SHARE 0.03
#define MOST_IDLE_ROUNDS 2

double
resnet_most_examples(double rows)
{
	return fmin(MOST_EXAMPLES_PER_ROOT_ROW * sqrt(rows), MOST_EXAMPLES);
}

/* Leaves the labelled rows in the deck, but for those that it moves to the one returned. */
static Deck
hold_out(Deck *deck, const Rows *sample, int target, Random *random)
{
	Deck held = *deck;

	deck->count = 0;
	for (uint32_t row = 0; row < held.count; row++)
		if (rows_at(sample, row)[target] != NULL_CODE)
			deck->order[deck->count++] = row;
	held.count = (uint32_t) fmin(HELD_OUT_SHARE * deck->count, MOST_HELD_OUT);
	for (uint32_t i = 0; i < held.count; i++)
	{
		uint32_t *drawn = &deck->order[random_below(random, deck->count)];
		uint32_t row = *drawn;

		*drawn = deck->order[--deck->count];
		deck->order[deck->count] = row;
	}
	held.order += deck->count;
	return held;
}

typedef struct Exam
{
	const Resnet *resnet;
	const Encoding *encoding;
	const Rows *sample;
	const Deck *held;
	double sums[MOST_HELD_OUT / ROWS_PER_TASK + 1];
} Exam;

/* Brier's score: log loss would stop at the first overconfidence, while accuracy still rises. */
static void
score_rows(void *context, int64_t first, int64_t end, int thread)
{
	Exam *exam = context;
	const Resnet *resnet = exam->resnet;
	Place places[MAX_COLUMNS];
	float probabilities[MAX_CLASSES];
	double sum = 0;

	for (int64_t i = first; i < end; i++)
	{
		const Code *row = rows_at(exam->sample, exam->held->order[i]);

		features_place_codes(&resnet->features, exam->encoding, row, places);
		resnet_predict(resnet, places, probabilities);
		probabilities[row[resnet->target] - 1] -= 1;
		for (int k = 0; k < resnet->head.outputs; k++)
			sum += probabilities[k] * probabilities[k];
	}
	exam->sums[first / ROWS_PER_TASK] = sum;
}

static double
held_out_error(Host *scratch, const Resnet *resnet, const Encoding *encoding, const Rows *sample,
			   const Deck *held)
{
	Exam exam = {resnet, encoding, sample, held};
	double sum = 0;

	resnet_settle(resnet);
	crew_cover(scratch, held->count, ROWS_PER_TASK, score_rows, &exam);
	for (size_t i = 0; i < COUNT_OF(exam.sums); i++)
		sum += exam.sums[i];
	return sum / held->count;
}

static void
run_round(Host *scratch, const Resnet *resnet, const Encoding *encoding, Deck *deck,
		  Schedule schedule, Random *random)
{
	Host *arena = scratch->open_arena(scratch);

	train_on_schedule(resnet_network(arena, resnet, encoding), schedule,
					  (Random){random_next(random)}, deck);
	arena->close_arena(arena);
}

double
resnet_choose_epochs(Host *scratch, const Resnet *resnet, const Encoding *encoding,
					 const Options *options, const Rows *sample)
{
	Random random = training_random(options, 2);
	Deck deck = deck_of_rows(scratch, sample);
	Deck held = hold_out(&deck, sample, resnet->target, &random);

	if (held.count < LEAST_HELD_OUT)
		return 0;

	Resnet trial = *resnet;
	Schedule round = training_schedule(resnet_network(scratch, resnet, encoding), options, 0);
	double labelled = (double) resnet_labelled_rows(resnet, encoding);
	double most = resnet_most_examples(labelled);
	double shown = 0;
	double best_shown = 0;
	double best_error = INFINITY;
	int idle_rounds = 0;

	resnet_allocate(&trial, scratch);
	resnet_randomize(&trial, trial.parameters, &random);
	round.examples = fmax(deck.count, (double) LEAST_ROUND_STEPS * round.batch_size);

	/* One round alone would compare nothing. */
	if (2 * round.examples > MOST_TRIAL_SHARE * most)
		return 0;
	while (shown + round.examples <= MOST_TRIAL_SHARE * most && idle_rounds < MOST_IDLE_ROUNDS)
	{
		run_round(scratch, &trial, encoding, &deck, round, &random);
		round.examples = shown += round.examples;

		double error = held_out_error(scratch, &trial, encoding, sample, &held);

		if (error > best_error * (1 + CLEAR_LOSS_SHARE) + LEAST_GAIN)
			return best_shown / deck.count;
		idle_rounds++;
		if (error < best_error * (1 - LEAST_GAIN_SHARE) - LEAST_GAIN)
		{
			best_error = error;
			best_shown = shown;
			idle_rounds = 0;
		}
	}
	return idle_rounds > 0 ? best_shown / deck.count : most / labelled;
}
