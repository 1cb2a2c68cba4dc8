#include "models/tree/postings.h"

#include <string.h>

#include "core/crew.h"
#include "core/numeric.h"

/* Marks lie about one posting apart for every so many lanes. */
#define LANES_PER_SPACING 3

/* Subtracting two marks takes as long as one posting for every so many lanes. */
#define LANES_PER_POSTING 12

#define DIGIT_BITS 16

/* A count too large for one takes several. */
typedef struct Posting
{
	uint16_t lane;
	uint16_t count;
} Posting;

/* Where a bucket starts.  One with a spacing's worth of postings has a mark at each end instead. */
typedef struct Edge
{
	uint32_t position; /* postings before it, listed or not */
	uint32_t item;     /* listed ones */
	uint32_t mark;     /* the nearest */
} Edge;

struct Postings
{
	size_t nlanes;
	uint32_t spacing;
	uint32_t nmarks;
	int ndigits; /* that the largest cell's rows take */
	Posting *items;
	Edge *edges;     /* [nbuckets + 1] */
	Edge *marked;    /* [nmarks] */
	uint16_t *marks; /* [ndigits][nmarks][nlanes] */
};

/* The arrays lie in one block, which others may recall: a cache line for this, and then each. */
typedef struct Extent
{
	uint32_t nmarks;
	uint32_t ndigits;
	uint32_t nitems;
} Extent;

#define EXTENT_BYTES 64

/* Damaged bytes must not ask for more postings than the cell has rows for. */
static inline uint32_t
count_at(const Cursor *cursor, const Cell *cell)
{
	return LESSER(cursor->count, cell->rows);
}

static uint32_t
distance(const Edge *a, const Edge *b)
{
	return GREATER(a->position, b->position) - LESSER(a->position, b->position);
}

/* Writes the first mark past each bucket to `following`, which comes with the buckets' sizes. */
static void
place_marks(Postings *postings, uint32_t nbuckets, uint32_t *following)
{
	Edge *edges = postings->edges;
	Edge *last = postings->marked;

	for (uint32_t bucket = 0; bucket < nbuckets; bucket++)
	{
		uint32_t size = following[bucket];
		bool listed = size < postings->spacing;

		if (!listed && last->position < edges[bucket].position)
			*++last = edges[bucket];
		edges[bucket + 1] =
			(Edge){edges[bucket].position + size, edges[bucket].item + (listed ? size : 0), 0};
		following[bucket] = (uint32_t) (last - postings->marked) + 1;
		if (distance(last, &edges[bucket + 1]) >= postings->spacing || bucket + 1 == nbuckets)
			*++last = edges[bucket + 1];
	}
	postings->nmarks = (uint32_t) (last - postings->marked) + 1;

	Edge *mark = postings->marked;

	for (Edge *edge = edges; edge <= edges + nbuckets; edge++)
	{
		while (mark < last && distance(edge, mark + 1) <= distance(edge, mark))
			mark++;
		edge->mark = (uint32_t) (mark - postings->marked);
	}
}

/* `steps` is [nmarks][BLOCK_LANES], the rows since the mark before, and is left zeroed. */
static VECTORIZED void
write_marks(Postings *postings, size_t block, uint32_t *restrict steps)
{
	size_t digit_size = postings->nmarks * postings->nlanes;
	uint32_t totals[BLOCK_LANES] = {0};

	for (size_t mark = 0; mark < postings->nmarks; mark++)
	{
		uint16_t *restrict digits = postings->marks + mark * postings->nlanes + block;

		for (int i = 0; i < BLOCK_LANES; i++)
			digits[i] = (uint16_t) (totals[i] += steps[mark * BLOCK_LANES + i]);
		if (postings->ndigits > 1)
			for (int i = 0; i < BLOCK_LANES; i++)
				digits[digit_size + i] = (uint16_t) (totals[i] >> DIGIT_BITS);
	}
	memset(steps, 0, sizeof(totals) * postings->nmarks);
}

/* One column's postings in the making. */
typedef struct Draft
{
	const Index *index;
	int column;
	Postings *postings;  /* NULL if they do not fit */
	uint32_t *following; /* [nbuckets] */
	uint32_t *next;      /* [nbuckets] items */
	uint32_t *steps;
	char *block;
	size_t bytes;
} Draft;

