#include "models/tree/links.h"

#include <math.h>

#include "core/crew.h"
#include "core/numeric.h"

/* Mean squared correlation, beyond chance, below which a pair is not worth its time. */
#define LEAST_LINK 0.03

/* Merits are summed in fixed point, where it does not matter which thread had which cell. */
#define MERIT_UNIT 65536.0F

#define CELLS_PER_TASK 4

/* A column is compared with so many others at once. */
#define PARTNERS 16

static void
choose_pairs(Links *links, int64_t *merits, int ncolumns, int width, int64_t least)
{
	for (; links->count < MOST_LINKS; links->count++)
	{
		int best = 1;

		for (int a = 0; a < ncolumns; a++)
			for (int pair = a * width + a + 1; pair < a * width + ncolumns; pair++)
				best = merits[pair] > merits[best] ? pair : best;
		if (merits[best] <= least)
			break;
		links->items[links->count] = (Link){{best / width, best % width}, NULL};
		merits[best] = 0;
	}
}

typedef struct Linking
{
	Links *links;
	Scorer *const *scorers;
	int ncolumns;
	size_t width; /* ncolumns, rounded up to a multiple of PARTNERS */
	const Members *cells;
	float *ranks[MOST_THREADS];    /* [SCORED_ROWS][width] */
	int64_t *merits[MOST_THREADS]; /* [ncolumns][width]; only pairs in ascending order count */
	int64_t *totals[MOST_THREADS]; /* of the correlations, in the same shape; or NULL */
} Linking;

static VECTORIZED void
add_cell_merits(const Linking *linking, const float *ranks, int nrows, uint32_t rows,
				int64_t *merits, int64_t *totals)
{
	size_t width = linking->width;
	float by_chance = 1 / (float) (nrows - 1);

	for (size_t a = 0; a < (size_t) linking->ncolumns; a++)
		for (size_t b = a - a % PARTNERS; b < width; b += PARTNERS)
		{
			float r[PARTNERS] = {0};

			for (const float *row = ranks; row < ranks + nrows * width; row += width)
			{
#pragma omp simd
				for (int j = 0; j < PARTNERS; j++)
					r[j] += row[a] * row[b + j];
			}
#pragma omp simd
			for (int j = 0; j < PARTNERS; j++)
				merits[a * width + b + j] += (int64_t) (MERIT_UNIT * (float) (rows * (r[j] != 0)) *
														(r[j] * r[j] - by_chance));
			for (int j = 0; j < PARTNERS && totals != NULL; j++)
				totals[a * width + b + j] += (int64_t) (MERIT_UNIT * (float) rows * r[j]);
		}
}

static void
add_merits(void *context, int64_t first, int64_t end, int thread)
{
	const Linking *linking = context;
	float *ranks = linking->ranks[thread];

	for (const Members *cell = linking->cells + first;
		 cell < linking->cells + end && cell->count > 1; cell++)
		add_cell_merits(linking, ranks,
						scorer_ranks(linking->scorers[thread], cell, ranks, linking->width),
						cell->count, linking->merits[thread], linking->totals[thread]);
}

static void
measure_strengths(void *context, int64_t first, int64_t end, int thread)
{
	const Linking *linking = context;
	const Links *links = linking->links;
	float *ranks = linking->ranks[thread];
	size_t width = linking->width;

	for (int64_t cell = first; cell < end; cell++)
	{
		int nrows = scorer_ranks(linking->scorers[thread], &linking->cells[cell], ranks, width);

		for (const Link *link = links->items; link < links->items + links->count; link++)
		{
			float r = 0;

			for (const float *row = ranks; row < ranks + nrows * width; row += width)
				r += row[link->columns[0]] * row[link->columns[1]];

			float strength = r * FULL_STRENGTH;

			link->strengths[cell] =
				(int8_t) lrintf(CLAMP(strength, 1 - FULL_STRENGTH, FULL_STRENGTH - 1));
		}
	}
}

