/* Whether a batch of changes shifts a table's distribution, or looks like rows taken at random. */
#ifndef UNLEARN_METRICS_DRIFT_H
#define UNLEARN_METRICS_DRIFT_H

#include "methods/method.h"
#include "metrics/likelihood.h"

/* Chance passes this in about one test of 30,000, and a batch takes one test for each column. */
#define SHIFT_DEVIATIONS 4

/* Rows whose likelihood stands for a set's. */
#define TESTED_ROWS 1024

typedef struct Drift
{
	double statistic; /* the strongest test's, in standard deviations */
	bool shifted;
} Drift;

/* How far one column's counts have moved, in standard deviations. */
extern double drift_of_column(const Encoding *before, const Encoding *now, const Batch *batch,
							  int column);

/* `before` has taken in nothing of the batch, and `now` has counted it. */
extern Drift drift_measure(const Model *before, const Encoding *now, const Batch *batch);

#endif
