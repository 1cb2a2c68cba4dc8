#include "models/spatial/denoiser.h"

#include "nn/softmax.h"
#include "nn/chain.h"
#include "nn/shape.h"
#include "nn/training.h"
#include "nn/vector_math.h"

#define DEFAULT_LAYERS 2
#define DEFAULT_WIDTH 32
#define DEFAULT_EPOCHS 3

/* An epoch has so many examples for each cell, within limits. */
#define EXAMPLES_PER_CELL 3
#define LEAST_EXAMPLES 10000
#define MOST_EXAMPLES 600000

/* Cells are calibrated in classes, by the octave of the count that their neighbours suggest. */
#define CLASSES 10
#define FAINTEST_OCTAVE (-7)

/* How far off a class's estimate may be: a share of it, and an amount for each cell. */
#define RELATIVE_DOUBT 0.2
#define CELL_DOUBT 0.005

/* In units of the noise's scale.  What a count has above the last is kept as it is. */
static const float levels[] = {0, 0.25F, 0.5F, 1, 1.5F, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};

#define NLEVELS ((int) COUNT_OF(levels))
#define TOP_LEVEL levels[NLEVELS - 1]

typedef struct Denoiser
{
	Network network;
	const Neighbours *neighbours;
	int nlayers;
	Dense layers[DENOISER_MAX_HIDDEN + 1];
	float *units[DENOISER_MAX_HIDDEN + 2]; /* each layer's inputs, and then the logits */
	float *deltas[DENOISER_MAX_HIDDEN + 2];

	/* Of the last pass: [NLEVELS][count], before and after seeing the cell's own count */
	float prior[NLEVELS * PASS_EXAMPLES];
	float posterior[NLEVELS * PASS_EXAMPLES];
} Denoiser;

/* Sets the posterior, and returns the sum of the noisy counts' negative log-likelihoods. */
VECTORIZED static double
observe(Denoiser *denoiser, const uint32_t *examples, size_t count)
{
	const float *logits = denoiser->units[denoiser->nlayers];
	float *joint = denoiser->deltas[denoiser->nlayers];
	float seen[PASS_EXAMPLES];
	float before[PASS_EXAMPLES];
	float after[PASS_EXAMPLES];
	double total = 0;

	/* Beyond the levels, a count changes the likelihood of them all by the same factor. */
	for (size_t i = 0; i < count; i++)
		seen[i] =
			CLAMP(denoiser->neighbours->grid->counts[example_cell(examples[i])], 0, TOP_LEVEL);
	for (size_t k = 0; k < NLEVELS; k++)
		for (size_t i = 0; i < count; i++)
			joint[k * count + i] = logits[k * count + i] - fabsf(seen[i] - levels[k]);
	softmax(logits, NLEVELS, count, 1, denoiser->prior, before);
	softmax(joint, NLEVELS, count, 1, denoiser->posterior, after);
	for (size_t i = 0; i < count; i++)
		total += before[i] - after[i];
	return total;
}

static double
forward(Denoiser *denoiser, const uint32_t *examples, int count)
{
	neighbours_describe(denoiser->neighbours, examples, count, denoiser->units[0]);
	chain_forward(denoiser->layers, denoiser->nlayers, denoiser->network.parameters,
				  denoiser->units, count);
	return observe(denoiser, examples, count);
}

static double
pass(Network *network, const void *examples, int count, const Objective *objective, Random *random,
	 float *gradient)
{
	Denoiser *denoiser = (Denoiser *) network;
	double loss = forward(denoiser, examples, count);

	for (int i = 0; i < NLEVELS * count; i++)
		denoiser->deltas[denoiser->nlayers][i] =
			objective->loss * (denoiser->prior[i] - denoiser->posterior[i]);
	chain_backward(denoiser->layers, denoiser->nlayers, network->parameters, gradient,
				   denoiser->units, denoiser->deltas, count);
	return objective->loss * loss;
}

static uint32_t
epoch_examples(const NoisyGrid *grid)
{
	return CLAMP(EXAMPLES_PER_CELL * grid->nused, LEAST_EXAMPLES, MOST_EXAMPLES);
}

static void
allocate_units(Denoiser *denoiser)
{
	Host *host = denoiser->network.host;

	for (int i = 0; i <= denoiser->nlayers; i++)
	{
		size_t width = i < denoiser->nlayers ? denoiser->layers[i].inputs : NLEVELS;

		denoiser->units[i] = pass_array(host, width);
		denoiser->deltas[i] = pass_array(host, width);
	}
}

static Network *
twin(const Network *network)
{
	Denoiser *denoiser = host_copy(network->host, network, 1, 1, sizeof(Denoiser));

	allocate_units(denoiser);
	return &denoiser->network;
}

