#include "models/sketch/sketch.h"

#include <math.h>

#include "core/numeric.h"
#include "models/sketch/answers.h"
#include "models/sketch/families.h"
#include "models/sketch/fit.h"
#include "models/sketch/partition.h"

#define DEFAULT_FILTERED 3
#define SAMPLE_ROWS 2000000
#define SAMPLE_CODES 12000000

/* Ranges need no code for every value, and a sketch should be small. */
#define MOST_NUMBERS 2000

/* How far positions follow the rows.  The rest gives rare values room to be told apart. */
#define ROW_WEIGHT 0.85

static const OptionSpec option_specs[] = {
	SPECIALTY_OPTIONS,
	{"workload", OPTION_FILTERS, true},
	{"filtered_columns", OPTION_INTEGER, true, 1, MAX_FILTERED},
	{"queries", OPTION_INTEGER, true, 100, 1e8},
	{"leaves", OPTION_INTEGER, true, 1, MAX_LEAVES},
	TRAINING_OPTIONS,
	{"hidden", OPTION_INTEGERS, true, 1, REGRESSOR_MAX_WIDTH},
	{0},
};

static int64_t
sample_rows(const Options *options, int ncolumns)
{
	return LESSER(SAMPLE_ROWS, SAMPLE_CODES / ncolumns);
}

static Sketch *
start_state(Model *model, Specialty specialty)
{
	Sketch *sketch = model->state = HOST_NEW(model->host, Sketch);

	sketch->specialty = model->specialty = specialty;
	sketch->ncolumns = model->encoding->ncolumns;
	return sketch;
}

static void
begin(Model *model, const Options *options)
{
	Host *host = model->host;
	Sketch *sketch = model->state;
	const Column *columns = model->encoding->columns;

	if (sketch == NULL)
		sketch = start_state(model, specialty_from_options(host, options, AGGREGATE_MEDIAN));
	else
		sketch->old_profiles =
			host_copy(host, sketch->profiles, sketch->ncolumns, sketch->ncolumns, sizeof(Profile));
	for (int i = 0; i < sketch->ncolumns; i++)
		sketch->profiles[i] = sketch->old_profiles != NULL
								  ? profile_follow(host, &columns[i], &sketch->old_profiles[i])
								  : profile_start(host, &columns[i], ROW_WEIGHT);
	sketch->most_filtered = (int) LESSER(
		option_number(options, "filtered_columns", DEFAULT_FILTERED), sketch->ncolumns);
	sketch->ntemplates = 0;
	sketch->templates = NULL;
}

static void
take_filter(void *context, Filter filter)
{
	Model *model = context;

	templates_add(model->state, model->host, filter);
}

static void
consult(Model *model, const Options *options, RowSource *source)
{
	const Option *workload = option_find(options, "workload");

	if (workload == NULL)
		return;
	source->compile(source, model->encoding, workload, take_filter, model);
	templates_finish(model->state, model->host);
}

static bool
observe(Model *model, const Rows *rows, int sign)
{
	Sketch *sketch = model->state;
	int measure = sketch->specialty.measure;

	for (int64_t row = 0; row < rows->count; row++)
	{
		const Code *codes = rows_at(rows, row);
		Scatter one = {1};

		for (int i = 0; i < sketch->ncolumns; i++)
			if (profile_slot(&sketch->profiles[i], codes[i]) == NO_SLOT)
				return false;
		if (!coding_value(sketch, model->encoding,
						  measure != NO_MEASURE ? codes[measure] : NULL_CODE, &one.mean))
			continue;
		for (int i = 0; i < sketch->ncolumns; i++)
		{
			Scatter *moments =
				profile_at(&sketch->profiles[i], sketch->profiles[i].slots[codes[i]]);

			*moments = scatter_merge(*moments, one);
		}
	}
	return true;
}

static void
finish_profiles(Model *model)
{
	Sketch *sketch = model->state;

	for (int i = 0; i < sketch->ncolumns; i++)
		profile_finish(&sketch->profiles[i]);
}

