/*
 * A range covers a run of a cell's rows in that column's order.  If two columns had the same order,
 * the rows passing both would be the runs' overlap.  Links are applied strongest first, and only
 * while they form no cycle, so that no dependence counts twice.
 */
#include "models/tree/coupling.h"

#include "core/numeric.h"

/* Keeps a division finite where no row passes. */
#define TINY_CHANCE 1e-20F

static inline __attribute__((always_inline)) float
overlap(uint32_t first, uint32_t length, uint32_t other_first, uint32_t other_length)
{
	uint32_t start = GREATER(first, other_first);
	uint32_t end = LESSER(first + length, other_first + other_length);

	return (float) (int32_t) (GREATER(end, start) - start);
}

static VECTORIZED void
apply_link(const Index *index, const Live *live, const int8_t *strengths, const Factor *const *pair,
		   const uint32_t *before, float *restrict ratios)
{
	const uint32_t *lengths[2] = {pair[0]->counts, pair[1]->counts};
	const uint32_t *other_before = before + index->nlanes;
	const uint32_t *units = index->units;
	const float *per_unit = index->per_unit;

	for (const uint32_t *block = live->blocks; *block != NO_BLOCK; block++)
	{
		size_t first = *block;

#pragma omp simd
		for (size_t i = first; i < first + BLOCK_LANES; i++)
		{
			uint32_t a = lengths[0][i];
			uint32_t b = lengths[1][i];
			int32_t sign = strengths[i] >> 7;
			uint32_t after = units[i] - other_before[i] - b;
			uint32_t start = (other_before[i] & ~(uint32_t) sign) | (after & (uint32_t) sign);
			float linked = (float) ((strengths[i] ^ sign) - sign) / FULL_STRENGTH;
			float apart = (float) (int32_t) a * (float) (int32_t) b * per_unit[i];

			ratios[i] *=
				1 + linked * (overlap(before[i], a, start, b) - apart) / (apart + TINY_CHANCE);
		}
	}
}

static int
find_run(const Factor *factors, int nfactors, int column)
{
	for (int i = 0; i < nfactors; i++)
		if (factors[i].filter->column == column)
			return factors[i].is_run ? i : -1;
	return -1;
}

bool
couple_factors(Host *scratch, Index *index, const Factor *factors, int nfactors, const Live *live,
			   uint32_t *spare, float *ratios)
{
	const Links *links = &index->tree->links;
	int *parties = NULL; /* factors that links join have the same number */

	for (int i = 0; i < links->count && live->nblocks > 0; i++)
	{
		int a = find_run(factors, nfactors, links->items[i].columns[0]);
		int b = a < 0 ? -1 : find_run(factors, nfactors, links->items[i].columns[1]);

		if (b < 0 || (parties != NULL && parties[a] == parties[b]))
			continue;
		if (parties == NULL)
		{
			parties = HOST_ARRAY(scratch, int, nfactors);
			for (int j = 0; j < nfactors; j++)
				parties[j] = j;
			for (const uint32_t *block = live->blocks; *block != NO_BLOCK; block++)
				for (size_t lane = 0; lane < BLOCK_LANES; lane++)
					(ratios + *block)[lane] = 1;
		}
		for (int j = 0, joined = parties[b]; j < nfactors; j++)
			parties[j] = parties[j] == joined ? parties[a] : parties[j];

		const Factor *pair[2] = {&factors[a], &factors[b]};

		for (size_t j = 0; j < 2; j++)
			factor_count_before(scratch, index, pair[j], live, spare + j * index->nlanes);
		apply_link(index, live, index_strengths(index, i), pair, spare, ratios);
	}
	return parties != NULL;
}

/* To first order each pair adds its correlation times the mean ranks that its filters pass. */
double
couple_weakly(Host *scratch, Index *index, const Factor *factors, int nfactors)
{
	const Affinities *affinities = &index->tree->links.affinities;

	if (affinities->ncolumns == 0)
		return 1;

	double *ranks = HOST_ARRAY(scratch, double, nfactors);
	double gain = 0;

	for (int b = 0; b < nfactors; b++)
	{
		int column = factors[b].filter->column;

		ranks[b] = affinities_rank(affinities, factors[b].filter, index_rows_below(index, column),
								   index->tree->buckets[column].ncodes);
		for (int a = 0; a < b; a++)
			gain += ranks[a] * ranks[b] *
					affinities_correlation(affinities, factors[a].filter->column, column);
	}
	return gain >= 0 ? 1 + gain : 1 / (1 - gain);
}
