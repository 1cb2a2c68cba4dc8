/* The forward and backward passes of training. */
#include "models/classifier/resnet.h"

#include <math.h>
#include <string.h>

#include "core/numeric.h"
#include "nn/blas.h"
#include "nn/softmax.h"

#define LEARNING_RATE 0.008

/* A step touches every parameter, so columns with many values call for larger batches. */
#define LEAST_BATCH_SIZE 128
#define PARAMETERS_PER_BATCH_ROW 2048

/* A table with steps to spare takes larger ones: they are steadier, and threads wait less. */
#define LARGE_TABLE_ROWS 25000
#define LARGE_TABLE_BATCH_SIZE 256

/* Where no held-out rows have chosen the length of a training. */
#define USUAL_EPOCHS 8
#define LEAST_EXAMPLES 20000

/* Rows without a class teach nothing, but passing them over takes time too. */
#define UNLABELLED_EMPHASIS 0.002F

/* Of SCRUB's distance. */
#define TEMPERATURE 4.0F

#define TUNING_SHARE 0.5

/* Loosened features are so much of the old ones, plus so much of untrained ones. */
#define KEPT_SHARE 0.8F
#define NOISE_GAIN 1.7F

/* Arrays are [units][examples]. */
typedef struct Activations
{
	float *knots;
	float *trunks[RESNET_MAX_BLOCKS + 1]; /* the last after its ReLU */
	float *insides[RESNET_MAX_BLOCKS];
	float *logits;
} Activations;

typedef struct Learner
{
	Network network;
	const Resnet *resnet;
	const Encoding *encoding;

	/* The pass under way, without its unlabelled rows */
	int count;
	int classes[PASS_EXAMPLES];
	Place *places;     /* [count][ncolumns] */
	float *by_example; /* [count][width] of the trunk */
	Activations student;
	Activations teacher;
	float *logit_delta;
	float *soft_delta;
	float *soft_scratch;
	float *trunk_delta;
	float *inside_delta;
	float *knot_gradient;
} Learner;

static inline Place *
places_of(const Learner *learner, int example)
{
	return learner->places + (size_t) example * learner->encoding->ncolumns;
}

static void
read_rows(Learner *learner, const Code *rows, int count)
{
	const Resnet *resnet = learner->resnet;

	learner->count = 0;
	for (int i = 0; i < count; i++, rows += learner->encoding->ncolumns)
		if (rows[resnet->target] != NULL_CODE)
		{
			features_place_codes(&resnet->features, learner->encoding, rows,
								 places_of(learner, learner->count));
			learner->classes[learner->count++] = (int) rows[resnet->target] - 1;
		}
}

static void
forward(const Learner *learner, const float *parameters, const Activations *units)
{
	const Resnet *resnet = learner->resnet;
	int count = learner->count;
	size_t width = (size_t) resnet->widths[0];
	float *top = units->trunks[resnet->nblocks];

	features_sum_steps(&resnet->features, parameters, units->knots);
	for (int i = 0; i < count; i++)
		features_forward(&resnet->features, parameters, units->knots, places_of(learner, i),
						 learner->by_example + i * width);
	blas_transpose(units->trunks[0], learner->by_example, count, (int) width);
	for (int i = 0; i < resnet->nblocks; i++)
	{
		const Block *block = &resnet->blocks[i];

		dense_forward(&block->inner, parameters, units->trunks[i], units->insides[i], count);
		relu_forward(units->insides[i], (size_t) block->inner.outputs * count);
		dense_forward(&block->outer, parameters, units->insides[i], units->trunks[i + 1], count);
		vector_add(units->trunks[i + 1], units->trunks[i], width * count);
	}
	relu_forward(top, width * count);
	dense_forward(&resnet->head, parameters, top, units->logits, count);
}

/* T² KL(teacher | student) of the logits, which it divides by T in place.  Adds its gradient. */
static double
follow_teacher(const Learner *learner, Logits logits, const Objective *objective)
{
	Objective soft = {0, objective->distance * TEMPERATURE * TEMPERATURE, objective->teacher};
	size_t size = (size_t) logits.nclasses * logits.count;

	forward(learner, objective->teacher, &learner->teacher);
	for (size_t i = 0; i < size; i++)
	{
		logits.student[i] /= TEMPERATURE;
		logits.teacher[i] /= TEMPERATURE;
	}
	logits.delta = learner->soft_delta;

	double distance = softmax_objective(&logits, learner->classes, &soft);

	for (size_t i = 0; i < size; i++)
		learner->logit_delta[i] += logits.delta[i] / TEMPERATURE;
	return distance;
}

/* An ascent has no end, and would make the network ever surer of wrong classes. */
static void
spare_misclassified(const Learner *learner, const Logits *logits)
{
	size_t count = (size_t) logits->count;

	for (size_t i = 0; i < count; i++)
	{
		float own = logits->student[learner->classes[i] * count + i];
		bool is_wrong = false;

		for (int k = 0; k < logits->nclasses; k++)
			is_wrong |= logits->student[k * count + i] > own;
		for (int k = 0; k < logits->nclasses && is_wrong; k++)
			logits->delta[k * count + i] = 0;
	}
}

