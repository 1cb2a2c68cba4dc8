#include "update/update.h"

#include <string.h>

#include "core/numeric.h"
#include "core/survey.h"

#define MODEL_MAGIC 0x6e726c75 /* "ulrn" */
#define MODEL_FORMAT 1
#define MAX_KIND_NAME 63

#define CODES_PER_BATCH 65536

/* Erased and appended codes are out of order, so a column with this many more is planned anew. */
#define SPARE_CODES 2048

/* Hands rows to a kind's `apply` in batches. */
typedef struct Feed
{
	Model *model;
	Rows rows;
	int64_t capacity;
	int sign;
	bool counted; /* the encoding has them already */
	bool consistent;
} Feed;

static Feed
feed_start(Model *model, bool counted)
{
	int ncolumns = model->encoding->ncolumns;
	int64_t capacity = CODES_PER_BATCH / ncolumns;

	return (Feed){model, rows_allocate(model->host, capacity, ncolumns), capacity, 1, counted,
				  true};
}

static void
feed_flush(Feed *feed)
{
	if (feed->rows.count > 0 && feed->consistent)
		feed->consistent = feed->model->kind->apply(feed->model, &feed->rows, feed->sign);
	feed->rows.count = 0;
}

static void
feed_row(void *context, const Value *row)
{
	Feed *feed = context;
	Code *codes = rows_at(&feed->rows, feed->rows.count++);

	if (feed->counted)
		encoding_encode_row(feed->model->encoding, row, codes);
	else
		encoding_count_row(feed->model->encoding, row, feed->sign, codes);
	if (feed->rows.count == feed->capacity)
		feed_flush(feed);
}

static uint64_t
seed_of(const Options *options)
{
	return (uint64_t) (int64_t) option_number(options, "seed", 0);
}

/* `share` is the part of the training memory that the sample may take. */
static int64_t
sample_limit(const Model *model, const Options *options, int ncolumns, double share)
{
	double affordable = share * (double) model->host->memory / (double) (ncolumns * sizeof(Code));

	return LESSER(model->kind->sample_rows(options, ncolumns), (int64_t) affordable);
}

Model *
update_train(Host *host, const ModelKind *kind, const Options *options, RowSource *source)
{
	Model *model = HOST_NEW(host, Model);
	Rows sample;

	model->host = host;
	model->kind = kind;
	model->encoding =
		survey_table(host, source, sample_limit(model, options, source->ncolumns, 0.5),
					 seed_of(options), &sample);

	bool streams = kind->apply != NULL && sample.count < model->encoding->rows;

	if (!streams)
		source->finish(source);
	kind->train(model, options, &sample);
	if (streams)
	{
		Feed feed = feed_start(model, true);

		source->scan(source, feed_row, &feed);
		feed_flush(&feed);
		source->finish(source);
	}
	else if (kind->apply != NULL)
		kind->apply(model, &sample, 1);
	if (kind->apply != NULL)
		kind->settle(model, options);
	host->release(host, sample.codes);
	return model;
}

static bool
columns_are_outgrown(const Encoding *encoding)
{
	for (int i = 0; i < encoding->ncolumns; i++)
		if (encoding->columns[i].ncodes > 2 * encoding->columns[i].ordered + SPARE_CODES)
			return true;
	return false;
}

static Outcome
subtract_changes(Model *model, const Options *options, RowSource *source)
{
	Feed feed = feed_start(model, false);

	for (feed.sign = 1; feed.sign >= -1; feed.sign -= 2)
	{
		source->changes(source, feed.sign, feed_row, &feed);
		feed_flush(&feed);
	}
	source->finish(source);
	if (!feed.consistent || !encoding_is_consistent(model->encoding))
		return OUTCOME_INCONSISTENT;
	if (columns_are_outgrown(model->encoding) || !model->kind->settle(model, options))
		return OUTCOME_OUTGROWN;
	return OUTCOME_UPDATED;
}

