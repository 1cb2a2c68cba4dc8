/*
 * The forward and backward passes of training.
 *
 * The rows of a pass that have the same categories share one trip through the network.
 */
#include "models/mdn/density.h"

#include <math.h>
#include <string.h>

#include "core/numeric.h"
#include "models/mdn/polish.h"
#include "nn/blas.h"

#define EXAMPLES_PER_ROOT_ROW 12000
#define MOST_EXAMPLES 6e6
#define LEARNING_RATE 0.004
#define SHORTCUT_PACE 5.0F

/* A step touches every parameter, so columns with many values call for larger batches. */
#define LEAST_BATCH_SIZE 256
#define PARAMETERS_PER_BATCH_ROW 1024

#define TUNING_SHARE 0.02
#define TUNING_SHARED_PACE 0.4F
#define TUNING_SHORTCUT_PACE 120.0F

/* Passing a row over takes time too. */
#define LEAST_EMPHASIS 0.03F

typedef struct Activations
{
	float *layers[MAX_HIDDEN_LAYERS + 1]; /* [width][combinations] */
	float *outputs;                       /* the last again, as [combinations][width] */
} Activations;

typedef struct Learner
{
	Network network;
	const Density *density;
	const Encoding *encoding;
	float *pace;
	float **emphases; /* [ncolumns][ncodes]; NULL for the measure */

	/* The pass under way */
	Frequencies distinct;
	int firsts[PASS_EXAMPLES]; /* each combination's first example */
	int nexts[PASS_EXAMPLES];  /* each example's next of the same combination, or -1 */
	float places[PASS_EXAMPLES];
	float *by_combination; /* [combinations][width] of the first layer */
	Activations student;
	Activations teacher;
	Activations delta;
} Learner;

/* A row lies anywhere in its slot: a density that was fitted to points would not integrate well. */
static void
read_rows(Learner *learner, const Code *rows, int count, Random *random)
{
	const Density *density = learner->density;

	frequencies_clear(&learner->distinct);
	memset(learner->firsts, -1, sizeof(learner->firsts));
	for (int row = 0; row < count; row++, rows += density->ncolumns)
	{
		if (rows[density->measure] == NULL_CODE)
			continue;

		uint32_t combination = frequencies_add(&learner->distinct, rows, 1);

		learner->nexts[row] = learner->firsts[combination];
		learner->firsts[combination] = row;
		learner->places[row] =
			(float) (density->slots.of_code[rows[density->measure]] + random_unit(random));
	}
}

static void
forward(Learner *learner, const float *parameters, const Activations *activations)
{
	const Density *density = learner->density;
	const Rows *distinct = &learner->distinct.combinations;
	float *const *units = activations->layers;
	int count = (int) distinct->count;
	int top = density->nhidden;

	for (int i = 0; i < count; i++)
		density_embed(density, parameters, rows_at(distinct, i),
					  learner->by_combination + (size_t) i * density->widths[0]);
	blas_transpose(units[0], learner->by_combination, count, density->widths[0]);
	for (int level = 1; level <= top; level++)
	{
		relu_forward(units[level - 1], (size_t) density->widths[level - 1] * count);
		dense_forward(&density->layers[level], parameters, units[level - 1], units[level], count);
	}
	blas_transpose(activations->outputs, units[top], density->layers[top].outputs, count);
	for (int i = 0; i < count; i++)
		density_shortcut(density, parameters, rows_at(distinct, i),
						 activations->outputs + (size_t) i * density->layers[top].outputs);
}

/* Returns the objective, and leaves its gradient by the outputs. */
static double
judge_mixtures(Learner *learner, const Objective *objective)
{
	const Density *density = learner->density;
	Mixture student;
	Mixture teacher;
	Slopes slopes = {0};
	double total = 0;

	for (int64_t i = 0; i < learner->distinct.combinations.count; i++)
	{
		size_t at = (size_t) i * density->layers[density->nhidden].outputs;

		mixture_decode(&student, learner->student.outputs + at, density->ncomponents,
					   density->span);
		for (int row = learner->firsts[i]; row >= 0; row = learner->nexts[row])
			total += mixture_loss(&student, learner->places[row], objective->loss, &slopes);
		if (objective->teacher != NULL)
		{
			mixture_decode(&teacher, learner->teacher.outputs + at, density->ncomponents,
						   density->span);
			total += mixture_distance(&student, &teacher,
									  objective->distance * (float) learner->distinct.counts[i],
									  &slopes);
		}
		mixture_backward(&student, &slopes, learner->delta.outputs + at);
	}
	return total;
}

static void
backward(Learner *learner, float *gradient)
{
	const Density *density = learner->density;
	const Rows *distinct = &learner->distinct.combinations;
	float *const *units = learner->student.layers;
	float *const *delta = learner->delta.layers;
	int count = (int) distinct->count;
	int top = density->nhidden;
	size_t width = (size_t) density->widths[0];
	size_t noutputs = (size_t) density->layers[top].outputs;

	blas_transpose(delta[top], learner->delta.outputs, count, density->layers[top].outputs);
	for (int level = top; level > 0; level--)
	{
		size_t size = (size_t) density->widths[level - 1] * count;

		memset(delta[level - 1], 0, size * sizeof(float));
		dense_backward(&density->layers[level], density->parameters, gradient, units[level - 1],
					   delta[level - 1], delta[level], count);
		relu_backward(units[level - 1], delta[level - 1], size);
	}
	blas_transpose(learner->by_combination, delta[0], (int) width, count);
	for (int row = 0; row < count; row++)
	{
		const float *errors = learner->by_combination + row * width;
		const Code *codes = rows_at(distinct, row);

		vector_add(gradient, errors, width);
		for (int i = 0; i < density->ncolumns; i++)
			if (i != density->measure)
			{
				float *own = gradient + embedding_row(&density->inputs[i], (int) codes[i]);

				vector_add(own, errors, width);
				vector_add(own + width, learner->delta.outputs + row * noutputs, noutputs);
			}
	}
}

