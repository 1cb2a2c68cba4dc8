#include "models/synthesis/stream.h"

#include "core/lottery.h"
#include "core/numeric.h"

/* Each has a sampler, which may be as large as the model. */
#define MOST_BOXES 16

/* A trial ends when its weights are worth so many equal ones, or when its batches are used up. */
#define TRIAL_ROWS 200
#define TRIAL_BATCHES 512

/* Rows heavier than this many times a typical passing row are all kept, and so a little too few. */
#define WEIGHT_HEADROOM 4

#define MOST_FRUITLESS_BATCHES 8192

/* A filter that the model gives fewer rows is impossible. */
#define LEAST_ROWS 0.25

/* Coprime to MOST_DRAWS.  A batch is read out of order, as a kind may have sorted it. */
#define STRIDE 97

typedef struct Source
{
	const Box *boxes;
	int nboxes;
	Box box; /* around them */
	Sampler *sampler;
	Draws draws;
	int used;
	double ceiling; /* the weight from which a row is always kept */
} Source;

struct Stream
{
	Host *host;
	const Model *model;
	const Mask *masks;
	Random random;
	uint32_t count;
	Source sources[MOST_BOXES];
	double shares_below[MOST_BOXES + 1];
};

/* Whether the filter could single out a few rows, whose other columns would then be on show. */
static bool
is_too_narrow(const Mask *mask, const ColumnFilter *filter)
{
	int64_t rows = 0;

	for (const CodeRange *range = filter->ranges; range < filter->ranges + filter->nranges; range++)
		for (Code code = range->first; code < LESSER(range->end, mask->column->ncodes); code++)
			if (range->weight > 0 && (rows += mask->rows[code]) >= mask->least_rows)
				return false;
	return true;
}

static bool
is_open(const Stream *stream, const Box *box)
{
	for (int i = 0; i < box->nfilters; i++)
		if (is_too_narrow(&stream->masks[box->filters[i].column], &box->filters[i]))
			return false;
	return true;
}

static ColumnFilter
filter_of_weights(Host *host, int column, const float *weights, Code ncodes)
{
	size_t most = 1;
	int count = 0;

	for (Code code = 1; code < ncodes; code++)
		most += weights[code] != weights[code - 1];

	CodeRange *ranges = HOST_ARRAY(host, CodeRange, most);

	for (Code code = 0; code < ncodes; code++)
		if (weights[code] > 0 && code > 0 && weights[code] == weights[code - 1])
			ranges[count - 1].end++;
		else if (weights[code] > 0)
			ranges[count++] = (CodeRange){code, code + 1, weights[code], weights[code] < 1};
	return (ColumnFilter){column, count, ranges};
}

/* Writes each code's greatest weight in the boxes, and sets `positions` to the union of theirs. */
static void
cover_column(const Stream *stream, const Box *boxes, int nboxes, int column, float *weights,
			 const ValueSet **positions)
{
	Host *host = stream->host;
	Code ncodes = stream->masks[column].column->ncodes;
	ValueSet *sets = HOST_ARRAY(host, ValueSet, nboxes);
	int nsets = 0;

	filter_weights(box_filter(boxes, column), ncodes, weights);
	for (int i = 0; i < nboxes; i++)
	{
		const ColumnFilter *filter = box_filter(&boxes[i], column);

		if (filter == NULL)
		{
			filter_weights(NULL, ncodes, weights);
			return;
		}
		if (filter->positions != NULL)
			sets[nsets++] = *filter->positions;
		for (int j = 0; j < filter->nranges && i > 0; j++)
			for (Code code = filter->ranges[j].first; code < LESSER(filter->ranges[j].end, ncodes);
				 code++)
				weights[code] = GREATER(weights[code], (float) filter->ranges[j].weight);
	}
	if (nsets < nboxes)
		return;
	sets[0] = value_set_fold(host, SET_UNION, sets, nsets);
	*positions = sets;
}

/* The least box around some, less the barred codes.  False if it is empty. */
static bool
cover_boxes(const Stream *stream, const Box *boxes, int nboxes, Box *cover)
{
	Host *host = stream->host;
	int ncolumns = stream->model->encoding->ncolumns;
	ColumnFilter *filters = HOST_ARRAY(host, ColumnFilter, ncolumns);

	*cover = (Box){0, filters};
	for (int i = 0; i < ncolumns; i++)
	{
		const Mask *mask = &stream->masks[i];
		Code ncodes = mask->column->ncodes;
		float *weights = HOST_ARRAY(host, float, ncodes);
		const ValueSet *positions = NULL;
		bool matters = false;

		cover_column(stream, boxes, nboxes, i, weights, &positions);
		for (Code code = 0; code < ncodes; code++)
		{
			matters |= weights[code] < 1;
			if (!mask->is_barred[code])
				continue;
			weights[code] = 0;
			matters |= mask->column->counts[code] > 0;
		}
		if (matters)
		{
			filters[cover->nfilters] = filter_of_weights(host, i, weights, ncodes);
			filters[cover->nfilters].positions = positions;
			if (filters[cover->nfilters++].nranges == 0)
				return false;
		}
		host->release(host, weights);
		host_check(host);
	}
	return true;
}

