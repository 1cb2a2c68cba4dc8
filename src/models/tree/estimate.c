/*
 * A cell is counted exactly unless two filters cut it.  Where they do, the cell's sampled rows show
 * how far it is from independence.  Each filter's own share is known, so the sample is asked only
 * for what they do together (a regression estimator), and is believed only as far as its finding
 * stands out from its own noise (James-Stein shrinkage).
 */
#include "models/tree/estimate.h"

#include <math.h>

#include "core/numeric.h"

/* A filter with more runs of codes than this is not worth testing on the sample. */
#define MOST_SAMPLE_RUNS 16

/* The sample must stand out more the thinner it is: by one variance for every so many rows. */
#define ROWS_PER_HURDLE 12
#define HIGHEST_HURDLE 9

#define LEAST_CORRECTION 0.02

typedef struct SampleTest
{
	const uint16_t *codes;
	int nruns;
	uint16_t firsts[MOST_SAMPLE_RUNS];
	uint16_t widths[MOST_SAMPLE_RUNS];
} SampleTest;

/* Sums kept lane by lane over the blocks, so that any vector width adds in the same order. */
typedef struct Sums
{
	double rows[BLOCK_LANES];
	float uncertain[BLOCK_LANES]; /* rows in cells that two filters cut */
	float variance[BLOCK_LANES];
	float seen[BLOCK_LANES];   /* the sampled rows' own excess over independence */
	float excess[BLOCK_LANES]; /* what that suggests for the other rows */
	float expected_noise[BLOCK_LANES];
	float seen_noise[BLOCK_LANES];
} Sums;

static inline float
share_passing(uint32_t count, uint32_t units, float per_unit)
{
	float share = (float) (int32_t) count * per_unit;

	return count == units ? 1 : share;
}

static inline uint16_t
count_bits(uint16_t byte)
{
	byte -= byte >> 1 & 0x55;
	byte = (byte & 0x33) + (byte >> 2 & 0x33);
	return (byte + (byte >> 4)) & 0x0f;
}

static inline __attribute__((always_inline)) void
test_sample(const SampleTest *test, size_t block, uint16_t *restrict passed)
{
	const uint16_t *restrict codes = test->codes + block * SAMPLE_SLOTS;

	for (int run = 0; run < test->nruns; run++)
	{
		uint16_t first = test->firsts[run];
		uint16_t width = test->widths[run];

#pragma omp simd
		for (int i = 0; i < BLOCK_LANES; i++)
		{
			uint16_t bits = passed[i];

#pragma GCC unroll 8
			for (int slot = 0; slot < SAMPLE_SLOTS; slot++)
				bits |= (uint16_t) (codes[slot * BLOCK_LANES + i] - first) < width ? 1 << slot : 0;
			passed[i] = bits;
		}
	}
}

static inline __attribute__((always_inline)) void
consult_sample(const Index *index, const Estimate *estimate, const SampleTest *tests, size_t block,
			   Sums *restrict sums)
{
	const uint16_t *filled = index->filled + block;
	uint16_t passed_all[BLOCK_LANES];
	float sampled[BLOCK_LANES];
	float passes[BLOCK_LANES];
	float explained[BLOCK_LANES]; /* by the sample's luck on each filter alone */

#pragma omp simd
	for (int i = 0; i < BLOCK_LANES; i++)
	{
		passed_all[i] = filled[i];
		sampled[i] = count_bits(filled[i]);
		passes[i] = 1;
		explained[i] = 0;
	}
	for (int f = 0; f < estimate->nfactors; f++)
	{
		const uint32_t *counts = estimate->factors[f].counts + block;
		uint16_t passed[BLOCK_LANES] = {0};

		test_sample(&tests[f], block, passed);
#pragma omp simd
		for (int i = 0; i < BLOCK_LANES; i++)
		{
			float share = (float) (int32_t) counts[i] * index->per_unit[block + i];
			float luck = (float) count_bits(passed[i] & filled[i]) - sampled[i] * share;

			passed_all[i] &= passed[i];
			explained[i] = explained[i] * share + passes[i] * luck;
			passes[i] *= share;
		}
	}
#pragma omp simd
	for (int i = 0; i < BLOCK_LANES; i++)
	{
		float noise = estimate->passes[block + i] * estimate->fails_twice[block + i];
		float found = (float) count_bits(passed_all[i]) - sampled[i] * passes[i] - explained[i];
		float others = index->unsampled[block + i];
		float seen = found * (float) (noise > 0);

		sums->seen[i] += seen;
		sums->excess[i] += seen * others;
		sums->seen_noise[i] += seen * others * seen * others;
		sums->expected_noise[i] += sampled[i] * noise * others * others;
	}
}

/* `tests` is NULL if the sample is of no use. */
static VECTORIZED void
sum_blocks(const Index *index, const Estimate *estimate, const SampleTest *tests,
		   Sums *restrict sums)
{
	for (size_t block = 0; block < index->nlanes; block += BLOCK_LANES)
	{
		const uint32_t *units = index->units + block;
		const float *per_unit = index->per_unit + block;
		float passes[BLOCK_LANES];
		float fails_once[BLOCK_LANES];
		float fails_twice[BLOCK_LANES];
		int uncertain = 0;

#pragma omp simd
		for (int i = 0; i < BLOCK_LANES; i++)
		{
			passes[i] = 1;
			fails_once[i] = fails_twice[i] = 0;
		}
		for (int f = 0; f < estimate->nfactors; f++)
		{
			const uint32_t *counts = estimate->factors[f].counts + block;

#pragma omp simd
			for (int i = 0; i < BLOCK_LANES; i++)
			{
				float share = share_passing(counts[i], units[i], per_unit[i]);

				fails_twice[i] += fails_once[i] * (1 - share);
				fails_once[i] = fails_once[i] * share + passes[i] * (1 - share);
				passes[i] *= share;
			}
		}
#pragma omp simd reduction(| : uncertain)
		for (int i = 0; i < BLOCK_LANES; i++)
		{
			float rows = index->rows[block + i] * passes[i];
			float variance = rows * fails_twice[i];

			estimate->passes[block + i] = passes[i];
			estimate->fails_twice[block + i] = fails_twice[i];
			sums->rows[i] += rows;
			sums->variance[i] += variance;
			sums->uncertain[i] += rows * (float) (variance > 0);
			uncertain |= variance > 0;
		}
		if (uncertain && tests != NULL)
			consult_sample(index, estimate, tests, block, sums);
	}
}

