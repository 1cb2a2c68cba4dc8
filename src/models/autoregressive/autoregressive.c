#include "models/autoregressive/autoregressive.h"

#include "models/autoregressive/made.h"
#include "nn/training.h"

static const OptionSpec option_specs[] = {
	TRAINING_OPTIONS,
	{"hidden", OPTION_INTEGERS, true, 1, MAX_WIDTH},
	{0},
};

static void
train(Model *model, const Options *options, const Rows *sample)
{
	model->state = made_create(model->host, model->encoding, options, model->most_parameters);

	Host *scratch = model->host->open_arena(model->host);
	Deck deck = deck_of_rows(scratch, sample);

	train_network(made_network(scratch, model->state, model->encoding), options, &deck);
	scratch->close_arena(scratch);
}

static Network *
open_network(Host *scratch, Model *model)
{
	Made *made = made_extend(model->host, model->state, model->encoding);

	if (made == NULL)
		return NULL;
	model->state = made;
	return made_network(scratch, made, model->encoding);
}

static void
save(const Model *model, Writer *writer)
{
	const Made *made = model->state;

	write_varint(writer, made->token_limit);
	write_varint(writer, made->nwidths);
	for (int i = 0; i < made->nwidths; i++)
		write_varint(writer, made->widths[i]);
	for (const Link *link = made->links; link < made->links + made->nlinks; link++)
	{
		write_varint(writer, link->column);
		write_varint(writer, link->demand);
		tokens_save(&link->tokens, writer);
	}
	parameters_save(made->parameters, made->nparameters, writer);
}

static bool
load_shape(Made *made, Host *host, const Encoding *encoding, Reader *reader)
{
	bool linked[MAX_COLUMNS] = {0};

	made->token_limit = (int) read_varint(reader, MAX_TOKENS / 2);
	made->nwidths = (int) read_varint(reader, MAX_WIDTHS);
	for (int i = 0; i < made->nwidths; i++)
		made->widths[i] = (int) read_varint(reader, MAX_WIDTH);
	made->nlinks = encoding->ncolumns;
	made->links = HOST_ARRAY(host, Link, made->nlinks);
	for (Link *link = made->links; link < made->links + made->nlinks; link++)
	{
		link->column = (int) read_varint(reader, made->nlinks - 1);
		link->demand = (int) read_varint(reader, MAX_DEMAND);
		if (linked[link->column] || link->demand == 0 ||
			!tokens_load(&link->tokens, host, &encoding->columns[link->column], reader))
			return false;
		linked[link->column] = true;
	}
	return !reader->damaged && made->token_limit > 0 && made->nwidths > 0 && made->nlinks > 0;
}

static bool
load(Model *model, Reader *reader)
{
	Made *made = HOST_NEW(model->host, Made);

	if (!load_shape(made, model->host, model->encoding, reader))
		return false;
	made_lay_out(made, model->host);
	made->parameters = parameters_load(model->host, reader, made->nparameters);
	model->state = made;
	return made->parameters != NULL;
}

const ModelKind autoregressive_kind = {
	.name = "autoregressive",
	.options = option_specs,
	.default_method = "finetune",
	.default_max_delay = NETWORK_MAX_DELAY,
	.sample_rows = network_sample_rows,
	.train = train,
	.save = save,
	.load = load,
	.network = open_network,
	.tabulate = made_tabulate,
	.belief = made_belief,
	.scorer = made_scorer,
	.sample = made_sample,
};
