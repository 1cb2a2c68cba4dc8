/* A column's rows in a bounded number of bars: NULL, and then runs of equally many codes. */
#ifndef UNLEARN_METRICS_HISTOGRAM_H
#define UNLEARN_METRICS_HISTOGRAM_H

#include "core/box.h"

#define MOST_BARS 101

typedef struct Histogram
{
	int count;
	Code run;
	Code ncodes;
	double rows[MOST_BARS];
} Histogram;

/* The bars are cut for `ncodes`, at least the column's, so that two versions can be compared. */
extern Histogram histogram_of(const Column *column, Code ncodes);

extern CodeRange histogram_range(const Histogram *histogram, int bar);

/* Jensen-Shannon divergence in nats, between shares that each sum to 1. */
extern double js_divergence(const double *left, const double *right, int count);

#endif
