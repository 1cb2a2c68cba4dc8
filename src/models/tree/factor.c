#include "models/tree/factor.h"

#include <math.h>

#include "core/numeric.h"

/* How far off the smaller side of a cut bucket may be.  A sliver is off by a larger share. */
#define LEAN 0.21

/* Adds codes that lie in one bucket, or that fill several. */
static void
add_passage(Factor *factor, const Buckets *buckets, const int64_t *below, CodeRange codes)
{
	uint32_t first = buckets->of[codes.first];
	uint32_t end = buckets->of[codes.end - 1] + 1;
	double rows = (double) (below[codes.end] - below[codes.first]);

	if (rows == 0)
		return;
	if (factor->npassages == 0 || factor->passages[factor->npassages - 1].first != first)
		factor->passages[factor->npassages++] = (Passage){
			first, end, (double) (below[buckets->edges[end]] - below[buckets->edges[first]]), 0, 0};

	Passage *passage = &factor->passages[factor->npassages - 1];

	passage->passing += rows * codes.weight;
	passage->certain += codes.partial ? 0 : rows;
}

Factor
factor_describe(Host *scratch, Index *index, const ColumnFilter *filter)
{
	const Buckets *buckets = &index->tree->buckets[filter->column];
	const int64_t *below = index_rows_below(index, filter->column);
	Code first_new = index->tree->encoding->columns[filter->column].ordered;
	Factor factor = {.filter = filter,
					 .passages = HOST_ARRAY(scratch, Passage, (size_t) 3 * filter->nranges)};

	for (int i = 0; i < filter->nranges; i++)
	{
		CodeRange codes = filter->ranges[i];

		for (Code end = LESSER(codes.end, buckets->ncodes); codes.first < end;
			 codes.first = codes.end)
		{
			const Code *edge = &buckets->edges[buckets->of[codes.first]];

			if (codes.first > edge[0] || end < edge[1])
				codes.end = LESSER(end, edge[1]);
			else
				codes.end = end == buckets->ncodes ? end : buckets->edges[buckets->of[end]];
			add_passage(&factor, buckets, below, codes);
			if (codes.end > first_new)
				factor.passing_new +=
					codes.weight *
					(double) (below[codes.end] - below[GREATER(codes.first, first_new)]);
		}
	}
	for (int i = 0; i < factor.npassages; i++)
	{
		const Passage *passage = &factor.passages[i];

		factor.is_run = i == 0 || (factor.is_run && below[buckets->edges[passage->first]] ==
														below[buckets->edges[passage[-1].end]]);
		factor.passing += passage->passing;
		factor.certain += passage->certain;
		factor.scale = GREATER(factor.scale, passage->passing / passage->rows);
	}
	return factor;
}

static uint32_t
weight_of(const Index *index, const Factor *factor, const Passage *passage, Reading reading)
{
	if (reading == READING_POSSIBLE || passage->certain == passage->rows)
		return index->unit;
	if (reading == READING_CERTAIN || passage->passing <= 0)
		return 0;
	return (uint32_t) (passage->passing / passage->rows / factor->scale * index->unit + 0.5);
}

void
factor_count(Host *scratch, Index *index, const Factor *factor, Reading reading, const Live *live,
			 uint32_t *counts)
{
	BucketRange *ranges = HOST_ARRAY(scratch, BucketRange, factor->npassages);

	for (int i = 0; i < factor->npassages; i++)
	{
		const Passage *passage = &factor->passages[i];

		ranges[i] =
			(BucketRange){passage->first, passage->end, weight_of(index, factor, passage, reading)};
	}
	index_count(index, scratch, factor->filter->column, ranges, factor->npassages, live, counts);
}

void
factor_count_before(Host *scratch, Index *index, const Factor *factor, const Live *live,
					uint32_t *counts)
{
	const Passage *start = factor->passages;
	uint32_t left_out = index->unit - weight_of(index, factor, start, READING_LIKELY);
	BucketRange ranges[] = {{0, start->first, index->unit}, {start->first, start->end, left_out}};

	index_count(index, scratch, factor->filter->column, ranges, left_out > 0 ? 2 : 1, live, counts);
}

double
factor_blur(const Factor *factor, double rows)
{
	double blur = 0;

	for (int i = 0; i < factor->npassages && factor->passing > 0; i++)
	{
		const Passage *passage = &factor->passages[i];
		double failing = passage->rows - passage->passing;
		double smaller = LESSER(passage->passing, failing);

		if (smaller <= 0)
			continue;

		double lean = LEAN * smaller * cbrt(passage->rows / smaller) / factor->passing;

		blur += passage->passing / factor->passing * failing / passage->rows + rows * lean * lean;
	}
	return blur;
}