static bool
is_in_own_box(const Source *source, const Code *codes)
{
	for (const Box *box = source->boxes; box < source->boxes + source->nboxes; box++)
	{
		const ColumnFilter *filter = box->filters;

		while (filter < box->filters + box->nfilters &&
			   filter_range(filter, codes[filter->column]) != NULL)
			filter++;
		if (filter == box->filters + box->nfilters)
			return true;
	}
	return false;
}

/* A network may also draw codes that the model itself has no rows for, and no box mentions. */
static void
draw_batch(Stream *stream, Source *source)
{
	Draws *draws = &source->draws;
	int ncolumns = draws->rows.ncolumns;

	for (int i = 0; i < MOST_DRAWS * ncolumns; i++)
		draws->numbers[i] = NAN;
	source->sampler->draw(source->sampler, &stream->random, draws);
	source->used = 0;
	for (int row = 0; row < MOST_DRAWS; row++)
		if (!(draws->weights[row] > 0) ||
			(source->nboxes > 1 && !is_in_own_box(source, rows_at(&draws->rows, row))))
			draws->weights[row] = 0;
	for (int i = 0; i < ncolumns; i++)
	{
		const bool *is_barred = stream->masks[i].is_barred;

		for (int row = 0; row < MOST_DRAWS; row++)
			if (draws->weights[row] > 0 && is_barred[rows_at(&draws->rows, row)[i]])
				draws->weights[row] = 0;
	}
	host_check(stream->host);
}

/* Sets the ceiling, and returns the box's share of the model's rows. */
static double
run_trial(Stream *stream, Source *source, int most_batches)
{
	double sum = 0;
	double squares = 0;
	double heaviest = 0;
	int batches = 0;

	while (batches < most_batches && (squares == 0 || sum * sum < TRIAL_ROWS * squares))
	{
		draw_batch(stream, source);
		batches++;
		for (const double *weight = source->draws.weights;
			 weight < source->draws.weights + MOST_DRAWS; weight++)
		{
			sum += *weight;
			squares += *weight * *weight;
			heaviest = GREATER(heaviest, *weight);
		}
	}
	if (squares == 0)
		return 0;
	source->ceiling = LESSER(heaviest, WEIGHT_HEADROOM * squares / sum);
	return sum / (batches * MOST_DRAWS);
}

static void
add_source(Stream *stream, const Box *boxes, int nboxes, int trial_batches)
{
	Host *host = stream->host;
	int ncolumns = stream->model->encoding->ncolumns;
	Source *source = &stream->sources[stream->count];

	if (!cover_boxes(stream, boxes, nboxes, &source->box))
		return;
	source->boxes = boxes;
	source->nboxes = nboxes;
	source->sampler = stream->model->kind->sample(host, stream->model, &source->box);
	source->draws =
		(Draws){rows_allocate(host, MOST_DRAWS, ncolumns), HOST_ARRAY(host, double, MOST_DRAWS),
				host_array(host, ncolumns, MOST_DRAWS * sizeof(double))};
	source->draws.rows.count = MOST_DRAWS;

	double share = run_trial(stream, source, trial_batches);

	stream->shares_below[stream->count + 1] = stream->shares_below[stream->count] + share;
	stream->count += share > 0;
}

Stream *
stream_open(Host *host, const Model *model, const Mask *masks, Filter filter, uint64_t seed)
{
	Stream *stream = HOST_NEW(host, Stream);
	Box *open = HOST_ARRAY(host, Box, filter.nboxes);
	int nopen = 0;

	*stream = (Stream){host, model, masks, {hash_word(seed)}};
	for (int i = 0; i < filter.nboxes && model->encoding->rows > 0; i++)
		if (is_open(stream, &filter.boxes[i]))
			open[nopen++] = filter.boxes[i];

	/* Neighbours in the list tend to share their first columns' values. */
	int nsources = LESSER(nopen, MOST_BOXES);

	for (int i = 0; i < nsources; i++)
	{
		int first = i * nopen / nsources;

		add_source(stream, open + first, (i + 1) * nopen / nsources - first,
				   TRIAL_BATCHES / nsources);
	}
	return stream->shares_below[stream->count] * (double) model->encoding->rows >= LEAST_ROWS
			   ? stream
			   : NULL;
}

bool
stream_next(Stream *stream, Drawn *drawn)
{
	Random *random = &stream->random;
	Source *source =
		&stream->sources[lottery_pick(stream->shares_below, 0, stream->count, random_unit(random))];
	const Draws *draws = &source->draws;

	for (int batches = 0; batches < MOST_FRUITLESS_BATCHES; batches++)
	{
		while (source->used < MOST_DRAWS)
		{
			int64_t row = source->used++ * STRIDE % MOST_DRAWS;

			if (random_unit(random) * source->ceiling >= draws->weights[row])
				continue;
			*drawn = (Drawn){rows_at(&draws->rows, row),
							 draws->numbers + row * draws->rows.ncolumns, &source->box};
			return true;
		}
		draw_batch(stream, source);
	}
	return false;
}