static void
fill_postings(void *drafts, int task, int thread)
{
	const Draft *draft = (const Draft *) drafts + task;
	const Index *index = draft->index;
	int column = draft->column;
	Postings *postings = draft->postings;
	uint32_t nbuckets = index->tree->buckets[column].count;
	const uint32_t *following = draft->following;
	uint32_t *next = draft->next;
	uint32_t *steps = draft->steps;

	if (postings == NULL)
		return;

	const Edge *edges = postings->edges;

	for (uint32_t bucket = 0; bucket < nbuckets; bucket++)
		next[bucket] = edges[bucket].item;
	for (uint32_t lane = 0; lane < index->tree->ncells; lane++)
	{
		const Cell *cell = index->cells[lane];

		for (Cursor at = cell_cursor(cell, column, nbuckets); cursor_next(&at);)
		{
			uint32_t count = count_at(&at, cell);

			steps[following[at.bucket] * BLOCK_LANES + lane % BLOCK_LANES] += count;
			if (next[at.bucket] == edges[at.bucket + 1].item)
				continue;
			for (; count >= UINT16_MAX; count -= UINT16_MAX)
				postings->items[next[at.bucket]++] = (Posting){(uint16_t) lane, UINT16_MAX};
			postings->items[next[at.bucket]++] = (Posting){(uint16_t) lane, (uint16_t) count};
		}
		if ((lane + 1) % BLOCK_LANES == 0 || lane + 1 == index->tree->ncells)
			write_marks(postings, lane - lane % BLOCK_LANES, steps);
	}
}

static Draft
draft_start(Host *scratch, const Index *index, int column)
{
	Host *host = index->host;
	uint32_t nbuckets = index->tree->buckets[column].count;
	Postings *postings = HOST_NEW(host, Postings);

	*postings = (Postings){.nlanes = index->nlanes,
						   .spacing = index->nlanes / LANES_PER_SPACING,
						   .ndigits = 1,
						   .edges = HOST_ARRAY(scratch, Edge, nbuckets + 1),
						   .marked = HOST_ARRAY(scratch, Edge, nbuckets + 1)};
	return (Draft){index, column, postings, HOST_ARRAY(scratch, uint32_t, nbuckets),
				   HOST_ARRAY(scratch, uint32_t, nbuckets)};
}

static void
measure_postings(void *drafts, int task, int thread)
{
	const Draft *draft = (const Draft *) drafts + task;
	const Index *index = draft->index;
	uint32_t nbuckets = index->tree->buckets[draft->column].count;
	uint32_t *sizes = draft->following;

	for (uint32_t lane = 0; lane < index->tree->ncells; lane++)
	{
		const Cell *cell = index->cells[lane];

		if (cell->rows > UINT16_MAX)
			draft->postings->ndigits = 2;
		for (Cursor at = cell_cursor(cell, draft->column, nbuckets); cursor_next(&at);)
			sizes[at.bucket] += count_at(&at, cell) / UINT16_MAX + 1;
	}
	place_marks(draft->postings, nbuckets, sizes);
}

static size_t
marks_size(const Index *index, Extent extent)
{
	return (size_t) index->nlanes * extent.nmarks * extent.ndigits * sizeof(uint16_t);
}

static Postings
postings_in(const Index *index, int column, char *block)
{
	Extent extent = *(const Extent *) block;
	Edge *edges = (Edge *) (block + EXTENT_BYTES + marks_size(index, extent));
	Edge *marked = edges + index->tree->buckets[column].count + 1;

	return (Postings){.nlanes = index->nlanes,
					  .spacing = index->nlanes / LANES_PER_SPACING,
					  .nmarks = extent.nmarks,
					  .ndigits = (int) extent.ndigits,
					  .items = (Posting *) (marked + extent.nmarks),
					  .edges = edges,
					  .marked = marked,
					  .marks = (uint16_t *) (block + EXTENT_BYTES)};
}

