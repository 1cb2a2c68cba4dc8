#include "models/completion/completion.h"

#include <math.h>

#include "models/completion/answers.h"
#include "models/completion/gather.h"
#include "models/completion/queries.h"
#include "models/completion/relevance.h"
#include "models/completion/selection.h"

#define MOST_TOTAL_ROWS 1e15

static const OptionSpec option_specs[] = {
	SPECIALTY_OPTIONS,
	{"total_rows", OPTION_INTEGER, true, 1, MOST_TOTAL_ROWS},
	{"missing_rows", OPTION_INTEGER, true, 0, MOST_TOTAL_ROWS},
	{"complete", OPTION_OBJECT, true},
	{"biased_by", OPTION_COLUMNS, true},
	TRAINING_OPTIONS,
	{"hidden", OPTION_INTEGERS, true, 1, REGRESSOR_MAX_WIDTH},
	{0},
};

Column *
completion_column(const Model *model, int column)
{
	const Relevance *next = ((const Completion *) model->state)->neighbours;
	const Encoding *encoding = model->encoding;

	while (encoding == NULL || column >= encoding->ncolumns)
	{
		column -= encoding != NULL ? encoding->ncolumns : 0;
		encoding = next++->parent;
	}
	return &encoding->columns[column];
}

static const Encoding *
parent_encoding(const Model *model, int neighbour)
{
	return ((const Completion *) model->state)->neighbours[neighbour].parent;
}

/* It draws its own sample, with the keys. */
static int64_t
sample_rows(const Options *options, int ncolumns)
{
	return 1;
}

/* The columns that the bias may follow: those named, or else the measure, or else any but keys. */
static int
suspect_columns(const Model *model, const Options *options, int *columns)
{
	const Completion *completion = model->state;
	const Option *named = option_find(options, "biased_by");
	int count = 0;

	if (named == NULL)
		named = option_find(options, "measure");
	for (int column = 0; column < model->encoding->ncolumns; column++)
	{
		bool is_suspect = named == NULL && !completion->gathered->is_key[column];

		for (int i = 0; named != NULL && i < named->count; i++)
			is_suspect |= named->numbers[i] == column;
		if (is_suspect && model->encoding->columns[column].spec.scale != SCALE_NONE)
			columns[count++] = column;
	}
	return count;
}

static void
train(Model *model, const Options *options, const Rows *sample)
{
	Completion *completion = model->state;
	Host *scratch = completion->gathered->host;
	int *columns = HOST_ARRAY(scratch, int, model->encoding->ncolumns);

	/* A count's measure only says where the bias lies. */
	model->specialty = specialty_from_options(model->host, options, AGGREGATE_AVG);
	if (model->specialty.aggregate == AGGREGATE_COUNT)
		model->specialty.measure = NO_MEASURE;
	selection_fit(model, columns, suspect_columns(model, options, columns));
	relevance_fit(model->host, completion);
	if (model->specialty.measure != NO_MEASURE)
		answerer_train(model, options);
	completion->gathered = NULL;
	scratch->close_arena(scratch);
}

static size_t
shift_size(const Relevance *relevance)
{
	return (size_t) (1 + relevance->nfeatures) * (1 + relevance->nfeatures);
}

static void
save_answerer(const Answerer *answerer, int nfeatures, Writer *writer)
{
	write_varint(writer, answerer->regressor.nlayers > 0);
	if (answerer->regressor.nlayers == 0)
		return;
	write_double(writer, answerer->centre);
	write_double(writer, answerer->spread);
	write_array(writer, answerer->offsets, nfeatures, sizeof(float));
	write_array(writer, answerer->gains, nfeatures, sizeof(float));
	regressor_save(&answerer->regressor, writer);
}

static void
save(const Model *model, Writer *writer)
{
	const Completion *completion = model->state;
	const Rows *rows = &completion->rows;

	specialty_save(model->specialty, writer);
	write_varint(writer, completion->nneighbours - 1);
	for (int i = 0; i < completion->nneighbours; i++)
	{
		const Relevance *relevance = &completion->neighbours[i];

		write_varint(writer, relevance->nfeatures);
		write_array(writer, relevance->shift, shift_size(relevance), sizeof(float));
		write_varint(writer, relevance->parent != NULL);
		if (relevance->parent != NULL)
			encoding_save(relevance->parent, writer);
		writer_section(writer);
	}
	write_varint(writer, rows->count);
	for (int64_t i = 0; i < rows->count * rows->ncolumns; i++)
		write_varint(writer, rows->codes[i]);
	write_array(writer, completion->features, rows->count * completion->nfeatures, 1);
	write_array(writer, completion->missing, rows->count, sizeof(float));
	save_answerer(&completion->answerer, completion->nfeatures, writer);
}

