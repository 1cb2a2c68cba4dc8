/*
 * A cell is counted exactly unless two filters cut it.  Where they do, the cell's sampled rows show
 * how far it is from independence.  Each filter's own share is known, so the sample is asked only
 * for what they do together (a regression estimator), and its finding is weighed against its noise
 * as Bayes would under a heavy-tailed prior.  The weight is smooth in the finding, so that filters
 * which differ little get answers which differ little.
 */
#include "models/tree/estimate.h"

#include <math.h>
#include <string.h>

#include "core/numeric.h"
#include "models/tree/coupling.h"

/* A filter with more runs of codes than this is not worth testing on the sample. */
#define MOST_SAMPLE_RUNS 16

/*
 * Dependence within cells adds to the error of chance.  Its variance is this times chance's
 * standard error, times the sum of chance's variance and the squares of the rows that links moved.
 */
#define DEPENDENCE 0.05

#define LEAST_CORRECTION 0.02

/* Groups take on the box's doubt, even in cells that the box does not cut. */
#define MOST_DOUBT 16

/*
 * Calibration's queries are older than the values that came after training, whose cells are coarse.
 * A filter that passes only such values multiplies the variance by this much more.
 */
#define NEW_VALUE_DOUBT 8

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
	float moved[BLOCK_LANES];  /* squares of the rows that links added or took */
	float seen[BLOCK_LANES];   /* the sampled rows' own excess over independence */
	float excess[BLOCK_LANES]; /* what that suggests for the other rows */
	float expected_noise[BLOCK_LANES];
	float seen_noise[BLOCK_LANES];
} Sums;

#define INLINED static inline __attribute__((always_inline))

/* 1 if a chance is not 0.  Comparing floats may trap, which would keep loops from vector code. */
INLINED int32_t
is_positive(float chance)
{
	uint32_t bits;

	memcpy(&bits, &chance, sizeof(bits));
	return (int32_t) (-bits >> 31);
}

INLINED uint16_t
count_bits(uint16_t byte)
{
	byte -= byte >> 1 & 0x55;
	byte = (byte & 0x33) + (byte >> 2 & 0x33);
	return (byte + (byte >> 4)) & 0x0f;
}

/* Sets a bit for each of a lane's sampled rows that passes. */
INLINED void
test_sample(const SampleTest *test, size_t block, uint16_t *restrict passed)
{
	const uint16_t *restrict codes = test->codes + block * SAMPLE_SLOTS;

	for (int run = 0; run < test->nruns; run++)
	{
		uint16_t first = test->firsts[run];
		uint16_t width = test->widths[run];

#pragma GCC unroll 8
		for (int slot = 0; slot < SAMPLE_SLOTS; slot++)
#pragma omp simd
			for (int i = 0; i < BLOCK_LANES; i++)
			{
				uint16_t offset = codes[slot * BLOCK_LANES + i] - first;

				passed[i] |= (uint16_t) - (offset < width) & (uint16_t) (1 << slot);
			}
	}
}

INLINED void
consult_sample(const Index *index, const Estimate *estimate, const SampleTest *tests, size_t block,
			   Sums *restrict sums)
{
	const uint16_t *filled = index->filled + block;
	const float *per_unit = index->per_unit + block;
	const float *fails_twice = estimate->fails_twice + block;
	const float *unsampled = index->unsampled + block;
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
	for (const Factor *factor = estimate->factors; factor->counts != NULL; factor++)
	{
		const int32_t *counts = (const int32_t *) factor->counts + block;
		uint16_t passed[BLOCK_LANES] = {0};

		test_sample(tests++, block, passed);
#pragma omp simd
		for (int i = 0; i < BLOCK_LANES; i++)
		{
			float share = (float) counts[i] * per_unit[i];
			float luck = (float) count_bits(passed[i] & filled[i]) - sampled[i] * share;

			passed_all[i] &= passed[i];
			explained[i] = explained[i] * share + passes[i] * luck;
			passes[i] *= share;
		}
	}
	if (estimate->ratios != NULL)
	{
		const float *ratios = estimate->ratios + block;

		memcpy(passes, estimate->passes + block, sizeof(passes));
#pragma omp simd
		for (int i = 0; i < BLOCK_LANES; i++)
		{
			float full = explained[i];
			float lessened = full * ratios[i];

			explained[i] = ratios[i] < 1 ? lessened : full;
		}
	}
#pragma omp simd
	for (int i = 0; i < BLOCK_LANES; i++)
	{
		float noise = passes[i] * fails_twice[i];
		float found = (float) count_bits(passed_all[i]) - sampled[i] * passes[i] - explained[i];
		float seen = found * (float) is_positive(noise);
		float excess = seen * unsampled[i];

		sums->seen[i] += seen;
		sums->excess[i] += excess;
		sums->seen_noise[i] += excess * excess;
		sums->expected_noise[i] += sampled[i] * noise * unsampled[i] * unsampled[i];
	}
}

