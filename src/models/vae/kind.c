#include "models/vae/vae.h"

#include "models/vae/evidence.h"
#include "models/vae/learner.h"
#include "models/vae/margins.h"
#include "models/vae/sampler.h"
#include "nn/shape.h"
#include "nn/training.h"

static const OptionSpec option_specs[] = {
	TRAINING_OPTIONS,
	{"hidden", OPTION_INTEGERS, true, 1, VAE_MAX_WIDTH},
	{"latent", OPTION_INTEGER, true, 1, VAE_MAX_LATENT},
	{"components", OPTION_INTEGER, true, 1, VAE_MAX_COMPONENTS},
	{"modes", OPTION_INTEGER, true, 1, MAX_MODES},
	{0},
};

static void
train(Model *model, const Options *options, const Rows *sample)
{
	Host *scratch = model->host->open_arena(model->host);
	Deck deck = deck_of_rows(scratch, sample);

	model->state = autoencoder_create(model->host, model->encoding, options);

	Network *network = autoencoder_network(scratch, model->state, model->encoding);

	train_network(network, options, &deck);
	network->prune(network);
	scratch->close_arena(scratch);
}

static bool
settle(Model *model, const Options *options)
{
	Host *scratch = model->host->open_arena(model->host);

	margins_fit(scratch, model->state, model->encoding);
	scratch->close_arena(scratch);
	return true;
}

static Network *
open_network(Host *scratch, Model *model)
{
	Autoencoder *vae = autoencoder_extend(model->host, model->state, model->encoding);

	if (vae == NULL)
		return NULL;
	model->state = vae;
	return autoencoder_network(scratch, vae, model->encoding);
}

static void
save(const Model *model, Writer *writer)
{
	const Autoencoder *vae = model->state;

	write_varint(writer, vae->token_limit - 2);
	write_varint(writer, vae->latent - 1);
	write_varint(writer, vae->ncomponents - 1);
	widths_save(vae->widths, vae->nwidths, writer);
	for (int i = 0; i < vae->nfields; i++)
		field_save(&vae->fields[i], writer);
	parameters_save(vae->parameters, vae->nparameters, writer);
}

static bool
load(Model *model, Reader *reader)
{
	Autoencoder *vae = model->state = HOST_NEW(model->host, Autoencoder);

	vae->token_limit = 2 + (int) read_varint(reader, MAX_TOKENS / 2 - 2);
	vae->latent = 1 + (int) read_varint(reader, VAE_MAX_LATENT - 1);
	vae->ncomponents = 1 + (int) read_varint(reader, VAE_MAX_COMPONENTS - 1);
	vae->nwidths = widths_load(vae->widths, VAE_MAX_LAYERS, VAE_MAX_WIDTH, reader);
	vae->nfields = model->encoding->ncolumns;
	vae->fields = HOST_ARRAY(model->host, Field, vae->nfields);
	for (int i = 0; i < vae->nfields; i++)
		if (!field_load(&vae->fields[i], model->host, &model->encoding->columns[i], reader))
			return false;
	autoencoder_lay_out(vae);
	vae->parameters = parameters_load(model->host, reader, vae->nparameters);
	return vae->parameters != NULL;
}

const ModelKind vae_kind = {
	.name = "vae",
	.options = option_specs,
	.default_method = "finetune",
	.default_max_delay = NETWORK_MAX_DELAY,
	.lacks_scrub = true,
	.sample_rows = network_sample_rows,
	.train = train,
	.settle = settle,
	.save = save,
	.load = load,
	.network = open_network,
	.belief = vae_belief,
	.scorer = vae_scorer,
	.sample = vae_sample,
};
