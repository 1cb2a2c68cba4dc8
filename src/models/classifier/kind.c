#include "models/classifier/classifier.h"

#include <math.h>

#include "models/classifier/resnet.h"
#include "nn/shape.h"
#include "nn/training.h"

static const OptionSpec option_specs[] = {
	{"target", OPTION_COLUMNS, true},
	TRAINING_OPTIONS,
	{"hidden", OPTION_INTEGERS, true, 1, RESNET_MAX_WIDTH},
	{"weight_decay", OPTION_REAL, true, 0, 10},
	{0},
};

static void
train(Model *model, const Options *options, const Rows *sample)
{
	Resnet *resnet = model->state = HOST_NEW(model->host, Resnet);
	Host *scratch = model->host->open_arena(model->host);

	*resnet = resnet_create(model->host, model->encoding, options);
	if (option_find(options, "epochs") == NULL)
		resnet->epochs = resnet_choose_epochs(scratch, resnet, model->encoding, options, sample);
	scratch->close_arena(scratch);
	scratch = model->host->open_arena(model->host);

	Deck deck = deck_of_rows(scratch, sample);

	train_network(resnet_network(scratch, resnet, model->encoding), options, &deck);
	scratch->close_arena(scratch);
}

static bool
settle(Model *model, const Options *options)
{
	resnet_settle(model->state);
	return true;
}

static Network *
open_network(Host *scratch, Model *model)
{
	if (!resnet_extend(model->state, model->host, model->encoding))
		return NULL;
	return resnet_network(scratch, model->state, model->encoding);
}

static void
save(const Model *model, Writer *writer)
{
	const Resnet *resnet = model->state;

	write_varint(writer, resnet->target);
	write_double(writer, resnet->epochs);
	write_double(writer, resnet->weight_decay);
	widths_save(resnet->widths, resnet->nblocks, writer);
	features_save(&resnet->features, writer);
	parameters_save(resnet->parameters, resnet->nparameters, writer);
}

static bool
load(Model *model, Reader *reader)
{
	const Encoding *encoding = model->encoding;
	Resnet *resnet = model->state = HOST_NEW(model->host, Resnet);

	resnet->target = (int) read_varint(reader, encoding->ncolumns - 1);
	resnet->epochs = read_double(reader);
	resnet->weight_decay = read_double(reader);
	resnet->nblocks = widths_load(resnet->widths, RESNET_MAX_BLOCKS, RESNET_MAX_WIDTH, reader);
	if (!isfinite(resnet->epochs + resnet->weight_decay) ||
		!features_load(&resnet->features, model->host, encoding, resnet->widths[0], reader) ||
		!resnet_lay_out(resnet, encoding))
		return false;
	resnet->parameters = parameters_load(model->host, reader, resnet->nparameters);
	if (resnet->parameters == NULL)
		return false;
	resnet->knots = host_aligned_array(model->host, resnet->features.lines_end, sizeof(float));
	resnet_settle(resnet);
	return true;
}

/* That of the row's class, given the rest.  A row without one claims nothing. */
static void
score(Scorer *scorer, Host *scratch, const Encoding *known, const Rows *rows, double *logs)
{
	const Model *model = scorer->model;
	const Resnet *resnet = model->state;
	Place places[MAX_COLUMNS];
	float probabilities[MAX_CLASSES];

	for (int64_t i = 0; i < rows->count; i++)
	{
		Code code = rows_at(rows, i)[resnet->target];

		if (code == NULL_CODE)
			logs[i] = 0;
		else if (code >= model->encoding->columns[resnet->target].ncodes)
			logs[i] = log(UNSEEN_ROWS / (double) (model->encoding->rows + 1));
		else
		{
			features_place_codes(&resnet->features, known, rows_at(rows, i), places);
			resnet_predict(resnet, places, probabilities);
			logs[i] = log((double) probabilities[code - 1]);
		}
		host_check(scratch);
	}
}

static Scorer *
start_scorer(Host *host, const Model *model)
{
	return host_copy(host, &(Scorer){score, model}, 1, 1, sizeof(Scorer));
}

static int
target(const Model *model)
{
	return ((const Resnet *) model->state)->target;
}

static void
predict(const Model *model, const Value *row, float *probabilities)
{
	const Resnet *resnet = model->state;
	Place places[MAX_COLUMNS];

	features_place_values(&resnet->features, model->encoding, row, places);
	probabilities[NULL_CODE] = 0;
	resnet_predict(resnet, places, probabilities + 1);
}

const ModelKind classifier_kind = {
	.name = "classifier",
	.options = option_specs,
	.default_method = "finetune",
	.default_max_delay = NETWORK_MAX_DELAY,
	.sample_rows = network_sample_rows,
	.train = train,
	.settle = settle,
	.save = save,
	.load = load,
	.network = open_network,
	.scorer = start_scorer,
	.target = target,
	.predict = predict,
};
