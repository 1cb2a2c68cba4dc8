#include "methods/tuning.h"

#include <math.h>

#include "core/numeric.h"
#include "nn/training.h"

/* Of a full training's examples. */
#define TUNING_SHARE 0.07

/* Rows of a new sort take this many times longer to learn than others take to forget. */
#define NOVELTY_EFFORT 2

/* Of its learning rate, in a run as long as it. */
#define TUNING_RATE 0.75

/* However small the table, it takes this many steps to move a network far. */
#define LEAST_STEPS 400

/* Inserted rows fill at least this share of every batch. */
#define INSERTED_SHARE 0.125
#define FILTER_BITS_PER_ROW 16

#define MOST_CHANGED_PER_KEPT 2

#define SCRUB_ROUNDS 8
#define SCRUB_MAX_PASSES 2

/* The network keeps about this share of the teacher's belief in the deleted rows. */
#define SCRUB_ALPHA 0.01

/* The weight of a max pass on a loosened network. */
#define SCRUB_LOOSENED_PUSH 0.002

/* Without `beta`, a deleted row pushes this hard for each unit that a remaining one pulls. */
#define NEGGRAD_PLUS_PUSH 0.02

/* Inserts of the usual sort, up to this share of the table, get this of the steps and rate. */
#define MOST_GENTLE_GROWTH 0.2
#define GENTLE_SHARE 0.25

/* Of what the older rows teach in a distillation, the share that comes from the teacher. */
#define TEACHER_SHARE 0.5F

const OptionSpec neggrad_plus_options[] = {
	{"beta", OPTION_REAL, false, 0, 1},
	{0},
};

const OptionSpec scrub_options[] = {
	{"alpha", OPTION_REAL, false, 0, 1},
	{"max_passes", OPTION_INTEGER, false, 0, SCRUB_ROUNDS - 1},
	{0},
};

/* One update of a network. */
typedef struct Tuning
{
	const Options *options;
	const Batch *batch;
	Trainer trainer;
	Deck older; /* the current rows are these and `newer` */
	Deck newer;
	double newer_share;
	double table_weight; /* what the two would weigh if they held all the table's rows */
} Tuning;

/* Terms for the older and the newer rows, and room for a method's own. */
typedef struct Terms
{
	int count;
	Term items[3];
} Terms;

typedef void (*Lesson)(Tuning *tuning);

static bool
is_loosened(const Network *network, const Batch *batch)
{
	return network->loosen != NULL && batch->deleted_rows > 0;
}

/*
 * Small batches give a short run more steps.  Noise undoes what is still true, and a short run has
 * little time to mend that, so the rate goes with the root of both length and batch size.
 *
 * A network that learns rows by heart would overfit in a run longer than its training.  Once it is
 * loosened it has much to learn again, and needs the rate of a long run.
 */
static Schedule
tuning_schedule(const Network *network, const Options *options, const Batch *batch)
{
	Schedule full = training_schedule(network, options, batch->epoch_rows);
	int batch_size = LESSER(full.batch_size, PASS_EXAMPLES);
	double share = network->tuning_share > 0 ? network->tuning_share : TUNING_SHARE;
	double effort = batch->shifted && batch->inserted_rows > 0 ? NOVELTY_EFFORT : 1;
	double examples = GREATER(full.examples * share * effort, (double) LEAST_STEPS * batch_size);
	double length = is_loosened(network, batch) ? 1 : fmin(examples / full.examples, 1);
	double scale = length * batch_size / full.batch_size;

	if (network->loosen != NULL)
		examples = LESSER(examples, full.examples);
	return (Schedule){examples, batch_size, full.learning_rate * TUNING_RATE * sqrt(scale)};
}

/* As many as it shows, unless it picks among them: inserted rows, or those with emphasis. */
int64_t
tuning_needs_rows(Model *model, const Options *options, const Batch *batch)
{
	if (batch->inserted_rows > 0 || model->kind->network == NULL)
		return batch->epoch_rows;

	Host *scratch = model->host->open_arena(model->host);
	const Network *network = model->kind->network(scratch, model);
	double rows = (double) batch->epoch_rows;

	if (network != NULL && network->emphasis == NULL)
		rows = fmin(rows, tuning_schedule(network, options, batch).examples);
	scratch->close_arena(scratch);
	return (int64_t) rows;
}

static uint64_t
hash_row(const Rows *rows, int64_t row)
{
	return row_hash(rows_at(rows, row), rows->ncolumns);
}

