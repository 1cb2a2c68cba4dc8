/*
 * The queries' ends cut each column into segments, and each segment has a bit for every query that
 * lets it through.  A row matches the queries whose bits survive all its columns.
 */
#include "metrics/matcher.h"

#include <string.h>

#include "core/numeric.h"
#include "models/model.h"

#define WORDS (MOST_QUERIES / 64)

typedef struct Mask
{
	uint64_t words[WORDS];
} Mask;

typedef struct Segments
{
	Code ncodes;
	uint16_t *of; /* [ncodes + 1]; the last stands for every newer code */
	Mask *masks;
} Segments;

struct Matcher
{
	Workload *workload;
	int ncolumns;
	Segments *columns;
	Matcher *twin; /* the next, or NULL */
	int64_t counted;
	int64_t rows[MOST_QUERIES];
	double sums[MOST_QUERIES];
	uint16_t measures[MOST_QUERIES];
};

static void
flip(Mask *mask, uint32_t query)
{
	mask->words[query / 64] ^= UINT64_C(1) << query % 64;
}

/* Visits every query's spans: `query` and `span` say which. */
#define FOR_EACH_SPAN(workload)                                                                    \
	for (const Query *query = (workload)->queries;                                                 \
		 query < (workload)->queries + (workload)->count; query++)                                 \
		for (int span = 0; span < query->nspans; span++)

static void
cut_segments(Host *scratch, Matcher *matcher)
{
	FOR_EACH_SPAN(matcher->workload)
	{
		Segments *segments = &matcher->columns[query->columns[span]];

		segments->of[query->firsts[span]] = segments->of[query->ends[span]] = 1;
	}
	for (Segments *segments = matcher->columns; segments < matcher->columns + matcher->ncolumns;
		 segments++)
	{
		for (Code code = 1; code <= segments->ncodes; code++)
			segments->of[code] += segments->of[code - 1];
		segments->masks =
			host_aligned_array(scratch, (size_t) segments->of[segments->ncodes] + 1, sizeof(Mask));
	}
}

/* Each mask first gets the bits in which it differs from the one before. */
static void
fill_masks(Matcher *matcher)
{
	Mask all = {0};

	FOR_EACH_SPAN(matcher->workload)
	{
		Segments *segments = &matcher->columns[query->columns[span]];
		uint32_t number = (uint32_t) (query - matcher->workload->queries);

		if (span == 0)
			flip(&all, number);
		flip(&segments->masks[0], number);
		flip(&segments->masks[segments->of[query->firsts[span]]], number);
		flip(&segments->masks[segments->of[query->ends[span]]], number);
	}
	for (Segments *segments = matcher->columns; segments < matcher->columns + matcher->ncolumns;
		 segments++)
		for (int i = 0; i <= segments->of[segments->ncodes]; i++)
			for (int word = 0; word < WORDS; word++)
				segments->masks[i].words[word] ^=
					(i > 0 ? segments->masks[i - 1] : all).words[word];
}

Matcher *
matcher_create(Host *scratch, Workload *workload, const Encoding *encoding)
{
	Matcher *matcher = HOST_NEW(scratch, Matcher);

	matcher->workload = workload;
	matcher->ncolumns = encoding->ncolumns;
	matcher->columns = HOST_ARRAY(scratch, Segments, encoding->ncolumns);
	for (int i = 0; i < encoding->ncolumns; i++)
	{
		matcher->columns[i].ncodes = encoding->columns[i].ncodes;
		matcher->columns[i].of = HOST_ARRAY(scratch, uint16_t, encoding->columns[i].ncodes + 1);
	}
	for (uint32_t i = 0; i < workload->count; i++)
		matcher->measures[i] = (uint16_t) GREATER(workload->queries[i].measure, 0);
	cut_segments(scratch, matcher);
	fill_masks(matcher);
	return matcher;
}

Matcher *
matcher_twin(Host *scratch, Matcher *matcher)
{
	Matcher *twin = HOST_NEW(scratch, Matcher);

	*twin = (Matcher){matcher->workload, matcher->ncolumns, matcher->columns, matcher->twin};
	memcpy(twin->measures, matcher->measures, sizeof(twin->measures));
	return matcher->twin = twin;
}

VECTORIZED void
matcher_count_row(Matcher *matcher, const Code *codes, const Value *row, int sign)
{
	Mask matches;
	uint64_t pending = 0;

	memset(&matches, 0xff, sizeof(matches));
	for (int i = 0; i < matcher->ncolumns; i++)
	{
		const Segments *segments = &matcher->columns[i];
		const Mask *mask = &segments->masks[segments->of[LESSER(codes[i], segments->ncodes)]];

		for (int word = 0; word < WORDS; word++)
			matches.words[word] &= mask->words[word];
	}
	for (int word = 0; word < WORDS; word++)
		pending |= (uint64_t) (matches.words[word] != 0) << word;

	/* One flat loop, since the end of a loop for each word could not be predicted. */
	while (pending != 0)
	{
		int word = __builtin_ctzll(pending);
		uint64_t bits = matches.words[word];
		int query = word * 64 + __builtin_ctzll(bits);

		matches.words[word] = bits &= bits - 1;
		pending &= pending - (bits == 0);
		matcher->rows[query] += sign;
		matcher->sums[query] += sign * row[matcher->measures[query]].number;
	}
	matcher->counted++;
}

void
matcher_finish(Matcher *matcher)
{
	Workload *workload = matcher->workload;

	for (const Matcher *part = matcher; part != NULL; part = part->twin)
		workload->changed_rows += part->counted;
	for (uint32_t i = 0; i < workload->count; i++)
	{
		Query *query = &workload->queries[i];

		for (const Matcher *part = matcher; part != NULL; part = part->twin)
		{
			query->rows += part->rows[i];
			if (query->measure != NO_MEASURE)
				query->sum += part->sums[i];
		}
		if (query->rows <= 0)
			*query = (Query){.measure = NO_MEASURE};
	}
}
