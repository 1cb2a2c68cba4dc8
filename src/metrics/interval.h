/* The part of calibration.h that answers need, without names that PostgreSQL's headers use. */
#ifndef UNLEARN_METRICS_INTERVAL_H
#define UNLEARN_METRICS_INTERVAL_H

#include "models/model.h"

typedef enum Statistic
{
	STATISTIC_COUNT,
	STATISTIC_SUM,
	STATISTIC_AVG
} Statistic;

typedef struct Bounds
{
	double low;
	double high;
} Bounds;

/*
 * Where the true statistic of a group lies, with a confidence in (0, 1].  The interval holds the
 * estimate (a count's rounded), and is infinite where nothing can be said.  `measure` is the
 * column of a sum or a mean, or NO_MEASURE if there is no such column.
 *
 * Below 1 the group must have been tabulated with wants_variance.  At 1 it must have been with
 * wants_bounds, and the interval is certain.  An answer that the caller knows to be exact needs no
 * interval: a kind without bounds is never believed to be.
 */
extern Bounds calibration_interval(const Model *model, const Partial *group, Statistic statistic,
								   int measure, double confidence);

/* Before the intervals of a GROUP BY, for each of its groups: they err more than filters do. */
extern void calibration_doubt_group(const Model *model, Partial *group);

#endif