/* Sets apart the rows that look like inserted ones.  A few false matches bias nothing. */
static void
split_current(Tuning *tuning, Host *scratch, int64_t table_rows)
{
	const Batch *batch = tuning->batch;
	uint64_t nbits = (uint64_t) batch->epoch_rows * FILTER_BITS_PER_ROW;
	uint8_t *bits = HOST_ARRAY(scratch, uint8_t, nbits / 8);
	Deck *older = &tuning->older;

	*older = deck_of_rows(scratch, &batch->current);
	tuning->newer = *older;
	for (int64_t row = 0; row < batch->inserted.count; row++)
	{
		uint64_t bit = hash_row(&batch->inserted, row) % nbits;

		bits[bit / 8] |= 1 << bit % 8;
	}
	for (uint32_t row = older->count; row-- > 0 && batch->inserted.count > 0;)
	{
		uint64_t bit = hash_row(&batch->current, row) % nbits;

		if (bits[bit / 8] & 1 << bit % 8)
		{
			older->order[row] = older->order[--older->count];
			older->order[older->count] = row;
		}
	}
	tuning->newer.order += older->count;
	tuning->newer.count -= older->count;

	double newer = deck_weight(&tuning->newer, tuning->trainer.network);
	double both = newer + deck_weight(older, tuning->trainer.network);

	tuning->newer_share = newer / both;
	tuning->table_weight = both * (double) table_rows / (double) batch->current.count;
}

/* The weight of the rows that a deck samples, where the table's is 1. */
static double
weigh_changes(const Tuning *tuning, const Deck *deck, int64_t rows)
{
	return deck_weight(deck, tuning->trainer.network) * (double) rows / deck->count /
		   tuning->table_weight;
}

/*
 * The mean of an objective over the current rows.  A short run would hardly meet a few inserted
 * ones, so they are drawn more often than their share, and weighted down to it.
 */
static Terms
current_terms(Tuning *tuning, Objective objective)
{
	double share = tuning->newer_share;
	double drawn = share > 0 ? GREATER(share, INSERTED_SHARE) : 0;

	return (Terms){2,
				   {{&tuning->older, objective, .weight = 1 - share, .batch_share = 1 - drawn},
					{&tuning->newer, objective, .weight = share, .batch_share = drawn}}};
}

static void
learn_current(Tuning *tuning, Objective objective, int64_t steps)
{
	Terms terms = current_terms(tuning, objective);

	trainer_run(&tuning->trainer, terms.items, terms.count, steps);
}

static void
prepare(Tuning *tuning)
{
	Network *network = tuning->trainer.network;

	if (is_loosened(network, tuning->batch))
		network->loosen(network, &tuning->trainer.lanes[0].random);
	if (network->prepare != NULL)
		network->prepare(network);
}

static void
finetune(Tuning *tuning)
{
	prepare(tuning);
	learn_current(tuning, (Objective){.loss = 1}, tuning->trainer.steps);
}

static void
scrub(Tuning *tuning)
{
	Trainer *trainer = &tuning->trainer;
	Network *network = trainer->network;
	const float *teacher = trainer_snapshot(trainer);
	float alpha = (float) option_number(tuning->options, "alpha", SCRUB_ALPHA);
	int max_passes = (int) option_number(tuning->options, "max_passes", SCRUB_MAX_PASSES);
	Objective retain = {.loss = 1 - alpha, .distance = alpha, .teacher = teacher};
	Deck deleted = deck_of_rows(network->host, &tuning->batch->deleted);
	Term forget = {&deleted, {.distance = -1, .teacher = teacher}, .weight = 1, .batch_share = 1};

	/* A round stands for an epoch, in which the deleted rows get their share, up to a quarter. */
	int64_t round = trainer->steps / SCRUB_ROUNDS;
	double share = deleted.count / ((double) deleted.count + (double) tuning->batch->epoch_rows);
	int64_t forgetting = (int64_t) ceil((double) round * LESSER(share, 0.25));

	prepare(tuning);

	/* At its high rate, an ascent that Adam had no other gradients to scale by would wreck it. */
	if (is_loosened(network, tuning->batch))
	{
		learn_current(tuning, retain, round);
		forget.weight = SCRUB_LOOSENED_PUSH;
	}
	for (int pass = 0; pass < max_passes; pass++)
	{
		trainer_run(trainer, &forget, 1, forgetting);
		learn_current(tuning, retain, round - forgetting);
	}
	learn_current(tuning, retain, trainer->steps);
}

/* Nothing else would hold the ascent back, so it ends when the loss has doubled. */
static void
neggrad(Tuning *tuning)
{
	Trainer *trainer = &tuning->trainer;
	Deck deleted = deck_of_rows(trainer->network->host, &tuning->batch->deleted);
	Term forget = {&deleted, {.loss = -1}, .weight = 1, .batch_share = 1};
	double first = trainer_run(trainer, &forget, 1, 1);
	double enough = first - fmax(fabs(first), 1);

	while (trainer->adam.steps < trainer->steps)
		if (trainer_run(trainer, &forget, 1, 1) < enough)
			break;
}

