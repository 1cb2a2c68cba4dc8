#include "models/completion/queries.h"

#include <math.h>
#include <string.h>

#include "core/numeric.h"
#include "models/completion/gather.h"
#include "models/completion/relevance.h"

#define PERCENTILES 100
#define MOST_CATEGORIES 256 /* of a column; if it has more, the rare ones are left out */
#define MOST_QUERIES 8192
#define LEAST_QUERIES 16

#define LEAST_DEVIATION 0.02 /* of an input; a feature that varies less is not blown up */
#define MOST_DEVIATIONS 5.0F

#define NO_BUCKET (-1)

static const Schedule default_schedule = {60000, 64, 0.003};

typedef struct Generator
{
	Host *host;
	const Model *model;
	Completion *completion;
	double *values; /* [rows] the measure as a target; NaN if it is NULL or not finite */
	double *sum;    /* one tally */
	float *examples;
	uint32_t count;
} Generator;

static float *
example_at(const Generator *generator, uint32_t index)
{
	return generator->examples + index * EXAMPLE_FLOATS(generator->completion->nfeatures);
}

static double
row_weight(const Completion *completion, int64_t row)
{
	return completion->observed + completion->missing[row];
}

/* False if the measure does not vary. */
static bool
scale_measure(Generator *generator)
{
	const Completion *completion = generator->completion;
	Answerer *answerer = &generator->completion->answerer;
	int measure = generator->model->specialty.measure;
	double rows = 0;
	double squares = 0;

	for (int64_t row = 0; row < completion->rows.count; row++)
	{
		Code code = rows_at(&completion->rows, row)[measure];
		double value = column_mean(completion_column(generator->model, measure), code);
		double weight = row_weight(completion, row);
		double gap = value - answerer->centre;

		generator->values[row] = code != NULL_CODE && isfinite(value) ? value : NAN;
		if (isnan(generator->values[row]))
			continue;
		rows += weight;
		answerer->centre += gap * weight / rows;
		squares += weight * gap * (value - answerer->centre);
	}
	answerer->spread = sqrt(squares / rows);
	for (int64_t row = 0; row < completion->rows.count; row++)
		generator->values[row] = (generator->values[row] - answerer->centre) / answerer->spread;
	return isnormal(answerer->spread);
}

static void
add_query(Generator *generator, const double *tally)
{
	int nfeatures = generator->completion->nfeatures;

	if (tally_rows(tally) == 0 || generator->count == MOST_QUERIES)
		return;

	float *example = example_at(generator, generator->count++);

	relevance_embed(generator->completion, tally, false, example);
	example[nfeatures] = (float) (tally[TALLY_SUM] / tally_rows(tally));
	example[nfeatures + 1] = (float) tally_reliability(tally);
}

/* Sorts a column's codes into percentiles or categories, and returns how many there are. */
static int
choose_buckets(const Generator *generator, int index, int *buckets)
{
	const Completion *completion = generator->completion;
	const Column *column = completion_column(generator->model, index);
	bool ordered = column->spec.scale != SCALE_NONE;
	double *rows = HOST_ARRAY(generator->host, double, column->ncodes);
	double total = 0;
	double below = 0;
	int count = 0;

	for (int64_t row = 0; row < completion->rows.count; row++)
	{
		rows[rows_at(&completion->rows, row)[index]] += row_weight(completion, row);
		total += row_weight(completion, row);
	}
	for (Code code = 0; code < column->ncodes; code++)
	{
		buckets[code] = NO_BUCKET;
		if (!ordered && rows[code] > 0 && count < MOST_CATEGORIES &&
			(column->ncodes <= MOST_CATEGORIES || rows[code] > total / MOST_CATEGORIES))
			buckets[code] = count++;
		if (ordered && code != NULL_CODE)
		{
			buckets[code] = (int) (PERCENTILES * below / total);
			count = buckets[code] + 1;
			below += rows[code];
		}
	}
	generator->host->release(generator->host, rows);
	return count;
}

/* Adds a query for each run of buckets from one end, short of all. */
static void
add_ranges(Generator *generator, const double *tallies, int count, bool from_below)
{
	size_t size = tally_size(generator->completion);

	memset(generator->sum, 0, size * sizeof(double));
	for (int i = 0; i < count; i++)
	{
		const double *tally = tallies + size * (from_below ? i : count - 1 - i);

		if (tally_rows(tally) > 0)
			add_query(generator, generator->sum);
		for (size_t j = 0; j < size; j++)
			generator->sum[j] += tally[j];
	}
}

