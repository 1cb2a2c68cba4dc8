#include "models/vae/decoder.h"

#include "core/numeric.h"
#include "models/vae/offsets.h"
#include "nn/blas.h"
#include "nn/softmax.h"

Decoder
decoder_start(Host *scratch, const Autoencoder *vae)
{
	Signals signals = signals_allocate(scratch, &vae->decoder);
	Prior prior = prior_allocate(scratch, vae);

	blas_open(scratch);
	prior_read(&prior);
	return (Decoder){.vae = vae,
					 .prior = prior,
					 .points = signals.units[0],
					 .signals = signals,
					 .classes = pass_array(scratch, vae->most_cells),
					 .cells = pass_array(scratch, vae->most_cells)};
}

void
decoder_run(Decoder *decoder, int count)
{
	const Autoencoder *vae = decoder->vae;

	decoder->count = count;
	stack_forward(&vae->decoder, vae->parameters, &decoder->signals, count);
}

void
decoder_run_prior(Decoder *decoder, int count, Random *random)
{
	prior_draw(&decoder->prior, count, random, decoder->points);
	decoder_run(decoder, count);
}

/* Sets the probabilities of a field's classes, and returns the offsets, if it has modes. */
static Offsets
decode_field(Decoder *decoder, const Field *field)
{
	const Autoencoder *vae = decoder->vae;
	const float *outputs = decoder->signals.outputs;
	size_t count = decoder->count;
	float norms[PASS_EXAMPLES];

	softmax(outputs + field->first_unit * count, field->classes.count, count, 1, decoder->classes,
			norms);
	return (Offsets){field, decoder->count, outputs + field_offset_unit(field) * count,
					 vae->parameters + vae->sharpness + field->first_unit};
}

float *
decoder_cells(Decoder *decoder, const Field *field)
{
	Offsets offsets = decode_field(decoder, field);

	if (!field->has_modes)
		return decoder->classes;
	offsets_spread(&offsets, decoder->classes, decoder->cells);
	return decoder->cells;
}

void
decoder_chances(Decoder *decoder, const Field *field, const int *cells, float *chances)
{
	Offsets offsets = decode_field(decoder, field);

	for (int i = 0; i < decoder->count; i++)
	{
		int label = field->has_modes ? field->cells[cells[i]].label : cells[i];

		chances[i] = decoder->classes[label * decoder->count + i];
	}
	if (field->has_modes)
		offsets_narrow(&offsets, cells, chances);
}

VECTORIZED void
weigh_cells(const float *cells, const float *weights, int ncells, int count, float *restrict sums)
{
	for (int i = 0; i < count; i++)
		sums[i] = 0;
	for (int cell = 0; cell < ncells; cell++, cells += count)
		for (int i = 0; i < count; i++)
			sums[i] += weights[cell] * cells[i];
}