static void
neggrad_plus(Tuning *tuning)
{
	Trainer *trainer = &tuning->trainer;
	Deck deleted = deck_of_rows(trainer->network->host, &tuning->batch->deleted);
	double share = fmin(weigh_changes(tuning, &deleted, tuning->batch->deleted_rows), 1);
	double beta = option_number(tuning->options, "beta", 1 / (1 + NEGGRAD_PLUS_PUSH * share));
	Terms terms = current_terms(tuning, (Objective){.loss = (float) beta});

	terms.items[terms.count++] =
		(Term){&deleted, {.loss = -1}, .weight = 1 - beta, .batch_share = share};
	prepare(tuning);
	trainer_run(trainer, terms.items, terms.count, trainer->steps);
}

/*
 * The old rows teach partly through the old network, and the inserted ones only by themselves.  The
 * current rows are both, so a last term takes the inserted ones' distance back and makes up their
 * loss.
 */
static void
distil(Tuning *tuning)
{
	Trainer *trainer = &tuning->trainer;
	const float *teacher = trainer_snapshot(trainer);
	Deck inserted = deck_of_rows(trainer->network->host, &tuning->batch->inserted);
	double share = weigh_changes(tuning, &inserted, tuning->batch->inserted_rows);
	Terms terms = current_terms(tuning, (Objective){1 - TEACHER_SHARE, TEACHER_SHARE, teacher});

	terms.items[terms.count++] = (Term){&inserted,
										{TEACHER_SHARE, -TEACHER_SHARE, teacher},
										.weight = share,
										.batch_share = GREATER(share, INSERTED_SHARE)};
	prepare(tuning);
	trainer_run(trainer, terms.items, terms.count, trainer->steps);
}

/*
 * DDUp (Kurmanji and Triantafillou 2023).  It is for batches without deletes, since the teacher
 * would teach deleted rows back.
 */
static void
learn_inserts(Tuning *tuning)
{
	const Batch *batch = tuning->batch;
	Trainer *trainer = &tuning->trainer;

	if (batch->inserted_rows == 0)
		return;
	if (!batch->shifted &&
		(double) batch->inserted.count <= MOST_GENTLE_GROWTH * (double) batch->epoch_rows)
	{
		trainer->steps = (int64_t) ceil((double) trainer->steps * GENTLE_SHARE);
		trainer->schedule.learning_rate *= GENTLE_SHARE;
	}
	if (batch->shifted)
		distil(tuning);
	else
		finetune(tuning);
}

static void
teach(Network *network, const Options *options, const Batch *batch, int64_t table_rows,
	  Lesson lesson)
{
	/* Seeding from the parameters too keeps successive updates from repeating one another. */
	uint64_t version =
		hash_string((const uint8_t *) network->parameters, network->nparameters * sizeof(float));
	Tuning tuning = {options, batch,
					 trainer_start(network, tuning_schedule(network, options, batch),
								   training_random(options, version))};

	split_current(&tuning, network->host, table_rows);
	lesson(&tuning);

	/* NegGrad is the baseline that learns nothing from the remaining rows. */
	if (network->polish != NULL && lesson != neggrad)
		network->polish(network, &batch->current,
						(double) tuning.trainer.steps * tuning.trainer.schedule.batch_size);
	if (network->prune != NULL)
		network->prune(network);
}

/* A short run cannot make a network into that of another table, so past a point it declines. */
static bool
tune(Model *model, const Options *options, const Batch *batch, Lesson lesson)
{
	int64_t kept = model->encoding->rows - batch->inserted_rows;
	int64_t changed = GREATER(batch->deleted_rows, batch->inserted_rows);

	if (lesson != NULL && (batch->current.count == 0 || changed > MOST_CHANGED_PER_KEPT * kept))
		return false;

	Host *scratch = model->host->open_arena(model->host);
	Network *network = model->kind->network != NULL ? model->kind->network(scratch, model) : NULL;
	bool fits = network != NULL;

	if (fits && lesson != NULL)
		teach(network, options, batch, model->encoding->rows,
			  batch->deleted_rows > 0 ? lesson : learn_inserts);
	scratch->close_arena(scratch);
	return fits;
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
tune_neggrad(Model *model, const Options *options, const Batch *batch)
{
	return tune(model, options, batch, neggrad);
}

bool
tune_neggrad_plus(Model *model, const Options *options, const Batch *batch)
{
	return tune(model, options, batch, neggrad_plus);
}

bool
tune_stale(Model *model, const Options *options, const Batch *batch)
{
	return tune(model, options, batch, NULL);
}
