#include "models/mdn/density.h"

#include <math.h>
#include <string.h>

#include "core/numeric.h"
#include "nn/shape.h"
#include "nn/training.h"

#define DEFAULT_COMPONENTS 48
#define DEFAULT_LAYERS 1
#define DEFAULT_WIDTH 64

#define BIAS_DEVIATION 0.1
#define OUTPUT_GAIN 0.3

#define PREDICTED_AT_ONCE (4 * TILE_ROWS)

void
density_lay_out(Density *density, Host *host, const Encoding *encoding)
{
	density->nparameters = 0;
	for (int i = 0; i <= density->nhidden; i++)
		density->layers[i] =
			dense_place(i > 0 ? density->widths[i - 1] : 0,
						i < density->nhidden ? density->widths[i]
											 : OUTPUTS_PER_COMPONENT * density->ncomponents,
						&density->nparameters);
	density->ncolumns = encoding->ncolumns;
	density->inputs = HOST_ARRAY(host, Embedding, encoding->ncolumns);
	for (int i = 0; i < encoding->ncolumns; i++)
		density->inputs[i] =
			embedding_place(i == density->measure ? 0 : (int) encoding->columns[i].ncodes,
							density->widths[0] + OUTPUTS_PER_COMPONENT * density->ncomponents,
							&density->nparameters);
}

static bool
fits_memory(const Density *density, const Host *host)
{
	size_t floats = TRAINING_COPIES * density->nparameters;

	for (int i = 0; i < density->nhidden; i++)
		floats += (size_t) PASS_COPIES * density->widths[i];
	return network_fits(host, floats);
}

Density
density_create(Host *host, const Encoding *encoding, const Options *options, int measure)
{
	Random random = training_random(options, 0);
	Density density = {
		.measure = measure,
		.ncomponents = (int) option_number(options, "components", DEFAULT_COMPONENTS),
		.slots = slots_plan(host, &encoding->columns[measure]),
	};

	density.span = density.slots.count - 1;
	density.nhidden = widths_choose(host, options, density.widths, MAX_HIDDEN_LAYERS,
									DEFAULT_LAYERS, DEFAULT_WIDTH);
	density_lay_out(&density, host, encoding);
	if (!fits_memory(&density, host))
		network_refuse(host, density.nparameters);
	density.parameters = parameters_allocate(host, density.nparameters);
	randomize(density.parameters, (size_t) density.widths[0], BIAS_DEVIATION, &random);
	for (int i = 1; i <= density.nhidden; i++)
		dense_randomize(&density.layers[i], density.parameters,
						i < density.nhidden ? sqrt(2) : OUTPUT_GAIN, &random);
	return density;
}

bool
density_extend(Density *density, Host *host, const Encoding *encoding)
{
	const Column *measure = &encoding->columns[density->measure];
	Density grown = *density;

	grown.slots = slots_lengthen(host, &density->slots, measure);
	density_lay_out(&grown, host, encoding);
	if (!fits_memory(&grown, host) || slots_are_crowded(&grown.slots, measure))
		return false;
	if (grown.nparameters > density->nparameters)
	{
		grown.parameters = parameters_allocate(host, grown.nparameters);
		memcpy(grown.parameters, density->parameters, density->inputs[0].offset * sizeof(float));
		for (int i = 0; i < density->ncolumns; i++)
			memcpy(grown.parameters + grown.inputs[i].offset,
				   density->parameters + density->inputs[i].offset,
				   sizeof(float) * density->inputs[i].tokens * density->inputs[i].width);
	}
	*density = grown;
	return true;
}

void
density_embed(const Density *density, const float *parameters, const Code *row, float *units)
{
	size_t width = (size_t) density->widths[0];

	memcpy(units, parameters, width * sizeof(float));
	for (int i = 0; i < density->ncolumns; i++)
		if (row[i] < (Code) density->inputs[i].tokens)
			vector_add(units, parameters + embedding_row(&density->inputs[i], (int) row[i]), width);
}

void
density_shortcut(const Density *density, const float *parameters, const Code *row, float *outputs)
{
	for (int i = 0; i < density->ncolumns; i++)
		if (row[i] < (Code) density->inputs[i].tokens)
			vector_add(outputs,
					   parameters + embedding_row(&density->inputs[i], (int) row[i]) +
						   density->widths[0],
					   (size_t) density->layers[density->nhidden].outputs);
}

void
density_outputs(Host *scratch, const Density *density, const Rows *rows, float *outputs)
{
	size_t noutputs = (size_t) density->layers[density->nhidden].outputs;
	int half = 0; /* a layer reads one half of a row's units, and writes the other */
	float *units[TILE_ROWS];

	for (int i = 0; i <= density->nhidden; i++)
		half = GREATER(half, density->layers[i].outputs + TILE_LANES);

	float *memory = HOST_ARRAY(scratch, float, (size_t) TILE_ROWS * 2 * half);

	for (int i = 0; i < TILE_ROWS; i++)
		units[i] = memory + (size_t) i * 2 * half;
	for (int64_t first = 0; first < rows->count; first += TILE_ROWS)
	{
		int count = (int) LESSER(rows->count - first, TILE_ROWS);
		int from = 0;

		for (int i = 0; i < count; i++)
			density_embed(density, density->parameters, rows_at(rows, first + i), units[i]);
		for (int level = 1; level <= density->nhidden; level++, from = half - from)
		{
			for (int i = 0; i < count; i++)
				relu_forward(units[i] + from, (size_t) density->layers[level].inputs);
			dense_apply(&density->layers[level], density->parameters, units, from, half - from);
		}
		for (int i = 0; i < count; i++)
			memcpy(outputs + (first + i) * noutputs, units[i] + from, noutputs * sizeof(float));
		host_check(scratch);
	}
	scratch->release(scratch, memory);
}

void
density_mixture(const Density *density, const Code *row, const float *outputs, Mixture *mixture)
{
	float sums[OUTPUTS_PER_COMPONENT * MAX_COMPONENTS];

	memcpy(sums, outputs, sizeof(float) * OUTPUTS_PER_COMPONENT * density->ncomponents);
	density_shortcut(density, density->parameters, row, sums);
	mixture_decode(mixture, sums, density->ncomponents, density->span);
}

void
density_predict(Host *scratch, const Density *density, const Rows *rows, float *masses)
{
	int nslots = density->slots.count;
	size_t noutputs = (size_t) density->layers[density->nhidden].outputs;
	float outputs[PREDICTED_AT_ONCE * OUTPUTS_PER_COMPONENT * MAX_COMPONENTS];
	Mixture mixture;

	for (int64_t first = 0; first < rows->count; first += PREDICTED_AT_ONCE)
	{
		Rows some = {rows_at(rows, first), LESSER(rows->count - first, PREDICTED_AT_ONCE),
					 rows->ncolumns};

		density_outputs(scratch, density, &some, outputs);
		for (int64_t i = 0; i < some.count; i++)
		{
			density_mixture(density, rows_at(&some, i), outputs + i * noutputs, &mixture);
			mixture_masses(&mixture, nslots, masses + (first + i) * nslots);
		}
	}
}