/* Drops the blocks in which no cell has rows for this filter and all before it. */
static VECTORIZED void
narrow(const Live *before, const uint32_t *counts, Live *after)
{
	const uint32_t *earlier = before->fewest;
	uint32_t *fewest = after->fewest;
	uint32_t nblocks = 0;

	for (const uint32_t *block = before->blocks; *block != NO_BLOCK; block++)
	{
		size_t first = *block;
		uint32_t least[BLOCK_LANES];
		uint32_t any = 0;

		for (size_t i = 0; i < BLOCK_LANES; i++)
			any |= least[i] = LESSER(earlier[first + i], counts[first + i]);
		memcpy(fewest + first, least, sizeof(least));
		after->blocks[nblocks] = (uint32_t) first;
		nblocks += any != 0;
	}
	after->blocks[after->nblocks = nblocks] = NO_BLOCK;
}

/* Returns whether two filters cut any of the block's cells. */
INLINED bool
sum_block(const Index *index, const Estimate *estimate, size_t block, Sums *restrict sums)
{
	const uint32_t *units = index->units + block;
	const float *per_unit = index->per_unit + block;
	const float *cell_rows = index->rows + block;
	float passes[BLOCK_LANES];
	float fails_once[BLOCK_LANES];
	float fails_twice[BLOCK_LANES];
	int32_t uncertain[BLOCK_LANES];
	int32_t any = 0;

#pragma omp simd
	for (int i = 0; i < BLOCK_LANES; i++)
	{
		passes[i] = 1;
		fails_once[i] = fails_twice[i] = 0;
	}
	for (const Factor *factor = estimate->factors; factor->counts != NULL; factor++)
	{
		const uint32_t *counts = factor->counts + block;

#pragma omp simd
		for (int i = 0; i < BLOCK_LANES; i++)
		{
			float share = (float) (int32_t) counts[i] * per_unit[i];
			float rest = (float) (int32_t) (units[i] - counts[i]) * per_unit[i];

			fails_twice[i] += fails_once[i] * rest;
			fails_once[i] = fails_once[i] * share + passes[i] * rest;
			passes[i] *= share;
		}
	}
	if (estimate->ratios != NULL)
	{
		const float *ratios = estimate->ratios + block;
		const int32_t *fewest = (const int32_t *) estimate->live.fewest + block;

#pragma omp simd
		for (int i = 0; i < BLOCK_LANES; i++)
		{
			float linked = passes[i] * ratios[i];
			float most = (float) fewest[i] * per_unit[i];
			float kept = LESSER(linked, most);
			float moved = cell_rows[i] * (kept - passes[i]);

			sums->moved[i] += moved * moved;
			passes[i] = kept;
		}
	}
#pragma omp simd
	for (int i = 0; i < BLOCK_LANES; i++)
	{
		float rows = cell_rows[i] * passes[i];
		float variance = rows * fails_twice[i];

		uncertain[i] = is_positive(variance);
		sums->rows[i] += rows;
		sums->variance[i] += variance;
		sums->uncertain[i] += rows * (float) uncertain[i];
	}
	memcpy(estimate->passes + block, passes, sizeof(passes));
	memcpy(estimate->fails_twice + block, fails_twice, sizeof(fails_twice));
	for (int i = 0; i < BLOCK_LANES; i++)
		any |= uncertain[i];
	return any != 0;
}

