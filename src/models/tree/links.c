#include "models/tree/links.h"

#include <math.h>

#include "core/numeric.h"

/* Mean squared correlation, beyond chance, below which a pair is not worth its time. */
#define LEAST_LINK 0.03F

static VECTORIZED float
correlation(const float *ranks, int nrows, int first, int second)
{
	const float *a = ranks + (size_t) first * SCORED_ROWS;
	const float *b = ranks + (size_t) second * SCORED_ROWS;
	float sum = 0;

#pragma omp simd reduction(+ : sum)
	for (int i = 0; i < nrows; i++)
		sum += a[i] * b[i];
	return sum;
}

static void
choose_pairs(Links *links, float *merits, int ncolumns, float least)
{
	for (; links->count < MOST_LINKS; links->count++)
	{
		int best = 0;

		for (int pair = 1; pair < ncolumns * ncolumns; pair++)
			best = merits[pair] > merits[best] ? pair : best;
		if (merits[best] <= least)
			break;
		links->items[links->count] = (Link){{best / ncolumns, best % ncolumns}, NULL};
		merits[best] = 0;
	}
}

void
links_learn(Host *host, Links *links, Scorer *scorer, int ncolumns, const Members *cells,
			uint32_t ncells)
{
	float *merits = HOST_ARRAY(host, float, (size_t) ncolumns *ncolumns);
	float *ranks = HOST_ARRAY(host, float, (size_t) ncolumns *SCORED_ROWS);
	float rows = 0;

	for (const Members *cell = cells; cell < cells + ncells && cell->count > 1; cell++)
	{
		int nrows = scorer_ranks(scorer, cell, ranks);

		for (int a = 0; a < ncolumns; a++)
			for (int b = a + 1; b < ncolumns; b++)
			{
				float r = correlation(ranks, nrows, a, b);

				if (r != 0)
					merits[a * ncolumns + b] +=
						(float) cell->count * (r * r - 1 / (float) (nrows - 1));
			}
		rows += (float) cell->count;
		host_check(host);
	}
	choose_pairs(links, merits, ncolumns, LEAST_LINK * rows);
	for (int i = 0; i < links->count; i++)
		links->items[i].strengths = HOST_ARRAY(host, int8_t, ncells);
	for (uint32_t cell = 0; cell < ncells && links->count > 0; cell++)
	{
		int nrows = scorer_ranks(scorer, &cells[cell], ranks);

		for (Link *link = links->items; link < links->items + links->count; link++)
		{
			float r = correlation(ranks, nrows, link->columns[0], link->columns[1]);
			float strength = r * FULL_STRENGTH;

			link->strengths[cell] =
				(int8_t) lrintf(CLAMP(strength, 1 - FULL_STRENGTH, FULL_STRENGTH - 1));
		}
	}
	host->release(host, merits);
	host->release(host, ranks);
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
}