static void
train(Model *model, const Options *options, const Rows *sample)
{
	finish_profiles(model);
	sketch_fit(model, options, sample);
}

static bool
refit(Model *model, const Options *options, const Batch *batch)
{
	finish_profiles(model);
	return sketch_refit(model, options, batch);
}

static void
save(const Model *model, Writer *writer)
{
	const Sketch *sketch = model->state;

	specialty_save(sketch->specialty, writer);
	write_varint(writer, sketch->most_filtered);
	write_varint(writer, sketch->nsets);
	for (uint32_t i = 0; i < sketch->nsets; i++)
		write_varint(writer, sketch->sets[i]);
	partition_save(sketch, writer);
	for (const Leaf *leaf = sketch->leaves; leaf < sketch->leaves + sketch->nleaves; leaf++)
	{
		writer_cut(writer);
		write_double(writer, leaf->frame.rows);
		write_double(writer, leaf->frame.centre);
		write_double(writer, leaf->frame.scale);
		write_array(writer, leaf->errors, (size_t) coding_outputs(sketch) * ERROR_LEVELS,
					sizeof(float));
		regressor_save(&leaf->network, writer);
	}
	for (int i = 0; i < sketch->ncolumns; i++)
	{
		writer_section(writer);
		profile_save(&sketch->profiles[i], &model->encoding->columns[i], sketch_has_values(sketch),
					 writer);
	}
}

static bool
load_leaf(const Sketch *sketch, Leaf *leaf, Host *host, Reader *reader)
{
	Frame *frame = &leaf->frame;

	frame->rows = read_double(reader);
	frame->centre = read_double(reader);
	frame->scale = read_double(reader);
	read_array(reader, leaf->errors, (size_t) coding_outputs(sketch) * ERROR_LEVELS, sizeof(float));
	return frame->rows >= 1 && frame->scale > 0 &&
		   isfinite(frame->rows + frame->centre + frame->scale) &&
		   regressor_load(&leaf->network, host, reader) &&
		   regressor_inputs(&leaf->network) == coding_inputs(sketch) &&
		   regressor_outputs(&leaf->network) == coding_outputs(sketch);
}

static bool
load(Model *model, Reader *reader)
{
	Host *host = model->host;
	Sketch *sketch =
		start_state(model, specialty_load(reader, model->encoding->ncolumns, AGGREGATE_MEDIAN));

	if (sketch->ncolumns > MAX_SKETCH_COLUMNS || reader->damaged)
		return false;
	sketch->most_filtered = (int) read_varint(reader, MAX_FILTERED);
	sketch->nsets = (uint32_t) read_varint(reader, reader_left(reader));
	sketch->sets = HOST_ARRAY(host, ColumnSet, sketch->nsets);
	for (uint32_t i = 0; i < sketch->nsets; i++)
		sketch->sets[i] = (ColumnSet) read_varint(reader, UINT32_MAX);
	partition_load(sketch, reader);
	sketch->leaves = HOST_ARRAY(host, Leaf, sketch->nleaves);
	for (int i = 0; i < sketch->nleaves; i++)
		if (!load_leaf(sketch, &sketch->leaves[i], host, reader))
			return false;
	for (int i = 0; i < sketch->ncolumns; i++)
		if (!profile_load(&sketch->profiles[i], host, &model->encoding->columns[i],
						  sketch_has_values(sketch), reader))
			return false;
	return true;
}

const ModelKind sketch_kind = {
	.name = "sketch",
	.options = option_specs,
	.default_method = "finetune",
	.default_max_delay = NETWORK_MAX_DELAY,
	.most_numbers = MOST_NUMBERS,
	.most_columns = MAX_SKETCH_COLUMNS,
	.last_aggregate = AGGREGATE_MEDIAN,
	.sample_rows = sample_rows,
	.begin = begin,
	.observe = observe,
	.consult = consult,
	.train = train,
	.refit = refit,
	.save = save,
	.load = load,
	.answer = sketch_answer,
};
