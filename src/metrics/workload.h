/* Generated queries, and their true answers. */
#ifndef UNLEARN_METRICS_WORKLOAD_H
#define UNLEARN_METRICS_WORKLOAD_H

#include "core/box.h"
#include "core/encoding.h"

#define MOST_QUERIES 1024
#define MOST_QUERY_FILTERS 9

/* It holds codes and no values, and goes with the last row that it matches. */
typedef struct Query
{
	uint16_t nspans;
	uint16_t columns[MOST_QUERY_FILTERS]; /* ascending */
	Code firsts[MOST_QUERY_FILTERS];
	Code ends[MOST_QUERY_FILTERS];
	int measure; /* a column, or NO_MEASURE */
	int64_t rows;
	double sum;
} Query;

typedef struct Workload
{
	uint32_t count;
	Query *queries;
	int64_t changed_rows; /* counted since the owner last cleared this */
} Workload;

/*
 * Up to `count` queries, each around a row of the sample, with no rows counted yet.  Half look like
 * a dashboard's, a few categories and two-sided ranges; half have many =, <= and >= filters.
 */
extern Workload workload_generate(Host *host, const Encoding *encoding, const Rows *sample,
								  uint32_t count, uint64_t seed);

/* The arrays have room for MOST_QUERY_FILTERS. */
extern Box query_box(const Query *query, ColumnFilter *filters, CodeRange *ranges);

extern void workload_save(const Workload *workload, Writer *writer);
extern Workload workload_load(Host *host, const Encoding *encoding, Reader *reader);

#endif