static Affinities
average_correlations(Host *host, Host *scratch, const Linking *linking, const Division *division,
					 double rows)
{
	const Links *links = linking->links;
	size_t npairs = linking->ncolumns * linking->width;
	float *means = HOST_ARRAY(scratch, float, npairs);

	for (size_t pair = 0; pair < npairs; pair++)
	{
		int64_t total = 0;

		for (int i = 0; i < scratch->threads; i++)
			total += linking->totals[i][pair];
		means[pair] = (float) ((double) total / MERIT_UNIT / rows);
	}
	for (const Link *link = links->items; link < links->items + links->count; link++)
		means[link->columns[0] * linking->width + link->columns[1]] = 0;
	return affinities_create(host, division, means, linking->width);
}

void
links_learn(Host *host, Links *links, Scorer *const *scorers, const Division *division)
{
	Host *scratch = host->open_arena(host);
	const Members *cells = division->cells;
	uint32_t ncells = division->ncells;
	int ncolumns = division->encoding->ncolumns;
	int width = (ncolumns + PARTNERS - 1) / PARTNERS * PARTNERS;
	Linking linking = {links, scorers, ncolumns, width, cells};
	size_t npairs = (size_t) ncolumns * width;
	double rows = 0;

	for (int i = 0; i < scratch->threads; i++)
	{
		linking.ranks[i] = host_aligned_array(scratch, width, SCORED_ROWS * sizeof(float));
		linking.merits[i] = host_aligned_array(scratch, npairs, sizeof(int64_t));
		if (affinities_are_wanted(ncolumns, ncells))
			linking.totals[i] = host_aligned_array(scratch, npairs, sizeof(int64_t));
	}
	crew_cover(scratch, ncells, CELLS_PER_TASK, add_merits, &linking);
	for (int i = 1; i < scratch->threads; i++)
		for (size_t pair = 0; pair < npairs; pair++)
			linking.merits[0][pair] += linking.merits[i][pair];
	for (uint32_t i = 0; i < ncells; i++)
		rows += cells[i].count;
	choose_pairs(links, linking.merits[0], ncolumns, width,
				 (int64_t) (MERIT_UNIT * LEAST_LINK * rows));
	for (int i = 0; i < links->count; i++)
		links->items[i].strengths = HOST_ARRAY(host, int8_t, ncells);
	if (links->count > 0)
		crew_cover(scratch, ncells, CELLS_PER_TASK, measure_strengths, &linking);
	if (linking.totals[0] != NULL)
		links->affinities = average_correlations(host, scratch, &linking, division, rows);
	scratch->close_arena(scratch);
}

void
links_join_cells(Links *links, uint32_t kept, uint32_t gone, double share)
{
	for (Link *link = links->items; link < links->items + links->count; link++)
		link->strengths[kept] =
			(int8_t) lrint(link->strengths[kept] * (1 - share) + link->strengths[gone] * share);
}

void
links_save(const Links *links, uint32_t ncells, Writer *writer)
{
	write_varint(writer, (uint64_t) links->count);
	for (const Link *link = links->items; link < links->items + links->count; link++)
	{
		write_varint(writer, (uint64_t) link->columns[0]);
		write_varint(writer, (uint64_t) link->columns[1]);
		write_array(writer, link->strengths, ncells, 1);
	}
	affinities_save(&links->affinities, writer);
}

void
links_load(Host *host, Links *links, int ncolumns, uint32_t ncells, Reader *reader)
{
	links->count = (int) read_varint(reader, MOST_LINKS);
	for (Link *link = links->items; link < links->items + links->count; link++)
	{
		link->columns[0] = (int) read_varint(reader, (uint64_t) ncolumns - 1);
		link->columns[1] = (int) read_varint(reader, (uint64_t) ncolumns - 1);
		link->strengths = HOST_ARRAY(host, int8_t, ncells);
		read_array(reader, link->strengths, ncells, 1);
	}
	links->affinities = affinities_load(ncolumns, reader);
}