static void
allocate_postings(Host *scratch, Index *index, Draft *draft)
{
	Postings plan = *draft->postings;
	size_t nedges = (size_t) index->tree->buckets[draft->column].count + 1;
	Extent extent = {plan.nmarks, (uint32_t) plan.ndigits, plan.edges[nedges - 1].item};

	draft->bytes = EXTENT_BYTES + marks_size(index, extent) +
				   (nedges + extent.nmarks) * sizeof(Edge) + extent.nitems * sizeof(Posting);
	if (draft->bytes > index->spare_bytes)
	{
		draft->postings = NULL;
		return;
	}
	index->spare_bytes -= draft->bytes;
	draft->block = host_aligned_array(index->host, draft->bytes, 1);
	*(Extent *) draft->block = extent;
	*draft->postings = postings_in(index, draft->column, draft->block);
	memcpy(draft->postings->edges, plan.edges, nedges * sizeof(Edge));
	memcpy(draft->postings->marked, plan.marked, extent.nmarks * sizeof(Edge));
	draft->steps = HOST_ARRAY(scratch, uint32_t, (size_t) extent.nmarks * BLOCK_LANES);
}

static void
share_postings(Index *index, const Draft *draft)
{
	ArrayLabel label = index_label(index, draft->column);

	*draft->postings = postings_in(
		index, draft->column, host_share_labelled(index->host, draft->block, draft->bytes, label));
}

Postings *
postings_recall(Index *index, int column)
{
	char *block = host_recall(index->host, index_label(index, column));
	Postings *postings = block != NULL ? HOST_NEW(index->host, Postings) : NULL;

	if (postings != NULL)
		*postings = postings_in(index, column, block);
	return postings;
}

void
postings_build(Index *index, int first, int count)
{
	Host *scratch = index->host->open_arena(index->host);
	Draft *drafts = HOST_ARRAY(scratch, Draft, count);

	for (int i = 0; i < count; i++)
		drafts[i] = draft_start(scratch, index, first + i);
	crew_run(index->threads, count, measure_postings, drafts);
	for (int i = 0; i < count; i++)
		allocate_postings(scratch, index, &drafts[i]);
	crew_run(index->threads, count, fill_postings, drafts);
	for (int i = 0; i < count; i++)
	{
		if (drafts[i].postings != NULL)
			share_postings(index, &drafts[i]);
		index->columns[first + i].postings = drafts[i].postings;
	}
	scratch->close_arena(scratch);
}

/* Adds the postings from one edge up to another, or subtracts them if it lies before. */
static inline void
walk(const Postings *postings, const Edge *from, const Edge *to, uint32_t weight,
	 uint32_t *restrict counts)
{
	const Posting *end = postings->items + GREATER(from->item, to->item);

	weight = from->item <= to->item ? weight : -weight;
#pragma GCC unroll 4
	for (const Posting *item = postings->items + LESSER(from->item, to->item); item < end; item++)
		counts[item->lane] += weight * item->count;
}

static VECTORIZED void
add_difference(const uint16_t *restrict upper, const uint16_t *restrict lower, uint32_t weight,
			   const Live *live, uint32_t *restrict counts)
{
	for (const uint32_t *block = live->blocks; *block != NO_BLOCK; block++)
	{
		size_t first = *block;

#pragma omp simd
		for (size_t i = first; i < first + BLOCK_LANES; i++)
			counts[i] += weight * (uint32_t) (upper[i] - lower[i]);
	}
}

void
postings_add(const Postings *postings, const BucketRange *range, const Live *live, uint32_t *counts)
{
	const Edge *first = &postings->edges[range->first];
	const Edge *end = &postings->edges[range->end];
	const Edge *lower = &postings->marked[first->mark];
	const Edge *upper = &postings->marked[end->mark];
	uint32_t detour = distance(first, lower) + distance(end, upper) +
					  live->nblocks * BLOCK_LANES / LANES_PER_POSTING;

	if (distance(first, end) < LESSER(detour, postings->spacing))
	{
		walk(postings, first, end, range->weight, counts);
		return;
	}
	for (int digit = 0; digit < postings->ndigits; digit++)
	{
		const uint16_t *marks = postings->marks + postings->nlanes * postings->nmarks * digit;

		add_difference(marks + end->mark * postings->nlanes, marks + first->mark * postings->nlanes,
					   range->weight << DIGIT_BITS * digit, live, counts);
	}
	walk(postings, first, lower, range->weight, counts);
	walk(postings, upper, end, range->weight, counts);
}
