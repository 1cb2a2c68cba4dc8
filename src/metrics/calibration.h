/*
 * Confidence intervals, for every kind that has `tabulate`.
 *
 * A model keeps generated queries with their true answers, which follow every change exactly.  Its
 * errors on them, in units of its own guess at the error, say how wide an interval must be.
 */
#ifndef UNLEARN_METRICS_CALIBRATION_H
#define UNLEARN_METRICS_CALIBRATION_H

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
 * estimate, and is infinite where nothing can be said.
 *
 * Below 1 the group must have been tabulated with wants_variance.  At 1 it must have been with
 * wants_bounds, and the interval is certain.
 */
extern Bounds calibration_interval(const Model *model, const Partial *group, Statistic statistic,
								   double confidence);

#endif
