/* SQL's aggregate calls as Aggregations, and their figures as values of the calls' types. */
#ifndef UNLEARN_PG_AGGREGATES_H
#define UNLEARN_PG_AGGREGATES_H

#include "pg/answers/groups.h"

typedef struct AggregateCall
{
	const Aggref *reference;
	Aggregation aggregation; /* without its filter and fraction */
	List *conditions;        /* that rows must pass besides the query's */
	Node *fractions;         /* of a percentile: a number or an array */
} AggregateCall;

/* Returns why no model can answer it, or NULL. */
extern const char *aggregate_read(const Aggref *reference, AggregateCall *call);

/* Writes a value for each group, `stride` apart.  They are made in the context `results`. */
extern void aggregate_evaluate(const AggregateCall *call, Groups *groups, MemoryContext results,
							   NullableDatum *values, int stride);

#endif