static double
pass(Network *network, const void *examples, int count, const Objective *objective, Random *random,
	 float *gradient)
{
	Learner *learner = (Learner *) network;

	read_rows(learner, examples, count, random);
	forward(learner, network->parameters, &learner->student);
	if (objective->teacher != NULL)
		forward(learner, objective->teacher, &learner->teacher);

	double total = judge_mixtures(learner, objective);

	backward(learner, gradient);
	return total;
}

/* It goes by the categories alone, so the measure's distribution within them stays as it is. */
static float
emphasis(const Network *network, const void *example)
{
	const Learner *learner = (const Learner *) network;
	const Code *codes = example;
	float chance = codes[learner->density->measure] != NULL_CODE ? 1 : 0;

	for (int i = 0; i < learner->density->ncolumns; i++)
		if (i != learner->density->measure)
			chance *= learner->emphases[i][codes[i]];
	return GREATER(chance, LEAST_EMPHASIS);
}

/* Small categories are asked about too, so those above the geometric mean give up some turns. */
static float *
weigh_categories(Host *scratch, const Column *column)
{
	float *emphases = HOST_ARRAY(scratch, float, column->ncodes);
	double logs = 0;
	double held = 0;

	for (Code code = 0; code < column->ncodes; code++)
		if (column->counts[code] > 0)
		{
			logs += log((double) column->counts[code]);
			held++;
		}

	double typical = exp(logs / fmax(held, 1));

	for (Code code = 0; code < column->ncodes; code++)
		emphases[code] = (float) sqrt(typical / fmax((double) column->counts[code], typical));
	return emphases;
}

static void
prune(Network *network)
{
	const Learner *learner = (Learner *) network;

	for (int i = 0; i < learner->density->ncolumns; i++)
	{
		const Embedding *input = &learner->density->inputs[i];

		for (int code = 0; code < input->tokens; code++)
			if (learner->encoding->columns[i].counts[code] == 0)
				memset(network->parameters + embedding_row(input, code), 0,
					   input->width * sizeof(float));
	}
}

/* The columns' shortcuts add up, so each of many must go slower. */
static void
set_pace(Learner *learner, float shared, float shortcut)
{
	const Density *density = learner->density;

	shortcut /= (float) GREATER(density->ncolumns - 1, 1);
	for (size_t i = 0; i < density->nparameters; i++)
		learner->pace[i] = shared;
	for (const Embedding *input = density->inputs; input < density->inputs + density->ncolumns;
		 input++)
		for (int code = 0; code < input->tokens; code++)
			for (int i = density->widths[0]; i < input->width; i++)
				learner->pace[embedding_row(input, code) + i] = shortcut;
}

/* A step of the shared layers disturbs every category, and a short run has no time to mend that. */
static void
prepare(Network *network)
{
	set_pace((Learner *) network, TUNING_SHARED_PACE, TUNING_SHORTCUT_PACE);
}

static void
polish(Network *network, const Rows *rows, double shown)
{
	density_polish(network->host, ((Learner *) network)->density, rows, shown);
}

static Activations
allocate_activations(Host *scratch, const Density *density)
{
	Activations activations = {.outputs =
								   pass_array(scratch, density->layers[density->nhidden].outputs)};

	for (int level = 0; level <= density->nhidden; level++)
		activations.layers[level] = pass_array(scratch, density->layers[level].outputs);
	return activations;
}

static Network *
twin(const Network *network)
{
	const Learner *learner = (const Learner *) network;

	return density_network(network->host, learner->density, learner->encoding);
}

Network *
density_network(Host *scratch, const Density *density, const Encoding *encoding)
{
	Learner *learner = HOST_NEW(scratch, Learner);
	double examples = EXAMPLES_PER_ROOT_ROW * sqrt((double) encoding->rows);
	int batch_size =
		(int) GREATER(density->nparameters / PARAMETERS_PER_BATCH_ROW, LEAST_BATCH_SIZE);

	learner->network = (Network){
		.host = scratch,
		.parameters = density->parameters,
		.nparameters = density->nparameters,
		.defaults = {LESSER(examples, MOST_EXAMPLES), batch_size, LEARNING_RATE},
		.tuning_share = TUNING_SHARE,
		.pass = pass,
		.twin = twin,
		.emphasis = emphasis,
		.prune = prune,
		.prepare = prepare,
		.polish = polish,
	};
	learner->density = density;
	learner->encoding = encoding;
	learner->emphases = HOST_ARRAY(scratch, float *, density->ncolumns);
	for (int i = 0; i < density->ncolumns; i++)
		if (i != density->measure)
			learner->emphases[i] = weigh_categories(scratch, &encoding->columns[i]);
	learner->distinct = frequencies_start(scratch, density->ncolumns, density->measure);
	frequencies_reserve(&learner->distinct, PASS_EXAMPLES);
	learner->by_combination = pass_array(scratch, density->layers[0].outputs);
	learner->student = allocate_activations(scratch, density);
	learner->teacher = allocate_activations(scratch, density);
	learner->delta = allocate_activations(scratch, density);
	learner->network.pace = learner->pace = HOST_ARRAY(scratch, float, density->nparameters);
	set_pace(learner, 1, SHORTCUT_PACE);
	return &learner->network;
}