static float *
read_floats(Host *host, Reader *reader, size_t count)
{
	float *floats = HOST_ARRAY(host, float, count);

	read_array(reader, floats, count, sizeof(float));
	reader->damaged |= !parameters_are_finite(floats, count);
	return floats;
}

/* Returns how many columns the stored rows have, or 0 if damaged. */
static int
load_neighbours(Model *model, Reader *reader)
{
	Completion *completion = model->state;
	int ncolumns = model->encoding->ncolumns;

	completion->nneighbours = 1 + (int) read_varint(reader, MAX_NEIGHBOURS - 1);
	for (int i = 0; i < completion->nneighbours; i++)
	{
		Relevance *relevance = &completion->neighbours[i];

		relevance->first = completion->nfeatures;
		relevance->nfeatures = (int) read_varint(reader, MAX_FEATURES);
		relevance->shift = read_floats(model->host, reader, shift_size(relevance));
		completion->nfeatures += relevance->nfeatures;
		if (read_varint(reader, 1) == 0)
			continue;
		if ((relevance->parent = encoding_load(model->host, reader)) == NULL)
			return 0;
		ncolumns += relevance->parent->ncolumns;
	}
	return ncolumns;
}

static bool
load_rows(Model *model, int ncolumns, Reader *reader)
{
	Completion *completion = model->state;
	Rows *rows = &completion->rows;
	int64_t count = (int64_t) read_varint(reader, MAX_STORED_ROWS);
	Code *limits = HOST_ARRAY(model->host, Code, ncolumns);

	if (count > model->encoding->rows || (size_t) count * ncolumns > reader_left(reader))
		return false;
	for (int i = 0; i < ncolumns; i++)
		limits[i] = completion_column(model, i)->ncodes - 1;
	*rows = rows_allocate(model->host, count, ncolumns);
	for (; rows->count < count; rows->count++)
		for (int i = 0; i < ncolumns; i++)
			rows_at(rows, rows->count)[i] = (Code) read_varint(reader, limits[i]);
	completion->features = HOST_ARRAY(model->host, uint8_t, count * completion->nfeatures);
	read_array(reader, completion->features, count * completion->nfeatures, 1);
	completion->missing = read_floats(model->host, reader, count);
	completion->observed = count > 0 ? (double) model->encoding->rows / (double) count : 0;
	for (int64_t row = 0; row < count; row++)
		if (completion->missing[row] < 0 || completion->missing[row] > 2 * MOST_TOTAL_ROWS)
			return false;
	return true;
}

static bool
load_answerer(Model *model, Reader *reader)
{
	Completion *completion = model->state;
	Answerer *answerer = &completion->answerer;

	if (read_varint(reader, model->specialty.measure != NO_MEASURE) == 0)
		return true;
	answerer->centre = read_double(reader);
	answerer->spread = read_double(reader);
	answerer->offsets = read_floats(model->host, reader, completion->nfeatures);
	answerer->gains = read_floats(model->host, reader, completion->nfeatures);
	return regressor_load(&answerer->regressor, model->host, reader) &&
		   regressor_inputs(&answerer->regressor) == completion->nfeatures &&
		   isfinite(answerer->centre + answerer->spread);
}

static bool
load(Model *model, Reader *reader)
{
	model->state = HOST_NEW(model->host, Completion);
	model->specialty = specialty_load(reader, model->encoding->ncolumns, AGGREGATE_AVG);

	int ncolumns = load_neighbours(model, reader);

	return ncolumns > 0 && load_rows(model, ncolumns, reader) && load_answerer(model, reader);
}

const ModelKind completion_kind = {
	.name = "completion",
	.options = option_specs,
	.default_method = "retrain",
	.default_max_delay = 60,
	.only_when_named = true,
	.last_aggregate = AGGREGATE_AVG,
	.sample_rows = sample_rows,
	.gather = gather_rows,
	.train = train,
	.save = save,
	.load = load,
	.answer = completion_answer,
	.parent = parent_encoding,
};
