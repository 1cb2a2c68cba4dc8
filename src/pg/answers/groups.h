/* Aggregates by group, for the SQL functions and for approximated queries alike. */
#ifndef UNLEARN_PG_GROUPS_H
#define UNLEARN_PG_GROUPS_H

#include "metrics/interval.h"
#include "pg/answers/labels.h"

#define MAX_GROUP_KEYS (MAX_KEYS - 1)

typedef enum Summary
{
	SUMMARY_COUNT, /* of the rows in which the measure, if any, is not NULL */
	SUMMARY_COUNT_DISTINCT,
	SUMMARY_SUM,
	SUMMARY_AVG,
	SUMMARY_VAR_POP,
	SUMMARY_VAR_SAMP,
	SUMMARY_STDDEV_POP,
	SUMMARY_STDDEV_SAMP,
	SUMMARY_PERCENTILE_CONT,
	SUMMARY_PERCENTILE_DISC
} Summary;

typedef struct NamedSummary
{
	const char *name;
	Summary summary;
} NamedSummary;

typedef struct Aggregation
{
	Summary summary;
	Node *measure;        /* reads one column, with varno 1 */
	const Filter *filter; /* narrower than that of the groups, or NULL */
	double fraction;
	bool descending;
} Aggregation;

typedef struct Figure
{
	bool is_null;
	double number;
	Datum value; /* of SUMMARY_PERCENTILE_DISC */
	bool has_bounds;
	Bounds bounds;
} Figure;

typedef struct Groups
{
	/* Set by the caller */
	Host *scratch;
	const ModelView *view;
	Filter filter;
	List *keys;      /* expressions with varno 1 */
	bool is_grouped; /* if not, there is one group even of no rows */

	/*
	 * 0 for no intervals.  They exist for counts, a column's sum and mean, the sample's standard
	 * deviation and the median.  At 1 every group that may hold rows is listed.
	 */
	double confidence;

	/* Set by groups_find */
	size_t count;
	Combined *items; /* in the order of their keys */
	const Labels *labels[MAX_GROUP_KEYS];
	struct Tabulation *latest;
} Groups;

/* Raises an error unless a percentile can have it. */
extern void groups_require_fraction(double fraction);

/* Whether groups_aggregate can take it, short of evaluating anything. */
extern bool groups_can_aggregate(const ModelView *view, const Aggregation *aggregation,
								 Refusal *refusal);

/* `next`, unless NULL, is an aggregation to come, which may be able to share the work. */
extern void groups_find(Groups *groups, const Aggregation *next);

extern const Label *groups_key(const Groups *groups, size_t group, int key);

/* [count] */
extern Figure *groups_aggregate(Groups *groups, const Aggregation *aggregation);

#endif
