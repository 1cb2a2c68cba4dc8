/* The one training loop, for every network and every method, on any number of threads. */
#ifndef UNLEARN_NN_TRAINING_H
#define UNLEARN_NN_TRAINING_H

#include "core/encoding.h"
#include "core/options.h"
#include "nn/adam.h"
#include "nn/network.h"
#include "nn/parameters.h"

/* Entries for the option table of every kind that is a network. */
/* clang-format off */
#define TRAINING_OPTIONS \
	{"epochs", OPTION_REAL, true, 0.01, 100000}, \
	{"batch_size", OPTION_INTEGER, true, 1, 1000000}, \
	{"learning_rate", OPTION_REAL, true, 1e-9, 1}
/* clang-format on */

/* Of the parameters in an update: they, pace, a teacher, the gradient and Adam's two moments. */
#define TRAINING_COPIES 6

/* Numbers that a pass holds for each hidden unit: its value and its gradient, by example. */
#define PASS_COPIES (2 * PASS_EXAMPLES)

/* Examples, dealt in a new random order each time round. */
typedef struct Deck
{
	const char *examples;
	size_t example_size;
	uint32_t count;
	uint32_t dealt;
	uint32_t *order;
} Deck;

/* One part of what a step minimises: the mean of an objective over examples from a deck. */
typedef struct Term
{
	Deck *deck;
	Objective objective;
	double weight;
	double batch_share; /* how many examples, as a share of the batch size */
} Term;

/* Takes an equal part of each batch.  Lanes, not the threads that run them, shape the result. */
typedef struct Lane
{
	Network *network;
	float *gradient;
	Random random; /* the first lane's also deals */
	char *hand;    /* [PASS_EXAMPLES] examples */
	int count;
	Deck *deck;   /* if it must still draw them itself */
	double total; /* the objective of its last pass */
} Lane;

/* The learning rate rises, and then falls to zero at the last of `steps`. */
typedef struct Trainer
{
	Network *network;
	Schedule schedule;
	int64_t steps;
	Adam adam;
	int nlanes;
	Lane *lanes;
	size_t example_size; /* the most that the hands can take */
} Trainer;

extern Deck deck_of_examples(Host *host, const void *examples, size_t example_size, uint32_t count);
extern Deck deck_of_rows(Host *host, const Rows *rows);

/* How many of its examples the network is shown in one time round, on average. */
extern double deck_weight(const Deck *deck, const Network *network);

/* The network's default schedule, as the options change it for that many examples an epoch. */
extern Schedule training_schedule(const Network *network, const Options *options, int64_t examples);

/* A generator that depends only on the `seed` option and `purpose`. */
extern Random training_random(const Options *options, uint64_t purpose);

extern Trainer trainer_start(Network *network, Schedule schedule, Random random);

/* A copy of the parameters as they are now, to be a teacher. */
extern const float *trainer_snapshot(const Trainer *trainer);

/*
 * Takes up to `steps` of the steps that are left, and returns the last one's objective.  Empty
 * decks add nothing.  Fails on divergence.
 */
extern double trainer_run(Trainer *trainer, const Term *terms, int nterms, int64_t steps);

/* A whole run on the network's own loss. */
extern void train_on_schedule(Network *network, Schedule schedule, Random random, Deck *deck);

/* The same on the schedule and the seed that the options give. */
extern void train_network(Network *network, const Options *options, Deck *deck);

/* ModelKind.sample_rows for a network of a table. */
extern int64_t network_sample_rows(const Options *options, int ncolumns);

#endif
