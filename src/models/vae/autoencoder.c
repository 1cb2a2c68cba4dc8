/* The shape of the networks: choosing it, laying it out, and growing it for new values. */
#include "models/vae/autoencoder.h"

#include <math.h>
#include <string.h>

#include "core/numeric.h"
#include "nn/shape.h"
#include "nn/training.h"

#define DEFAULT_MODES 16
#define DEFAULT_COMPONENTS 64
#define DEFAULT_LAYERS 2
#define UNITS_PER_FIELD 4
#define LEAST_DEFAULT_WIDTH 128
#define MOST_DEFAULT_WIDTH 512
#define LEAST_DEFAULT_LATENT 8
#define MOST_DEFAULT_LATENT 64

/* Noisy points would teach the decoder to ignore them, and it does not recover from that. */
#define FIRST_LOG_DEVIATION (-3.0F)

#define COLUMN_TOKENS 256
#define LEAST_COLUMN_TOKENS 8

/* Training time goes by the units of all columns.  Each column raises this by its least. */
#define TABLE_UNITS 768

static void
stack_add(Stack *stack, int inputs, int outputs, size_t *nparameters)
{
	stack->layers[stack->nlayers++] = dense_place(inputs, outputs, nparameters);
}

static const Dense *
output_layer(const Autoencoder *vae)
{
	return &vae->decoder.layers[vae->nwidths];
}

/* What does not depend on the fields comes first, and so keeps its place as they grow. */
void
autoencoder_lay_out(Autoencoder *vae)
{
	int top = vae->nwidths - 1;

	vae->nparameters = 0;
	vae->nunits = vae->most_cells = vae->encoder.nlayers = vae->decoder.nlayers = 0;
	for (Field *field = vae->fields; field < vae->fields + vae->nfields; field++)
	{
		field->first_unit = vae->nunits;
		vae->nunits += field_units(field);
		vae->most_cells = GREATER(vae->most_cells, field_cells(field));
	}
	vae->prior = embedding_place(vae->ncomponents, 2 * vae->latent + 1, &vae->nparameters);
	for (int i = 0; i <= top; i++)
		stack_add(&vae->encoder, vae->widths[i], i < top ? vae->widths[i + 1] : 2 * vae->latent,
				  &vae->nparameters);
	for (int i = top; i >= 0; i--)
		stack_add(&vae->decoder, i < top ? vae->widths[i + 1] : vae->latent, vae->widths[i],
				  &vae->nparameters);
	stack_add(&vae->decoder, vae->widths[0], vae->nunits, &vae->nparameters);
	vae->input = embedding_place(vae->nunits + 1, vae->widths[0], &vae->nparameters);
	vae->sharpness = embedding_place(vae->nunits, 1, &vae->nparameters).offset;
}

static bool
fits_memory(const Autoencoder *vae, const Host *host)
{
	size_t units =
		(size_t) vae->nunits + (size_t) 4 * vae->latent + vae->most_cells + vae->ncomponents;

	for (int i = 0; i < vae->nwidths; i++)
		units += (size_t) 3 * vae->widths[i];
	return network_fits(host, TRAINING_COPIES * vae->nparameters + 3 * units * PASS_EXAMPLES);
}

static void
choose_widths(Autoencoder *vae, Host *host, const Options *options)
{
	vae->latent = (int) option_number(
		options, "latent", CLAMP(3 * vae->nfields / 2, LEAST_DEFAULT_LATENT, MOST_DEFAULT_LATENT));
	vae->ncomponents = (int) option_number(options, "components", DEFAULT_COMPONENTS);
	vae->nwidths = widths_choose(
		host, options, vae->widths, VAE_MAX_LAYERS, DEFAULT_LAYERS,
		CLAMP(UNITS_PER_FIELD * vae->nfields, LEAST_DEFAULT_WIDTH, MOST_DEFAULT_WIDTH));
}

double
class_rows(const Field *field, int label)
{
	double rows = 0;

	if (!field->has_modes)
		return field->rows[label];
	for (Code cell = field->classes.starts[label]; cell < field->classes.starts[label + 1]; cell++)
		rows += field->rows[cell];
	return rows;
}

static void
centre_field(const Autoencoder *vae, const Field *field)
{
	bool is_held[MAX_TOKENS];

	for (int label = 0; label < field->classes.count; label++)
		is_held[label] = class_rows(field, label) > 0;
	dense_centre(output_layer(vae), vae->parameters, field->first_unit, field->classes.count,
				 is_held);
}

void
autoencoder_centre(const Autoencoder *vae)
{
	for (int i = 0; i < vae->nfields; i++)
		centre_field(vae, &vae->fields[i]);
}

void
autoencoder_start_bias(const Autoencoder *vae, const Field *field, int label, int64_t table_rows)
{
	vae->parameters[dense_row(output_layer(vae), vae->widths[0]) + field->first_unit + label] =
		(float) log((class_rows(field, label) + UNSEEN_ROWS) / ((double) table_rows + 1));
}

void
autoencoder_fill_unit(const Autoencoder *vae, float *parameters, int unit, float value)
{
	for (int i = 0; i < vae->widths[0]; i++)
	{
		parameters[embedding_row(&vae->input, unit) + i] = value;
		parameters[dense_row(output_layer(vae), i) + unit] = value;
	}
	parameters[vae->sharpness + unit] = value;
}

