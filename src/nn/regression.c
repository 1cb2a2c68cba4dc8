#include "nn/regression.h"

#include <math.h>
#include <string.h>

#include "core/numeric.h"
#include "nn/chain.h"
#include "nn/shape.h"

/* A prediction works out this many units of a layer at a time, and may read that far past it. */
#define SPAN (2 * TILE_LANES)

typedef struct Learner
{
	Network network;
	const Regressor *regressor;
	float *units[REGRESSOR_MAX_HIDDEN + 2]; /* each layer's inputs, and then the output */
	float *deltas[REGRESSOR_MAX_HIDDEN + 2];
} Learner;

static Regressor
lay_out(int inputs, const int *hidden, int nhidden, int outputs)
{
	Regressor regressor = {.nlayers = nhidden + 1};

	for (int i = 0; i <= nhidden; i++)
		regressor.layers[i] =
			dense_place(i == 0 ? inputs : hidden[i - 1], i < nhidden ? hidden[i] : outputs,
						&regressor.nparameters);
	return regressor;
}

Regressor
regressor_create(Host *host, int inputs, const int *hidden, int nhidden, int outputs,
				 Random *random)
{
	int widest = inputs;

	for (int i = 0; i < nhidden; i++)
		widest = GREATER(widest, hidden[i]);
	if (nhidden > REGRESSOR_MAX_HIDDEN || widest > REGRESSOR_MAX_WIDTH)
		host_fail(host, FAILURE_LIMIT, "Use fewer columns, or change the option \"hidden\".",
				  "a network may have at most %d hidden layers, and %d inputs or units in each",
				  REGRESSOR_MAX_HIDDEN, REGRESSOR_MAX_WIDTH);

	Regressor regressor = lay_out(inputs, hidden, nhidden, outputs);

	if (regressor.nparameters > host->memory / (TRAINING_COPIES * sizeof(float)))
		host_fail(host, FAILURE_LIMIT,
				  "Lower the option \"hidden\", or raise unlearn.training_memory.",
				  "the network is too large for the training memory");
	regressor.parameters = parameters_allocate(host, regressor.nparameters);
	for (int i = 0; i <= nhidden; i++)
		dense_randomize(&regressor.layers[i], regressor.parameters, i < nhidden ? M_SQRT2 : 0.1,
						random);
	return regressor;
}

Regressor
regressor_from_options(Host *host, const Options *options, int inputs, int outputs, Random *random)
{
	static const int usual[] = {64, 32, 32};
	int hidden[REGRESSOR_MAX_HIDDEN];

	if (option_find(options, "hidden") == NULL)
		return regressor_create(host, inputs, usual, COUNT_OF(usual), outputs, random);

	int nhidden = widths_choose(host, options, hidden, REGRESSOR_MAX_HIDDEN, 0, 0);

	return regressor_create(host, inputs, hidden, nhidden, outputs, random);
}

static size_t
example_floats(const Regressor *regressor)
{
	return regressor_inputs(regressor) + 2 * (size_t) regressor_outputs(regressor);
}

/* `outputs` and `delta` are [outputs][count]. */
static double
measure_errors(const Regressor *regressor, const float *examples, int count, float weight,
			   const float *outputs, float *delta)
{
	float tolerance = regressor->tolerance > 0 ? regressor->tolerance : INFINITY;
	size_t stride = example_floats(regressor);
	double total = 0;

	for (size_t output = 0; output < (size_t) regressor_outputs(regressor); output++)
	{
		const float *target = examples + regressor_inputs(regressor) + 2 * output;

		for (size_t i = output * count; i < (output + 1) * count; i++, target += stride)
		{
			float error = outputs[i] - target[0];
			float slope = weight * target[1] * CLAMP(error, -tolerance, tolerance);

			total += slope * (2 * error - CLAMP(error, -tolerance, tolerance));
			delta[i] = 2 * slope;
		}
	}
	return total;
}

static double
pass(Network *network, const void *examples, int count, const Objective *objective, Random *random,
	 float *gradient)
{
	Learner *learner = (Learner *) network;
	const Dense *layers = learner->regressor->layers;
	int nlayers = learner->regressor->nlayers;
	int inputs = layers[0].inputs;
	const float *example = examples;
	size_t stride = example_floats(learner->regressor);

	for (int i = 0; i < count; i++)
		for (int input = 0; input < inputs; input++)
			learner->units[0][(size_t) input * count + i] = example[i * stride + input];
	chain_forward(layers, nlayers, network->parameters, learner->units, count);

	double total = measure_errors(learner->regressor, example, count, objective->loss,
								  learner->units[nlayers], learner->deltas[nlayers]);

	chain_backward(layers, nlayers, network->parameters, gradient, learner->units, learner->deltas,
				   count);
	return total;
}

