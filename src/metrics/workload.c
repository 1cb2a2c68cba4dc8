#include "metrics/workload.h"

#include <math.h>

#include "core/numeric.h"
#include "core/random.h"
#include "models/model.h"

/* A column with fewer codes is filtered by equality alone. */
#define LEAST_RANGE_CODES 10

/* A sum takes longer to answer than a count. */
#define MOST_MEASURED (MOST_QUERIES / 2)

#define QUERIES_PER_PART 64

/* Counting takes time for each match, so few queries match more rows than this and this share. */
#define CHEAP_ROWS 50000
#define CHEAP_SHARE 0.01
#define TRIAL_ROWS 200
#define MOST_TRIES 8

typedef struct Generator
{
	const Encoding *encoding;
	const Rows *sample;
	Random random;
} Generator;

static const Code *
draw_row(Generator *generator)
{
	return rows_at(generator->sample, random_below(&generator->random, generator->sample->count));
}

static CodeRange
draw_span(Generator *generator, int index, Code code, bool dashboard)
{
	const Column *column = &generator->encoding->columns[index];
	CodeRange span = {.first = code, .end = code + 1};

	if (code == NULL_CODE || column->ncodes <= LEAST_RANGE_CODES)
		return span;
	if (dashboard)
	{
		Code other = draw_row(generator)[index];

		if (column->spec.scale != SCALE_NONE && other != NULL_CODE)
			span = (CodeRange){.first = LESSER(code, other), .end = GREATER(code, other) + 1};
		return span;
	}

	int64_t side = random_below(&generator->random, 3);

	span.first = side == 0 ? NULL_CODE + 1 : span.first;
	span.end = side == 1 ? column->ncodes : span.end;
	return span;
}

/* In value order the finite numbers lie together. */
static CodeRange
finite_part(const Column *column, CodeRange span)
{
	while (span.first < span.end &&
		   (span.first == NULL_CODE || !isfinite(column_mean(column, span.first))))
		span.first++;
	while (span.first < span.end && !isfinite(column_mean(column, span.end - 1)))
		span.end--;
	return span;
}

static int
draw_measure(Generator *generator, const Code *row)
{
	int measure = NO_MEASURE;
	int seen = 0;

	for (int i = 0; i < generator->encoding->ncolumns; i++)
	{
		const Column *column = &generator->encoding->columns[i];

		if (column_can_be_summed(column) && row[i] != NULL_CODE &&
			isfinite(column_mean(column, row[i])) &&
			random_reservoir_slot(&generator->random, seen++, 1) == 0)
			measure = i;
	}
	return measure;
}

/* One filter leaves a count exact, so a lone one is only of use with a measure. */
static Query
draw_query(Generator *generator, bool dashboard, bool measured, bool may_be_lone)
{
	const Code *row = draw_row(generator);
	int ncolumns = generator->encoding->ncolumns;
	int64_t least = dashboard ? 2 - may_be_lone : 3;
	int64_t most = dashboard ? 4 : MOST_QUERY_FILTERS - 1;
	int64_t wanted =
		least + random_below(&generator->random, CLAMP(ncolumns, least, most) - least + 1);
	Query query = {.measure = measured ? draw_measure(generator, row) : NO_MEASURE};

	for (int i = 0; i < ncolumns; i++)
	{
		const Column *column = &generator->encoding->columns[i];
		bool filtered = random_below(&generator->random, ncolumns - i) < wanted;
		CodeRange span = {.first = 0, .end = column->ncodes};

		if (!filtered && i != query.measure)
			continue;
		if (filtered)
			span = draw_span(generator, i, row[i], dashboard);
		if (i == query.measure)
			span = finite_part(column, span);
		wanted -= filtered;
		query.columns[query.nspans] = (uint16_t) i;
		query.firsts[query.nspans] = span.first;
		query.ends[query.nspans++] = span.end;
	}
	return query;
}

static bool
is_affordable(Generator *generator, const Query *query)
{
	double share = GREATER(CHEAP_ROWS / (double) generator->encoding->rows, CHEAP_SHARE);
	int matches = 0;

	for (int trial = 0; trial < TRIAL_ROWS && share < 1; trial++)
	{
		const Code *row = rows_at(generator->sample, trial * generator->sample->count / TRIAL_ROWS);
		bool passes = true;

		for (int i = 0; i < query->nspans; i++)
			passes &= row[query->columns[i]] - query->firsts[i] < query->ends[i] - query->firsts[i];
		matches += passes;
	}
	return random_unit(&generator->random) * matches <= share * TRIAL_ROWS;
}