void
autoencoder_clear_class(const Autoencoder *vae, const Field *field, int label, int64_t table_rows)
{
	autoencoder_fill_unit(vae, vae->parameters, field->first_unit + label, 0);
	autoencoder_start_bias(vae, field, label, table_rows);
}

static void
draw_parameters(Autoencoder *vae, const Encoding *encoding, Random *random)
{
	const Dense *top = &vae->encoder.layers[vae->nwidths - 1];

	randomize(vae->parameters + vae->input.offset, (size_t) vae->nunits * vae->input.width,
			  0.5 / sqrt(vae->nfields), random);
	for (int i = 0; i < vae->nwidths; i++)
	{
		dense_randomize(&vae->encoder.layers[i], vae->parameters, 1, random);
		dense_randomize(&vae->decoder.layers[i], vae->parameters, sqrt(2), random);
	}
	for (int k = 0; k < vae->ncomponents; k++)
		randomize(vae->parameters + embedding_row(&vae->prior, k), vae->latent, 1, random);
	for (int i = vae->latent; i < top->outputs; i++)
		vae->parameters[dense_row(top, top->inputs) + i] = FIRST_LOG_DEVIATION;
	for (const Field *field = vae->fields; field < vae->fields + vae->nfields; field++)
		for (int label = 0; label < field->classes.count; label++)
			autoencoder_start_bias(vae, field, label, encoding->rows);
}

Autoencoder *
autoencoder_create(Host *host, const Encoding *encoding, const Options *options)
{
	Autoencoder *vae = HOST_NEW(host, Autoencoder);
	Random random = training_random(options, 0);
	int mode_limit = (int) option_number(options, "modes", DEFAULT_MODES);

	vae->nfields = encoding->ncolumns;
	vae->fields = HOST_ARRAY(host, Field, vae->nfields);
	choose_widths(vae, host, options);
	for (vae->token_limit = COLUMN_TOKENS;; vae->token_limit /= 2)
	{
		for (int i = 0; i < vae->nfields; i++)
		{
			if (!vae->fields[i].has_modes || vae->token_limit < mode_limit)
				vae->fields[i] =
					field_plan(host, &encoding->columns[i], mode_limit, vae->token_limit);
			host_check(host);
		}
		autoencoder_lay_out(vae);

		bool is_least = vae->token_limit <= LEAST_COLUMN_TOKENS;

		if (fits_memory(vae, host) &&
			(is_least || vae->nunits <= TABLE_UNITS + LEAST_COLUMN_TOKENS * vae->nfields))
			break;
		if (is_least)
			host_fail(host, FAILURE_LIMIT,
					  "Raise unlearn.training_memory, or lower \"hidden\" or \"latent\".",
					  "an autoencoder of %zu parameters does not fit in the memory for training",
					  vae->nparameters);
	}
	vae->parameters = parameters_allocate(host, vae->nparameters);
	draw_parameters(vae, encoding, &random);
	return vae;
}

static void
copy_units(Autoencoder *to, int first, const Autoencoder *from, int old_first, int count)
{
	size_t size = count * sizeof(float);

	memcpy(to->parameters + embedding_row(&to->input, first),
		   from->parameters + embedding_row(&from->input, old_first), size * from->input.width);
	for (int i = 0; i <= from->widths[0]; i++)
		memcpy(to->parameters + dense_row(output_layer(to), i) + first,
			   from->parameters + dense_row(output_layer(from), i) + old_first, size);
	memcpy(to->parameters + to->sharpness + first, from->parameters + from->sharpness + old_first,
		   size);
}

Autoencoder *
autoencoder_extend(Host *host, const Autoencoder *vae, const Encoding *encoding)
{
	Autoencoder *grown = host_copy(host, vae, 1, 1, sizeof(Autoencoder));

	grown->fields = host_copy(host, vae->fields, vae->nfields, vae->nfields, sizeof(Field));
	for (int i = 0; i < vae->nfields; i++)
		if (!field_extend(&grown->fields[i], host, &encoding->columns[i], vae->token_limit))
			return NULL;
	autoencoder_lay_out(grown);
	if (!fits_memory(grown, host))
		return NULL;
	if (grown->nunits == vae->nunits)
		return grown;
	grown->parameters = parameters_allocate(host, grown->nparameters);
	memcpy(grown->parameters, vae->parameters, output_layer(vae)->offset * sizeof(float));
	memcpy(grown->parameters + embedding_row(&grown->input, grown->nunits),
		   vae->parameters + embedding_row(&vae->input, vae->nunits),
		   vae->input.width * sizeof(float));
	for (int i = 0; i < vae->nfields; i++)
	{
		const Field *old = &vae->fields[i];
		const Field *new = &grown->fields[i];

		copy_units(grown, new->first_unit, vae, old->first_unit, field_units(old));

		/* Until it is tuned it believes what it did, and so can be a teacher. */
		centre_field(grown, new);
		for (int label = old->classes.count; label < new->classes.count; label++)
			autoencoder_clear_class(grown, new, label, encoding->rows);
	}
	return grown;
}