int
denoiser_widths(Host *host, const Options *options, int *widths)
{
	return widths_choose(host, options, widths, DENOISER_MAX_HIDDEN, DEFAULT_LAYERS, DEFAULT_WIDTH);
}

Network *
denoiser_create(Host *host, const Neighbours *neighbours, const Options *options)
{
	int widths[DENOISER_MAX_HIDDEN];
	Denoiser *denoiser = HOST_NEW(host, Denoiser);
	Network *network = &denoiser->network;
	Random random = training_random(options, 0);
	int last = denoiser_widths(host, options, widths);
	int width = neighbours->npatches;

	*network =
		(Network){.host = host,
				  .defaults = {DEFAULT_EPOCHS * epoch_examples(neighbours->grid), 512, 0.006},
				  .pass = pass,
				  .twin = twin};
	denoiser->neighbours = neighbours;
	denoiser->nlayers = last + 1;
	for (int i = 0; i <= last; i++)
	{
		int next = i == last ? NLEVELS : widths[i];

		denoiser->layers[i] = dense_place(width, next, &network->nparameters);
		width = next;
	}
	allocate_units(denoiser);
	network->parameters = parameters_allocate(host, network->nparameters);
	for (int i = 0; i <= last; i++)
		dense_randomize(&denoiser->layers[i], network->parameters, i < last ? 0.7 : 0.3, &random);

	/* Most cells are nearly empty. */
	float *biases =
		network->parameters + dense_row(&denoiser->layers[last], denoiser->layers[last].inputs);

	for (int k = 0; k < NLEVELS; k++)
		biases[k] = -2 * sqrtf(levels[k]);
	return network;
}

static float
mean_level(const float *probabilities, int example, int count)
{
	float mean = 0;

	for (int k = 0; k < NLEVELS; k++)
		mean += levels[k] * probabilities[k * count + example];
	return mean;
}

typedef struct Class
{
	double cells;
	double estimated;
	double noisy;
} Class;

/*
 * A slight bias in each of a million cells would swamp a large rectangle.  A class is chosen blind
 * to its cells' own noise, so its noisy total has no bias, and the estimates are scaled toward it.
 */
static float
calibration_factor(const Class *class)
{
	double doubt = pow(RELATIVE_DOUBT * class->estimated + CELL_DOUBT * class->cells, 2);

	if (class->estimated <= 0)
		return 0;
	return (float) fmax(
		1 + (class->noisy / class->estimated - 1) * doubt / (doubt + 2 * class->cells), 0);
}

static float *
estimate_cells(Host *host, Denoiser *denoiser)
{
	const NoisyGrid *grid = denoiser->neighbours->grid;
	uint32_t ncells = (uint32_t) plane_cells(&grid->plane);
	float *estimates = HOST_ARRAY(host, float, ncells);
	uint8_t *class_of = HOST_ARRAY(host, uint8_t, ncells);
	Class classes[CLASSES] = {0};
	float factors[CLASSES];

	for (uint32_t next = 0; next < ncells;)
	{
		int count = 0;
		uint32_t cells[PASS_EXAMPLES];

		host_check(host);
		for (; next < ncells && count < PASS_EXAMPLES; next++)
			if (grid_uses(grid, next))
				cells[count++] = next;
		if (count > 0)
			forward(denoiser, cells, count);
		for (int i = 0; i < count; i++)
		{
			int octave = ilogbf(mean_level(denoiser->prior, i, count) + 1e-9F);
			Class *class = &classes[CLAMP(octave - FAINTEST_OCTAVE, 0, CLASSES - 1)];

			estimates[cells[i]] = mean_level(denoiser->posterior, i, count);
			class_of[cells[i]] = (uint8_t) (class - classes);
			class->cells++;
			class->estimated += estimates[cells[i]];
			class->noisy += LESSER(grid->counts[cells[i]], TOP_LEVEL);
		}
	}
	for (int i = 0; i < CLASSES; i++)
		factors[i] = calibration_factor(&classes[i]);
	for (uint32_t i = 0; i < ncells; i++)
		estimates[i] = !grid_uses(grid, i) ? 0
										   : estimates[i] * factors[class_of[i]] +
												 GREATER(grid->counts[i] - TOP_LEVEL, 0);
	return estimates;
}

float *
denoise(Host *host, const NoisyGrid *grid, const Options *options)
{
	Neighbours *neighbours = neighbours_create(host, grid, option_find(options, "workload"));
	Network *network = denoiser_create(host, neighbours, options);
	uint32_t count = epoch_examples(grid);
	Deck deck =
		deck_of_examples(host, neighbours_choose(host, neighbours, count), sizeof(uint32_t), count);

	train_network(network, options, &deck);
	return estimate_cells(host, (Denoiser *) network);
}