/* Counts rows into an encoding, and samples their codes. */
typedef struct Gathering
{
	Encoding *encoding;
	int sign;
	Code *codes;
	Reservoir reservoir;
} Gathering;

static Gathering
gathering_start(Host *host, Encoding *encoding, int sign, int64_t capacity, uint64_t seed)
{
	return (Gathering){encoding, sign, HOST_ARRAY(host, Code, encoding->ncolumns),
					   reservoir_start(host, encoding->ncolumns, capacity, 0, seed)};
}

static void
gather_row(void *context, const Value *row)
{
	Gathering *gathering = context;

	encoding_count_row(gathering->encoding, row, gathering->sign, gathering->codes);
	reservoir_offer(&gathering->reservoir, gathering->codes);
}

static Outcome
tune_network(Model *model, const Method *method, const Options *options, RowSource *source)
{
	Host *host = model->host;
	Encoding *encoding = model->encoding;
	int64_t limit = sample_limit(model, options, encoding->ncolumns, 0.25);
	Random random = {seed_of(options) ^ hash_word((uint64_t) encoding->rows)};
	Gathering inserted = gathering_start(host, encoding, 1, limit / 2, random_next(&random));
	Gathering deleted = gathering_start(host, encoding, -1, limit / 2, random_next(&random));

	source->changes(source, 1, gather_row, &inserted);
	source->changes(source, -1, gather_row, &deleted);
	if (!encoding_is_consistent(encoding))
		return OUTCOME_INCONSISTENT;
	if (columns_are_outgrown(encoding))
		return OUTCOME_OUTGROWN;

	/* Taking the whole table out of a copy leaves nothing, unless some change was never captured.
	 */
	Encoding *rest = encoding_copy(host, encoding);
	Gathering current = gathering_start(host, rest, -1, limit, random_next(&random));

	source->scan(source, gather_row, &current);
	source->finish(source);
	if (rest->rows != 0 || !encoding_is_consistent(rest))
		return OUTCOME_INCONSISTENT;

	Batch batch = {current.reservoir.rows, deleted.reservoir.rows, inserted.reservoir.rows,
				   deleted.reservoir.seen, inserted.reservoir.seen};

	return method->tune(model, options, &batch) ? OUTCOME_UPDATED : OUTCOME_OUTGROWN;
}

Outcome
update_apply(Model *model, const Method *method, const Options *options, RowSource *source)
{
	Outcome outcome = method->style == METHOD_SUBTRACTS
						  ? subtract_changes(model, options, source)
						  : tune_network(model, method, options, source);

	for (int i = 0; i < model->encoding->ncolumns; i++)
		column_erase_vanished(&model->encoding->columns[i]);
	return outcome;
}

Writer
model_save(Host *host, const Model *model)
{
	Writer writer = writer_start(host);
	size_t name_size = strlen(model->kind->name);

	write_varint(&writer, MODEL_MAGIC);
	write_varint(&writer, MODEL_FORMAT);
	write_varint(&writer, name_size);
	write_array(&writer, model->kind->name, name_size, 1);
	encoding_save(model->encoding, &writer);
	writer_section(&writer);
	model->kind->save(model, &writer);
	return writer;
}

Model *
model_load(Host *host, const uint8_t *bytes, size_t size)
{
	Reader reader = {bytes, bytes + size, false};
	Model *model = HOST_NEW(host, Model);
	char name[MAX_KIND_NAME + 1] = {0};

	if (read_varint(&reader, UINT32_MAX) != MODEL_MAGIC ||
		read_varint(&reader, UINT32_MAX) != MODEL_FORMAT)
		return NULL;
	read_array(&reader, name, read_varint(&reader, MAX_KIND_NAME), 1);
	model->host = host;
	model->kind = model_kind_find(name);
	if (model->kind == NULL || (model->encoding = encoding_load(host, &reader)) == NULL)
		return NULL;
	if (!model->kind->load(model, &reader) || reader.damaged || reader_left(&reader) > 0)
		return NULL;
	return model;
}