/* `tests` is NULL if the sample is of no use. */
static VECTORIZED void
sum_blocks(const Index *index, const Estimate *estimate, const SampleTest *tests,
		   Sums *restrict sums)
{
	for (const uint32_t *block = estimate->live.blocks; *block != NO_BLOCK; block++)
		if (sum_block(index, estimate, *block, sums) && tests != NULL)
			consult_sample(index, estimate, tests, *block, sums);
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

static double
doubt_of_new_values(const Estimate *estimate)
{
	double share = 0;

	for (int i = 0; i < estimate->nfactors; i++)
	{
		const Factor *factor = &estimate->factors[i];

		if (factor->passing_new > 0)
			share = fmax(share, factor->passing_new / factor->passing);
	}
	return 1 + NEW_VALUE_DOUBT * sqrt(share);
}

/* Moves the correction as far as the sample is believed, and sets the doubt, given the variance of
 * chance alone. */
static void
weigh_evidence(Estimate *estimate, const Sums *sums, double chance)
{
	double lean = DEPENDENCE * sqrt(chance);
	double dependence = lean * (chance + total(sums->moved));
	double noise = total(sums->expected_noise);

	if (noise > 0)
	{
		double uncertain = total(sums->uncertain);
		double excess = total(sums->excess) - (estimate->correction - 1) * uncertain;

		/* A finding that stands out is a sign that this filter meets more dependence than most. */
		dependence *= 1 + excess * excess / (fmax(noise, total(sums->seen_noise)) + dependence);

		double belief = dependence / (dependence + noise);

		estimate->correction =
			fmax(estimate->correction + (total(sums->seen) + belief * excess) / uncertain,
				 LEAST_CORRECTION);
		dependence *= 1 - belief;
	}

	/* Calibration allows for the usual dependence. */
	estimate->doubt = CLAMP((chance + dependence) / (chance + lean * chance), 1, MOST_DOUBT);
}

static void
conclude(Estimate *estimate, const Sums *sums)
{
	double uncertain = total(sums->uncertain);
	double variance = total(sums->variance);
	double novelty = doubt_of_new_values(estimate);
	double rows = 0;

	for (int i = 0; i < BLOCK_LANES; i++)
		rows += sums->rows[i];
	if (variance > 0)
		weigh_evidence(estimate, sums, variance);
	estimate->rows = estimate->scale * (rows + (estimate->correction - 1) * uncertain);
	for (int i = 0; i < estimate->nfactors; i++)
		estimate->blur += novelty * factor_blur(&estimate->factors[i], estimate->rows);
	estimate->doubt *= novelty;
	estimate->variance = variance * estimate->doubt * estimate->scale * estimate->scale;
}

/* A column takes few bytes when cells are narrow in it, and then its filter rules many out. */
static double
cost_of(const Index *index, const Factor *factor)
{
	return factor->passing * (double) index->columns[factor->filter->column].bytes;
}

static void
list_factors(Host *scratch, Index *index, const Box *box, Estimate *estimate)
{
	estimate->factors = HOST_ARRAY(scratch, Factor, box->nfilters + 1);
	for (int i = 0; i < box->nfilters; i++)
	{
		Factor factor = factor_describe(scratch, index, &box->filters[i]);

		if (factor.certain == (double) index->tree->encoding->rows)
			continue;

		int at = estimate->nfactors++;

		for (; at > 0 && cost_of(index, &estimate->factors[at - 1]) > cost_of(index, &factor); at--)
			estimate->factors[at] = estimate->factors[at - 1];
		estimate->factors[at] = factor;
		estimate->scale *= factor.scale;
	}
}

Estimate
estimate_box(Host *scratch, Index *index, const Box *box)
{
	Estimate estimate = {.scale = 1, .doubt = 1};
	Sums sums = {0};

	list_factors(scratch, index, box, &estimate);

	size_t nlanes = index->nlanes;
	uint32_t *workspace = index_workspace(index, (size_t) estimate.nfactors + 5);
	Live narrowed = {.fewest = workspace + 2 * nlanes, .blocks = workspace + 3 * nlanes};

	estimate.passes = (float *) workspace;
	estimate.fails_twice = (float *) workspace + nlanes;
	estimate.live = index->all;
	for (int i = 0; i < estimate.nfactors; i++)
	{
		Factor *factor = &estimate.factors[i];

		factor->counts = workspace + (i + 5) * nlanes;
		factor_count(scratch, index, factor, READING_LIKELY, &estimate.live, factor->counts);
		narrow(&estimate.live, factor->counts, &narrowed);
		estimate.live = narrowed;
	}

	/* The rows of `passes` and `fails_twice` are still free. */
	float *ratios = (float *) workspace + 4 * nlanes;

	if (couple_factors(scratch, index, estimate.factors, estimate.nfactors, &estimate.live,
					   workspace, ratios))
		estimate.ratios = ratios;
	sum_blocks(index, &estimate, plan_tests(scratch, index, &estimate), &sums);
	estimate.correction = couple_weakly(scratch, index, estimate.factors, estimate.nfactors);
	conclude(&estimate, &sums);
	return estimate;
}
