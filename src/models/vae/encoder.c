#include "models/vae/encoder.h"

#include <string.h>

#include "core/numeric.h"
#include "nn/blas.h"
#include "nn/vector_math.h"

/* Gives offsets about the spread of the other inputs. */
#define OFFSET_GAIN 0.5F

Inputs
inputs_allocate(Host *scratch, const Autoencoder *vae)
{
	return (Inputs){.vae = vae,
					.cells = host_array(scratch, vae->nfields, sizeof(int[PASS_EXAMPLES])),
					.by_example = pass_array(scratch, vae->input.width)};
}

void
inputs_read(Inputs *inputs, const Encoding *encoding, const Code *rows, int count)
{
	const Autoencoder *vae = inputs->vae;

	inputs->count = count;
	for (int i = 0; i < vae->nfields; i++)
		for (int row = 0; row < count; row++)
		{
			Code code = rows[(size_t) row * vae->nfields + i];

			inputs->cells[i][row] =
				code < encoding->columns[i].ncodes ? field_cell_of(&vae->fields[i], code) : NO_CELL;
		}
}

/*
 * Adds a class's vector and `size` times an offset's to the hidden units, or with a gradient, adds
 * the units to theirs.  With no size there may be no offset.
 */
static inline void
visit_pair(size_t label, size_t offset, float size, int width, float *restrict hidden,
		   const float *restrict parameters, float *restrict gradient)
{
	if (gradient != NULL && size != 0)
#pragma omp simd
		for (int i = 0; i < width; i++)
		{
			gradient[label + i] += hidden[i];
			gradient[offset + i] += size * hidden[i];
		}
	else if (gradient != NULL)
		for (int i = 0; i < width; i++)
			gradient[label + i] += hidden[i];
	else if (size != 0)
		for (int i = 0; i < width; i++)
			hidden[i] = hidden[i] + parameters[label + i] + size * parameters[offset + i];
	else
		for (int i = 0; i < width; i++)
			hidden[i] += parameters[label + i];
}

/* A field at a time, so that its few vectors stay in the first cache. */
VECTORIZED static void
visit_vectors(const Inputs *inputs, const float *parameters, float *gradient)
{
	const Autoencoder *vae = inputs->vae;
	const Embedding *input = &vae->input;
	size_t width = (size_t) input->width;

	for (int row = 0; row < inputs->count; row++)
		visit_pair(embedding_row(input, vae->nunits), 0, 0, input->width,
				   inputs->by_example + row * width, parameters, gradient);
	for (int i = 0; i < vae->nfields; i++)
	{
		const Field *field = &vae->fields[i];

		for (int row = 0; row < inputs->count; row++)
		{
			if (inputs->cells[i][row] == NO_CELL)
				continue;

			const Cell *cell = &field->cells[inputs->cells[i][row]];

			visit_pair(embedding_row(input, field->first_unit + cell->label),
					   embedding_row(input, field_offset_unit(field)), OFFSET_GAIN * cell->middle,
					   input->width, inputs->by_example + row * width, parameters, gradient);
		}
	}
}

void
encoder_forward(const Inputs *inputs, const float *parameters, const Signals *signals)
{
	const Autoencoder *vae = inputs->vae;
	size_t size = (size_t) vae->input.width * inputs->count;

	memset(inputs->by_example, 0, size * sizeof(float));
	visit_vectors(inputs, parameters, NULL);
	blas_transpose(signals->units[0], inputs->by_example, inputs->count, vae->input.width);
	relu_forward(signals->units[0], size);
	stack_forward(&vae->encoder, parameters, signals, inputs->count);
}

void
encoder_backward(const Inputs *inputs, float *gradient, const Signals *signals,
				 const Signals *deltas)
{
	const Autoencoder *vae = inputs->vae;

	stack_backward(&vae->encoder, vae->parameters, gradient, signals, deltas, inputs->count);
	relu_backward(signals->units[0], deltas->units[0], (size_t) vae->input.width * inputs->count);
	blas_transpose(inputs->by_example, deltas->units[0], vae->input.width, inputs->count);
	visit_vectors(inputs, vae->parameters, gradient);
}

VECTORIZED void
place_points(const float *outputs, const float *noise, size_t size, float *restrict points)
{
	for (size_t i = 0; i < size; i++)
		points[i] = outputs[i] + expf(outputs[size + i]) * noise[i];
}