Workload
workload_generate(Host *host, const Encoding *encoding, const Rows *sample, uint32_t count,
				  uint64_t seed)
{
	Generator generator = {encoding, sample, {hash_word(~seed)}};
	Workload workload = {.count = sample->count > 0 ? LESSER(count, MOST_QUERIES) : 0};

	workload.queries = HOST_ARRAY(host, Query, workload.count);
	for (uint32_t i = 0; i < workload.count; i++)
		for (int tries = 0; tries < MOST_TRIES; tries++)
		{
			workload.queries[i] =
				draw_query(&generator, i % 2 == 0, i < MOST_MEASURED, i < workload.count / 2);
			if (is_affordable(&generator, &workload.queries[i]))
				break;
		}
	return workload;
}

Box
query_box(const Query *query, ColumnFilter *filters, CodeRange *ranges)
{
	for (int i = 0; i < query->nspans; i++)
	{
		ranges[i] = (CodeRange){query->firsts[i], query->ends[i], 1, false};
		filters[i] = (ColumnFilter){query->columns[i], 1, &ranges[i], NULL};
	}
	return (Box){query->nspans, filters};
}

/* The answers change with every update and the filters seldom do, so they are separate parts. */
void
workload_save(const Workload *workload, Writer *writer)
{
	const Query *end = workload->queries + workload->count;

	write_varint(writer, workload->count);
	for (const Query *query = workload->queries; query < end; query++)
	{
		if ((query - workload->queries) % QUERIES_PER_PART == 0)
			writer_cut(writer);
		write_varint(writer, query->nspans);
		write_varint(writer, (uint64_t) (query->measure - NO_MEASURE));
		for (int i = 0; i < query->nspans; i++)
		{
			write_varint(writer, query->columns[i]);
			write_varint(writer, query->firsts[i]);
			write_varint(writer, query->ends[i] - query->firsts[i] - 1);
		}
	}
	writer_cut(writer);
	write_varint(writer, (uint64_t) workload->changed_rows);
	for (const Query *query = workload->queries; query < end; query++)
	{
		write_varint(writer, (uint64_t) query->rows);
		if (query->measure != NO_MEASURE)
			write_double(writer, query->sum);
	}
}

static void
load_query(Query *query, const Encoding *encoding, Reader *reader)
{
	bool filters_measure = false;

	query->nspans = (uint16_t) read_varint(reader, MOST_QUERY_FILTERS);
	query->measure = (int) read_varint(reader, (uint64_t) encoding->ncolumns) + NO_MEASURE;
	for (int i = 0; i < query->nspans; i++)
	{
		query->columns[i] = (uint16_t) read_varint(reader, (uint64_t) encoding->ncolumns - 1);

		Code last = encoding->columns[query->columns[i]].ncodes - 1;

		query->firsts[i] = (Code) read_varint(reader, last);
		query->ends[i] = query->firsts[i] + 1 + (Code) read_varint(reader, last - query->firsts[i]);
		reader->damaged |= i > 0 && query->columns[i] <= query->columns[i - 1];
		filters_measure |= query->columns[i] == query->measure;
	}
	reader->damaged |= query->measure != NO_MEASURE && !filters_measure;
}

Workload
workload_load(Host *host, const Encoding *encoding, Reader *reader)
{
	Workload workload = {.count = (uint32_t) read_varint(reader, MOST_QUERIES)};

	workload.queries = HOST_ARRAY(host, Query, workload.count);
	for (uint32_t i = 0; i < workload.count; i++)
		load_query(&workload.queries[i], encoding, reader);
	workload.changed_rows = (int64_t) read_varint(reader, INT64_MAX / 2);
	for (Query *query = workload.queries; query < workload.queries + workload.count; query++)
	{
		query->rows = (int64_t) read_varint(reader, (uint64_t) encoding->rows);
		if (query->measure != NO_MEASURE)
			query->sum = read_double(reader);
	}
	return workload;
}