static Network *
twin(const Network *network)
{
	return regressor_network(network->host, ((const Learner *) network)->regressor,
							 network->defaults);
}

Network *
regressor_network(Host *scratch, const Regressor *regressor, Schedule defaults)
{
	Learner *learner = HOST_NEW(scratch, Learner);
	size_t widest = 1;

	learner->regressor = regressor;
	learner->network = (Network){.host = scratch,
								 .parameters = regressor->parameters,
								 .nparameters = regressor->nparameters,
								 .defaults = defaults,
								 .pass = pass,
								 .twin = twin};
	for (int i = 0; i <= regressor->nlayers; i++)
	{
		size_t width =
			i < regressor->nlayers ? regressor->layers[i].inputs : regressor_outputs(regressor);

		learner->units[i] = pass_array(scratch, width);
		widest = GREATER(widest, width);
	}
	for (size_t i = 0; i < COUNT_OF(learner->deltas); i++)
		learner->deltas[i] = i >= 2 ? learner->deltas[i - 2] : pass_array(scratch, widest);
	return &learner->network;
}

Deck
regressor_deck(Host *host, const Regressor *regressor, const float *examples, uint32_t count)
{
	return deck_of_examples(host, examples, example_floats(regressor) * sizeof(float), count);
}

VECTORIZED void
regressor_apply(const Regressor *regressor, const float *inputs, float *outputs)
{
	float units[2][REGRESSOR_MAX_WIDTH + SPAN];
	const Dense *layer = regressor->layers;
	const float *in = inputs;

	for (int i = 0; i < regressor->nlayers - 1; i++, layer++)
	{
		float *out = memset(units[i % 2], 0, layer->outputs * sizeof(float));

		for (int first = 0; first < layer->outputs; first += SPAN)
		{
			const float *weights = regressor->parameters + layer->offset + first;
			float sums[SPAN] = {0};

			for (int input = 0; input < layer->inputs; input++, weights += layer->outputs)
			{
#pragma omp simd
				for (int lane = 0; lane < SPAN; lane++)
					sums[lane] += in[input] * weights[lane];
			}
#pragma omp simd
			for (int lane = 0; lane < SPAN; lane++)
				out[first + lane] = GREATER(sums[lane] + weights[lane], 0);
		}
		in = out;
	}

	const float *weights = regressor->parameters + layer->offset;
	float sums[REGRESSOR_MAX_OUTPUTS] = {0};

	for (int input = 0; input < layer->inputs; input++, weights += layer->outputs)
	{
#pragma omp simd
		for (int lane = 0; lane < REGRESSOR_MAX_OUTPUTS; lane++)
			sums[lane] += in[input] * weights[lane];
	}
	for (int lane = 0; lane < layer->outputs; lane++)
		outputs[lane] = sums[lane] + weights[lane];
}

float
regressor_predict(const Regressor *regressor, const float *inputs)
{
	float outputs[REGRESSOR_MAX_OUTPUTS] = {0};

	regressor_apply(regressor, inputs, outputs);
	return outputs[0];
}

void
regressor_save(const Regressor *regressor, Writer *writer)
{
	write_varint(writer, regressor->nlayers - 1);
	write_varint(writer, regressor_inputs(regressor));
	write_varint(writer, regressor_outputs(regressor) - 1);
	for (int i = 1; i < regressor->nlayers; i++)
		write_varint(writer, regressor->layers[i].inputs - 1);
	write_array(writer, regressor->parameters, regressor->nparameters, sizeof(float));
}

bool
regressor_load(Regressor *regressor, Host *host, Reader *reader)
{
	int nhidden = (int) read_varint(reader, REGRESSOR_MAX_HIDDEN);
	int inputs = (int) read_varint(reader, REGRESSOR_MAX_WIDTH);
	int outputs = 1 + (int) read_varint(reader, REGRESSOR_MAX_OUTPUTS - 1);
	int hidden[REGRESSOR_MAX_HIDDEN];

	for (int i = 0; i < nhidden; i++)
		hidden[i] = 1 + (int) read_varint(reader, REGRESSOR_MAX_WIDTH - 1);
	*regressor = lay_out(inputs, hidden, nhidden, outputs);
	regressor->parameters = parameters_load(host, reader, regressor->nparameters);
	return regressor->parameters != NULL;
}
