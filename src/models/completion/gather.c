#include "models/completion/gather.h"

#include <math.h>

#include "core/numeric.h"
#include "core/survey.h"
#include "models/completion/keys.h"
#include "nn/training.h"

/* The stored rows get at most this share of the training memory; joining needs as much again. */
#define MEMORY_SHARE 0.25
#define JOINING_BYTES 400 /* a row, for one neighbour at a time */

typedef struct Sampling
{
	Encoding *encoding;
	const RowSource *source;
	Rows *rows;
	uint64_t *keys[MAX_NEIGHBOURS];
} Sampling;

static void
store_row(void *context, const Value *row)
{
	Sampling *sampling = context;
	int64_t index = sampling->rows->count++;

	encoding_encode_row(sampling->encoding, row, rows_at(sampling->rows, index));
	for (int i = 0; i < sampling->source->nneighbours; i++)
	{
		const Neighbour *neighbour = &sampling->source->neighbours[i];

		sampling->keys[i][index] = key_of_row(neighbour, row, neighbour->own_keys);
	}
}

/* Places the neighbour after those so far.  A child's values stay out of the model's memory. */
static const Attributes *
plan_neighbour(Model *model, const Neighbour *neighbour, uint64_t seed, int *ncolumns)
{
	Completion *completion = model->state;
	Host *scratch = completion->gathered->host;
	int extra = neighbour->is_parent ? 0 : FAN_OUT_FEATURES;
	Rows unused;
	Encoding *encoding = survey_table(neighbour->is_parent ? model->host : scratch, neighbour->rows,
									  1, seed, &unused);

	for (int i = 0; i < neighbour->nkeys; i++)
		completion->gathered->is_key[neighbour->own_keys[i]] = true;
	encoding->ncolumns--; /* the verdict is no attribute */

	Attributes *attributes = attributes_plan(scratch, encoding, neighbour, MAX_FEATURES - extra);

	completion->neighbours[completion->nneighbours++] =
		(Relevance){neighbour->is_parent ? encoding : NULL, completion->nfeatures,
					attributes->nfeatures + extra};
	completion->nfeatures += attributes->nfeatures + extra;
	*ncolumns += neighbour->is_parent ? encoding->ncolumns : 0;
	return attributes;
}

static int64_t
affordable_rows(const Model *model, int ncolumns)
{
	const Completion *completion = model->state;
	size_t row_bytes = ncolumns * sizeof(Code) + completion->nfeatures + JOINING_BYTES;
	double rows = MEMORY_SHARE * (double) model->host->memory / (double) row_bytes;

	return LESSER(model->encoding->rows, (int64_t) CLAMP(rows, 1, MAX_STORED_ROWS));
}

void
gather_rows(Model *model, const Options *options, RowSource *source)
{
	Host *scratch = model->host->open_arena(model->host);
	Completion *completion = model->state = HOST_NEW(model->host, Completion);
	Gathered *gathered = completion->gathered = HOST_NEW(scratch, Gathered);
	Random random = training_random(options, 2);
	const Attributes *attributes[MAX_NEIGHBOURS];
	Sampling sampling = {model->encoding, source, &completion->rows};
	int ncolumns = model->encoding->ncolumns;
	double rows = (double) model->encoding->rows;

	if (source->nneighbours == 0)
		host_fail(model->host, FAILURE_UNSUPPORTED, NULL,
				  "a completion model cannot be trained without its complete tables");
	gathered->host = scratch;
	gathered->missing = option_number(options, "missing_rows",
									  fmax(option_number(options, "total_rows", 0) - rows, 0));
	for (int i = 0; i < source->nneighbours; i++)
		attributes[i] =
			plan_neighbour(model, &source->neighbours[i], random_next(&random), &ncolumns);

	int64_t capacity = affordable_rows(model, ncolumns);

	completion->rows = rows_allocate(model->host, capacity, ncolumns);
	completion->features = HOST_ARRAY(model->host, uint8_t, capacity * completion->nfeatures);
	for (int i = 0; i < source->nneighbours; i++)
		sampling.keys[i] = HOST_ARRAY(scratch, uint64_t, capacity);
	if (capacity == 0)
		return;
	source->sample(source, capacity, random_next(&random), store_row, &sampling);
	completion->observed = rows / (double) completion->rows.count;

	ncolumns = model->encoding->ncolumns;
	for (int i = 0; i < source->nneighbours; i++)
	{
		const Relevance *kept = &completion->neighbours[i];
		Joining joining = {scratch->open_arena(scratch),
						   model,
						   source,
						   &source->neighbours[i],
						   attributes[i],
						   sampling.keys[i],
						   ncolumns,
						   kept->first,
						   &gathered->testimonies[i]};

		joining.testimony->missing = moments_create(scratch, kept->nfeatures);
		if (kept->parent != NULL)
		{
			join_parent(&joining);
			ncolumns += kept->parent->ncolumns;
		}
		else
			join_child(&joining);
		scratch->close_arena(joining.scratch);
	}
}
