#include "models/tree/buckets.h"

#include <math.h>

#include "core/numeric.h"

#define KEPT_SHARE 0.67
#define LIMIT_GROWTH 1.25

static void
reserve(Host *host, Buckets *buckets, Code ncodes)
{
	buckets->edges = host_grow(host, buckets->edges, buckets->count + (buckets->edges != NULL),
							   (size_t) ncodes + 1, sizeof(Code));
	buckets->of = host_grow(host, buckets->of, buckets->ncodes, ncodes, sizeof(uint32_t));
}

static void
append(Buckets *buckets, Code width)
{
	while (width-- > 0)
		buckets->of[buckets->ncodes++] = buckets->count;
	buckets->edges[++buckets->count] = buckets->ncodes;
}

void
buckets_extend(Host *host, Buckets *buckets, Code ncodes)
{
	if (ncodes > buckets->ncodes)
		reserve(host, buckets, ncodes);
	while (buckets->ncodes < ncodes)
		append(buckets, 1);
}

double
code_magnitude(const Column *column, Code code)
{
	double size = column->spec.scale == SCALE_NONE ? 1 : fabs(column_mean(column, code));

	return size < GRID_LIMIT ? size : 0;
}

/* A bucket weighs its share of the rows plus its share of the sum, which keeps heavy tails fine. */
static void
weigh_buckets(const Buckets *buckets, const Column *column, double *weights)
{
	double rows = 0;
	double sum = 0;

	for (Code code = 0; code < buckets->ncodes; code++)
	{
		rows += (double) column->counts[code];
		sum += code_magnitude(column, code) * (double) column->counts[code];
	}
	for (Code code = 0; code < buckets->ncodes; code++)
		weights[buckets->of[code]] +=
			(double) column->counts[code] *
			(1 / GREATER(rows, 1) + (sum > 0 ? code_magnitude(column, code) / sum : 0));
}

/* Returns the number of runs that weigh at most `limit`.  NULL stays alone. */
static uint32_t
join_runs(const double *weights, uint32_t count, double limit, uint32_t *joined)
{
	uint32_t runs = 0;
	double weight = 0;

	for (uint32_t i = 0; i < count; i++)
	{
		if (i <= NULL_CODE + 1 || weight + weights[i] > limit)
		{
			runs++;
			weight = 0;
		}
		weight += weights[i];
		joined[i] = runs - 1;
	}
	return runs;
}

void
buckets_coarsen(Buckets *buckets, const Column *column, uint32_t *joined)
{
	double *weights = HOST_ARRAY(column->host, double, buckets->count);
	uint32_t wanted = GREATER((uint32_t) (buckets->count * KEPT_SHARE), 2);
	double limit = 0.1 / buckets->count;

	weigh_buckets(buckets, column, weights);
	while (join_runs(weights, buckets->count, limit, joined) > wanted)
		limit *= LIMIT_GROWTH;
	for (Code code = 0; code < buckets->ncodes; code++)
	{
		buckets->of[code] = joined[buckets->of[code]];
		buckets->edges[buckets->of[code] + 1] = code + 1;
	}
	buckets->count = joined[buckets->count - 1] + 1;
	column->host->release(column->host, weights);
}

/* The one-code buckets at the end go unsaid, so that new codes change nothing here. */
void
buckets_save(const Buckets *buckets, Writer *writer)
{
	uint32_t count = buckets->count;

	while (count > 0 && buckets->edges[count] - buckets->edges[count - 1] == 1)
		count--;
	write_varint(writer, count);
	for (uint32_t i = 0; i < count; i++)
		write_varint(writer, buckets->edges[i + 1] - buckets->edges[i]);
}

void
buckets_load(Host *host, Buckets *buckets, Code ncodes, Reader *reader)
{
	reserve(host, buckets, ncodes);
	for (uint64_t left = read_varint(reader, ncodes); left > 0 && !reader->damaged; left--)
	{
		Code width = (Code) read_varint(reader, ncodes - buckets->ncodes);

		if (width == 0)
			reader->damaged = true;
		else
			append(buckets, width);
	}
	while (buckets->ncodes < ncodes)
		append(buckets, 1);
}