static void
backward(const Learner *learner, float *gradient)
{
	const Resnet *resnet = learner->resnet;
	const Activations *units = &learner->student;
	const float *top = units->trunks[resnet->nblocks];
	float *delta = learner->trunk_delta;
	int count = learner->count;
	size_t width = (size_t) resnet->widths[0];

	memset(delta, 0, width * count * sizeof(float));
	dense_backward(&resnet->head, resnet->parameters, gradient, top, delta, learner->logit_delta,
				   count);
	relu_backward(top, delta, width * count);
	for (int i = resnet->nblocks - 1; i >= 0; i--)
	{
		const Block *block = &resnet->blocks[i];
		size_t size = (size_t) block->inner.outputs * count;

		memset(learner->inside_delta, 0, size * sizeof(float));
		dense_backward(&block->outer, resnet->parameters, gradient, units->insides[i],
					   learner->inside_delta, delta, count);
		relu_backward(units->insides[i], learner->inside_delta, size);
		dense_backward(&block->inner, resnet->parameters, gradient, units->trunks[i], delta,
					   learner->inside_delta, count);
	}
	blas_transpose(learner->by_example, delta, (int) width, count);
	for (int i = 0; i < count; i++)
		features_backward(&resnet->features, gradient, learner->knot_gradient,
						  places_of(learner, i), learner->by_example + i * width);
	features_spread_gradient(&resnet->features, gradient, learner->knot_gradient);
}

static double
pass(Network *network, const void *examples, int count, const Objective *objective, Random *random,
	 float *gradient)
{
	Learner *learner = (Learner *) network;

	read_rows(learner, examples, count);
	if (learner->count == 0)
		return 0;
	forward(learner, network->parameters, &learner->student);

	Logits logits = {learner->resnet->head.outputs, learner->count,       learner->student.logits,
					 learner->teacher.logits,       learner->logit_delta, learner->soft_scratch};
	double total = softmax_objective(&logits, learner->classes, &(Objective){objective->loss});

	if (objective->teacher != NULL)
		total += follow_teacher(learner, logits, objective);
	if (objective->loss + objective->distance < 0)
		spare_misclassified(learner, &logits);
	backward(learner, gradient);
	return total;
}

static float
emphasis(const Network *network, const void *example)
{
	int target = ((const Learner *) network)->resnet->target;

	return ((const Code *) example)[target] != NULL_CODE ? 1 : UNLABELLED_EMPHASIS;
}

/*
 * A network that has learnt its rows by heart has no gradient left to wear the deleted ones away.
 * So the features are shrunk and perturbed (Ash and Adams 2020), and the layers above start afresh.
 */
static void
loosen(Network *network, Random *random)
{
	const Resnet *resnet = ((const Learner *) network)->resnet;
	float *parameters = network->parameters;
	size_t count = resnet->features.nparameters;
	float *old = host_copy(network->host, parameters, count, count, sizeof(float));

	resnet_randomize(resnet, parameters, random);
	for (size_t i = 0; i < count; i++)
		parameters[i] = KEPT_SHARE * old[i] + NOISE_GAIN * parameters[i];
	network->host->release(network->host, old);
}

static void
prune(Network *network)
{
	const Learner *learner = (Learner *) network;

	resnet_prune(learner->resnet, learner->encoding);
}

static Activations
allocate_activations(Host *scratch, const Resnet *resnet)
{
	Activations units = {
		.knots = host_aligned_array(scratch, resnet->features.lines_end, sizeof(float)),
		.trunks = {pass_array(scratch, resnet->widths[0])},
		.logits = pass_array(scratch, resnet->head.outputs),
	};

	for (int i = 0; i < resnet->nblocks; i++)
	{
		units.insides[i] = pass_array(scratch, resnet->widths[i]);
		units.trunks[i + 1] = pass_array(scratch, resnet->widths[0]);
	}
	return units;
}

static Schedule
default_schedule(const Resnet *resnet, int64_t labelled)
{
	double rows = (double) labelled;
	double examples =
		resnet->epochs > 0 ? resnet->epochs * rows : fmax(USUAL_EPOCHS * rows, LEAST_EXAMPLES);
	size_t least = labelled >= LARGE_TABLE_ROWS ? LARGE_TABLE_BATCH_SIZE : LEAST_BATCH_SIZE;
	size_t batch_size = GREATER(resnet->nparameters / PARAMETERS_PER_BATCH_ROW, least);

	return (Schedule){fmin(examples, resnet_most_examples(rows)), (int) batch_size, LEARNING_RATE};
}

static Network *
twin(const Network *network)
{
	const Learner *learner = (const Learner *) network;

	return resnet_network(network->host, learner->resnet, learner->encoding);
}

Network *
resnet_network(Host *scratch, const Resnet *resnet, const Encoding *encoding)
{
	Learner *learner = HOST_NEW(scratch, Learner);
	int64_t labelled = resnet_labelled_rows(resnet, encoding);
	int widest = 0;

	for (int i = 0; i < resnet->nblocks; i++)
		widest = GREATER(widest, resnet->widths[i]);
	*learner = (Learner){
		.network = {.host = scratch,
					.parameters = resnet->parameters,
					.nparameters = resnet->nparameters,
					.defaults = default_schedule(resnet, labelled),
					.decay = (float) resnet->weight_decay,
					.tuning_share = TUNING_SHARE,
					.pass = pass,
					.twin = twin,
					.emphasis = labelled > 0 && labelled < encoding->rows ? emphasis : NULL,
					.loosen = loosen,
					.prune = prune},
		.resnet = resnet,
		.encoding = encoding,
		.places = HOST_ARRAY(scratch, Place, (size_t) PASS_EXAMPLES * encoding->ncolumns),
		.by_example = pass_array(scratch, resnet->widths[0]),
		.student = allocate_activations(scratch, resnet),
		.teacher = allocate_activations(scratch, resnet),
		.logit_delta = pass_array(scratch, resnet->head.outputs),
		.soft_delta = pass_array(scratch, resnet->head.outputs),
		.soft_scratch = pass_array(scratch, resnet->head.outputs),
		.trunk_delta = pass_array(scratch, resnet->widths[0]),
		.inside_delta = pass_array(scratch, widest),
		.knot_gradient = host_aligned_array(scratch, resnet->features.lines_end, sizeof(float)),
	};
	return &learner->network;
}