/* A sampled row passes a cut bin if most of the bin does.  False if the test would be slow. */
static bool
plan_test(Index *index, const ColumnFilter *filter, SampleTest *test)
{
	Code ncodes = index->tree->buckets[filter->column].ncodes;
	double heaviest = 0;
	Code last_end = UINT32_MAX;

	if (ncodes > UINT16_MAX)
		return false;
	for (int i = 0; i < filter->nranges; i++)
		heaviest = GREATER(heaviest, filter->ranges[i].weight);
	for (const CodeRange *range = filter->ranges; range < filter->ranges + filter->nranges; range++)
	{
		if (range->weight < heaviest / 2)
			continue;
		if (range->first != last_end && test->nruns == MOST_SAMPLE_RUNS)
			return false;
		if (range->first != last_end)
			test->firsts[test->nruns++] = (uint16_t) range->first;
		last_end = LESSER(range->end, ncodes);
		test->widths[test->nruns - 1] = (uint16_t) (last_end - test->firsts[test->nruns - 1]);
	}
	test->codes = index_sampled_codes(index, filter->column);
	return true;
}

static const SampleTest *
plan_tests(Host *scratch, Index *index, const Estimate *estimate)
{
	if (index->tree->slots == 0 || estimate->nfactors < 2)
		return NULL;

	SampleTest *tests = HOST_ARRAY(scratch, SampleTest, estimate->nfactors);

	for (int i = 0; i < estimate->nfactors; i++)
	{
		const Factor *factor = &estimate->factors[i];
		const Buckets *buckets = &index->tree->buckets[factor->filter->column];

		/* Such a filter passes a small part of the buckets that it is counted by. */
		if (factor->scale < 1 && buckets->count < buckets->ncodes)
			return NULL;
		if (!plan_test(index, factor->filter, &tests[i]))
			return NULL;
	}
	return tests;
}

static double
total(const float *sums)
{
	double sum = 0;

	for (int i = 0; i < BLOCK_LANES; i++)
		sum += sums[i];
	return sum;
}

static void
conclude(Estimate *estimate, const Sums *sums)
{
	double uncertain = total(sums->uncertain);
	double variance = total(sums->variance);
	double excess = total(sums->excess);
	double noise = fmax(total(sums->expected_noise), total(sums->seen_noise));
	double rows = 0;

	for (int i = 0; i < BLOCK_LANES; i++)
		rows += sums->rows[i];
	if (variance > 0 && noise > 0)
	{
		double hurdle = noise * CLAMP(noise / variance / ROWS_PER_HURDLE, 1, HIGHEST_HURDLE);
		double belief = excess * excess > hurdle ? 1 - hurdle / (excess * excess) : 0;

		estimate->correction =
			fmax(1 + (total(sums->seen) + belief * excess) / uncertain, LEAST_CORRECTION);
		estimate->doubt += belief * noise / variance;
	}
	estimate->rows = estimate->scale * (rows + (estimate->correction - 1) * uncertain);
	for (int i = 0; i < estimate->nfactors; i++)
		estimate->blur += factor_blur(&estimate->factors[i], estimate->rows);
	estimate->variance = variance * estimate->doubt * estimate->scale * estimate->scale +
						 estimate->blur * estimate->rows;
}

static void
list_factors(Host *scratch, Index *index, const Box *box, Estimate *estimate)
{
	estimate->factors = HOST_ARRAY(scratch, Factor, box->nfilters);
	for (int i = 0; i < box->nfilters; i++)
	{
		Factor factor = factor_describe(scratch, index, &box->filters[i]);

		if (factor.certain == (double) index->tree->encoding->rows)
			continue;

		int at = estimate->nfactors++;

		for (; at > 0 && estimate->factors[at - 1].passing > factor.passing; at--)
			estimate->factors[at] = estimate->factors[at - 1];
		estimate->factors[at] = factor;
		estimate->scale *= factor.scale;
	}
}

Estimate
estimate_box(Host *scratch, Index *index, const Box *box)
{
	Estimate estimate = {.scale = 1, .correction = 1, .doubt = 1};
	Sums sums = {0};

	list_factors(scratch, index, box, &estimate);

	uint32_t *workspace = index_workspace(index, (size_t) estimate.nfactors + 2);

	estimate.passes = (float *) workspace;
	estimate.fails_twice = (float *) workspace + index->nlanes;
	for (int i = 0; i < estimate.nfactors; i++)
	{
		Factor *factor = &estimate.factors[i];

		factor->counts = workspace + (size_t) (i + 2) * index->nlanes;
		factor_count(scratch, index, factor, READING_LIKELY, i > 0 ? factor[-1].counts : NULL,
					 factor->counts);
	}
	sum_blocks(index, &estimate, plan_tests(scratch, index, &estimate), &sums);
	conclude(&estimate, &sums);
	return estimate;
}
