/* What follows from how one group's rows are spread over a measure's values. */
#ifndef UNLEARN_METRICS_DISTRIBUTION_H
#define UNLEARN_METRICS_DISTRIBUTION_H

#include "metrics/interval.h"

/* A value of the measure, or a bin. */
typedef struct Level
{
	uint32_t label;
	double low;
	double mean;
	double high;
	double values;          /* distinct ones, in the whole table */
	double held;            /* rows of the whole table */
	const Partial *partial; /* the group's rows */
} Level;

typedef struct Distribution
{
	const Model *model;
	size_t count;
	const Level *levels; /* in SQL's order, a bin by its lower edge */
	Partial total;       /* with the measure's sum */
} Distribution;

extern Distribution distribution_of(const Model *model, const Level *levels, size_t count);

/* The expected number of values that occur.  Needs rows tabulated with wants_variance. */
extern double distribution_distinct(const Distribution *distribution);

/* The rest need a total of more than 0 rows, and take them to be a whole number of at least 1. */

/* As percentile_cont. */
extern double distribution_percentile(const Distribution *distribution, double fraction);

/* As percentile_disc: the row's level, and its number. */
extern const Level *distribution_pick(const Distribution *distribution, double fraction,
									  bool descending, double *number);

/* As var_pop, or var_samp for two rows or more. */
extern double distribution_variance(const Distribution *distribution, bool of_sample);

/* These two are as calibration_interval, but the caller widens them to hold its estimate. */
extern Bounds distribution_median_interval(const Distribution *distribution, double confidence);
extern Bounds distribution_stddev_interval(const Distribution *distribution, double confidence);

#endif
