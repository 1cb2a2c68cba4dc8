#include "models/tree/postings.h"

#include <stdlib.h>
#include <string.h>

#include "core/numeric.h"

/* Subtracting two marks takes as long as one posting for every so many lanes. */
#define LANES_PER_POSTING 8

/* A count too large for one takes several. */
typedef struct Posting
{
	uint16_t lane;
	uint16_t count;
} Posting;

typedef struct Edge
{
	uint32_t posting; /* the bucket's first */
	uint32_t mark;    /* the nearest */
} Edge;

struct Postings
{
	uint32_t nlanes;
	Posting *items;
	Edge *edges;      /* [nbuckets + 1] */
	uint32_t *marked; /* [nmarks] postings that each mark sums */
	uint32_t *marks;  /* [nmarks][nlanes] */
};

static void
list_postings(Postings *postings, const Index *index, int column)
{
	uint32_t nbuckets = index->tree->buckets[column].count;
	uint32_t *next = HOST_ARRAY(index->host, uint32_t, nbuckets + 1);

	for (uint32_t lane = 0; lane < index->tree->ncells; lane++)
		for (Cursor at = cell_cursor(index->cells[lane], column, nbuckets); cursor_next(&at);)
			next[at.bucket + 1] += LESSER(at.count, index->cells[lane]->rows) / UINT16_MAX + 1;
	for (uint32_t bucket = 1; bucket <= nbuckets; bucket++)
		postings->edges[bucket].posting = next[bucket] += next[bucket - 1];

	Posting *items = postings->items = HOST_ARRAY(index->host, Posting, next[nbuckets]);

	for (uint32_t lane = 0; lane < index->tree->ncells; lane++)
		for (Cursor at = cell_cursor(index->cells[lane], column, nbuckets); cursor_next(&at);)
		{
			uint32_t count = LESSER(at.count, index->cells[lane]->rows);

			for (; count >= UINT16_MAX; count -= UINT16_MAX)
				items[next[at.bucket]++] = (Posting){(uint16_t) lane, UINT16_MAX};
			items[next[at.bucket]++] = (Posting){(uint16_t) lane, (uint16_t) count};
		}
	index->host->release(index->host, next);
}

/* Adds the postings from one place up to another, or subtracts them if it lies before. */
static inline void
walk(const Postings *postings, uint32_t from, uint32_t to, uint32_t weight,
	 uint32_t *restrict counts)
{
	const Posting *end = postings->items + GREATER(from, to);

	weight = from <= to ? weight : -weight;
#pragma GCC unroll 4
	for (const Posting *item = postings->items + LESSER(from, to); item < end; item++)
		counts[item->lane] += weight * item->count;
}

static uint32_t
distance(const Postings *postings, uint32_t posting, uint32_t mark)
{
	return (uint32_t) llabs((int64_t) posting - postings->marked[mark]);
}

/* Marks lie on bucket edges, at least as many postings apart as there are lanes, and at both ends.
 */
static void
place_marks(Postings *postings, Host *host, uint32_t nbuckets)
{
	size_t nlanes = postings->nlanes;
	uint32_t spacing = (uint32_t) nlanes;
	uint32_t *marked = HOST_ARRAY(host, uint32_t, postings->edges[nbuckets].posting / spacing + 2);
	uint32_t last = 0;

	for (uint32_t bucket = 1; bucket <= nbuckets; bucket++)
		if (postings->edges[bucket].posting - marked[last] >= spacing || bucket == nbuckets)
			marked[++last] = postings->edges[bucket].posting;
	postings->marked = marked;
	postings->marks = host_aligned_array(host, (last + 1) * nlanes, sizeof(uint32_t));
	for (uint32_t mark = 1; mark <= last; mark++)
	{
		uint32_t *totals = postings->marks + mark * nlanes;

		memcpy(totals, totals - nlanes, nlanes * sizeof(uint32_t));
		walk(postings, marked[mark - 1], marked[mark], 1, totals);
	}
	for (uint32_t bucket = 0, mark = 0; bucket <= nbuckets; bucket++)
	{
		uint32_t posting = postings->edges[bucket].posting;

		while (mark < last &&
			   distance(postings, posting, mark + 1) <= distance(postings, posting, mark))
			mark++;
		postings->edges[bucket].mark = mark;
	}
}

Postings *
postings_build(const Index *index, int column)
{
	uint32_t nbuckets = index->tree->buckets[column].count;
	Postings *postings = HOST_NEW(index->host, Postings);

	postings->nlanes = index->nlanes;
	postings->edges = HOST_ARRAY(index->host, Edge, nbuckets + 1);
	list_postings(postings, index, column);
	place_marks(postings, index->host, nbuckets);
	return postings;
}

static VECTORIZED void
add_difference(const uint32_t *restrict upper, const uint32_t *restrict lower, uint32_t weight,
			   uint32_t nlanes, uint32_t *restrict counts)
{
	for (uint32_t lane = 0; lane < nlanes; lane++)
		counts[lane] += weight * (upper[lane] - lower[lane]);
}

void
postings_add(const Postings *postings, const BucketRange *range, uint32_t *counts)
{
	size_t nlanes = postings->nlanes;
	Edge first = postings->edges[range->first];
	Edge end = postings->edges[range->end];
	size_t detour = distance(postings, first.posting, first.mark) +
					distance(postings, end.posting, end.mark) + nlanes / LANES_PER_POSTING;

	if (end.posting - first.posting <= detour)
	{
		walk(postings, first.posting, end.posting, range->weight, counts);
		return;
	}
	add_difference(postings->marks + end.mark * nlanes, postings->marks + first.mark * nlanes,
				   range->weight, postings->nlanes, counts);
	walk(postings, first.posting, postings->marked[first.mark], range->weight, counts);
	walk(postings, postings->marked[end.mark], end.posting, range->weight, counts);
}
