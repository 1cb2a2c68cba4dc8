#include "models/mdn/mdn.h"

#include "models/mdn/answers.h"
#include "models/mdn/density.h"
#include "models/mdn/polish.h"
#include "nn/shape.h"
#include "nn/training.h"

static const OptionSpec option_specs[] = {
	{"measure", OPTION_COLUMNS, true},
	TRAINING_OPTIONS,
	{"hidden", OPTION_INTEGERS, true, 1, MAX_HIDDEN_WIDTH},
	{"components", OPTION_INTEGER, true, 1, MAX_COMPONENTS},
	{0},
};

static void
start_state(Model *model, int measure)
{
	Mdn *mdn = model->state = HOST_NEW(model->host, Mdn);

	mdn->frequencies = frequencies_start(model->host, model->encoding->ncolumns, measure);
}

static void
begin(Model *model, const Options *options)
{
	const Option *measure = option_find(options, "measure");

	if (measure == NULL || measure->count != 1)
		host_fail(model->host, FAILURE_OPTION, NULL, "option \"measure\" must name one column");
	start_state(model, (int) measure->numbers[0]);
}

static bool
observe(Model *model, const Rows *rows, int sign)
{
	Frequencies *frequencies = &((Mdn *) model->state)->frequencies;

	for (int64_t row = 0; row < rows->count; row++)
	{
		uint32_t combination = frequencies_add(frequencies, rows_at(rows, row), sign);

		if (frequencies->counts[combination] < 0)
			return false;
	}
	return true;
}

static void
train(Model *model, const Options *options, const Rows *sample)
{
	Mdn *mdn = model->state;

	/* Too many combinations are refused here, before the long part. */
	frequencies_settle(&mdn->frequencies);
	mdn->density = density_create(model->host, model->encoding, options, mdn->frequencies.measure);

	Host *scratch = model->host->open_arena(model->host);
	Deck deck = deck_of_rows(scratch, sample);
	Network *network = density_network(scratch, &mdn->density, model->encoding);

	train_network(network, options, &deck);
	density_polish(scratch, &mdn->density, sample,
				   training_schedule(network, options, sample->count).examples);
	scratch->close_arena(scratch);
}

static bool
settle(Model *model, const Options *options)
{
	Mdn *mdn = model->state;
	Density *density = &mdn->density;

	slots_shorten(&density->slots, &model->encoding->columns[density->measure], density->span + 1);
	frequencies_settle(&mdn->frequencies);
	mdn_integrate(model);
	return true;
}

static Network *
open_network(Host *scratch, Model *model)
{
	Density *density = &((Mdn *) model->state)->density;

	if (!density_extend(density, model->host, model->encoding))
		return NULL;
	return density_network(scratch, density, model->encoding);
}

static void
save(const Model *model, Writer *writer)
{
	const Mdn *mdn = model->state;
	const Density *density = &mdn->density;

	write_varint(writer, density->measure);
	write_varint(writer, density->ncomponents - 1);
	widths_save(density->widths, density->nhidden, writer);
	write_varint(writer, density->span - 1);
	slots_save(&density->slots, writer);
	writer_section(writer);
	frequencies_save(&mdn->frequencies, writer);
	parameters_save(density->parameters, density->nparameters, writer);
}

static bool
load(Model *model, Reader *reader)
{
	const Encoding *encoding = model->encoding;

	start_state(model, (int) read_varint(reader, encoding->ncolumns - 1));

	Mdn *mdn = model->state;
	Density *density = &mdn->density;

	density->measure = mdn->frequencies.measure;
	density->ncomponents = 1 + (int) read_varint(reader, MAX_COMPONENTS - 1);
	density->nhidden = widths_load(density->widths, MAX_HIDDEN_LAYERS, MAX_HIDDEN_WIDTH, reader);
	density->span = 1 + (int) read_varint(reader, MAX_SLOTS - 2);
	if (!slots_load(&density->slots, model->host, &encoding->columns[density->measure], reader) ||
		!frequencies_load(&mdn->frequencies, encoding, reader))
		return false;
	density_lay_out(density, model->host, encoding);
	density->parameters = parameters_load(model->host, reader, density->nparameters);
	if (density->parameters == NULL)
		return false;
	mdn_integrate(model);
	return true;
}

const ModelKind mdn_kind = {
	.name = "mdn",
	.options = option_specs,
	.default_method = "finetune",
	.default_max_delay = NETWORK_MAX_DELAY,
	.has_measure = true,
	.sample_rows = network_sample_rows,
	.begin = begin,
	.observe = observe,
	.train = train,
	.settle = settle,
	.save = save,
	.load = load,
	.network = open_network,
	.tabulate = mdn_tabulate,
	.belief = mdn_belief,
	.scorer = mdn_scorer,
};