/* One pass over the rows labels all of a column's queries. */
static void
add_column(Generator *generator, int index)
{
	Host *host = generator->host;
	const Completion *completion = generator->completion;
	const Column *column = completion_column(generator->model, index);
	int *buckets = HOST_ARRAY(host, int, column->ncodes);
	int count = choose_buckets(generator, index, buckets);
	size_t size = tally_size(completion);
	double *tallies = host_array(host, count, size * sizeof(double));

	host_check(host);
	for (int64_t row = 0; row < completion->rows.count; row++)
	{
		int bucket = buckets[rows_at(&completion->rows, row)[index]];

		if (bucket != NO_BUCKET && !isnan(generator->values[row]))
			tally_add_row(tallies + size * bucket, completion, row, 1, generator->values[row]);
	}
	if (column->spec.scale != SCALE_NONE)
	{
		add_ranges(generator, tallies, count, true);
		add_ranges(generator, tallies, count, false);
	}
	else
		for (int i = 0; i < count; i++)
			add_query(generator, tallies + size * i);
	host->release(host, tallies);
	host->release(host, buckets);
}

static void
standardise(const Answerer *answerer, float *embedding, int nfeatures)
{
	for (int i = 0; i < nfeatures; i++)
		embedding[i] = CLAMP((embedding[i] - answerer->offsets[i]) * answerer->gains[i],
							 -MOST_DEVIATIONS, MOST_DEVIATIONS);
}

static void
scale_inputs(const Generator *generator)
{
	Answerer *answerer = &generator->completion->answerer;
	int nfeatures = generator->completion->nfeatures;

	answerer->offsets = HOST_ARRAY(generator->model->host, float, nfeatures);
	answerer->gains = HOST_ARRAY(generator->model->host, float, nfeatures);
	for (int i = 0; i < nfeatures; i++)
	{
		double mean = 0;
		double square = 0;

		for (uint32_t query = 0; query < generator->count; query++)
		{
			double feature = example_at(generator, query)[i];

			mean += feature / generator->count;
			square += feature * feature / generator->count;
		}
		answerer->offsets[i] = (float) mean;
		answerer->gains[i] =
			(float) (1 / sqrt(fmax(square - mean * mean, LEAST_DEVIATION * LEAST_DEVIATION)));
	}
	for (uint32_t query = 0; query < generator->count; query++)
		standardise(answerer, example_at(generator, query), nfeatures);
}

static void
fit_network(const Generator *generator, const Options *options, Random *random)
{
	Regressor *regressor = &generator->completion->answerer.regressor;

	*regressor = regressor_from_options(generator->model->host, options,
										generator->completion->nfeatures, 1, random);

	Deck deck = regressor_deck(generator->host, regressor, generator->examples, generator->count);

	train_network(regressor_network(generator->host, regressor, default_schedule), options, &deck);
}

void
answerer_train(Model *model, const Options *options)
{
	Completion *completion = model->state;
	Host *host = completion->gathered->host;
	Random random = training_random(options, 3);
	Generator generator = {host, model, completion,
						   HOST_ARRAY(host, double, completion->rows.count),
						   HOST_ARRAY(host, double, tally_size(completion))};

	if (completion->nfeatures == 0 || completion->gathered->missing == 0 ||
		!scale_measure(&generator))
		return;
	generator.examples =
		host_array(host, MOST_QUERIES, EXAMPLE_FLOATS(completion->nfeatures) * sizeof(float));
	for (int i = 0; i < completion->rows.ncolumns && generator.count < MOST_QUERIES; i++)
		if (i != model->specialty.measure)
			add_column(&generator, i);
	if (generator.count < LEAST_QUERIES)
		return;
	scale_inputs(&generator);
	fit_network(&generator, options, &random);
}

double
answerer_predict(const Answerer *answerer, float *embedding)
{
	standardise(answerer, embedding, regressor_inputs(&answerer->regressor));
	return answerer->centre + answerer->spread * regressor_predict(&answerer->regressor, embedding);
}
