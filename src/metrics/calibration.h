/*
 * Confidence intervals, for every kind that has `tabulate`.
 *
 * A model keeps generated queries with their true answers, which follow every change exactly.  Its
 * errors on them, in units of its own guess at the error, say how wide an interval must be.
 */
#ifndef UNLEARN_METRICS_CALIBRATION_H
#define UNLEARN_METRICS_CALIBRATION_H

#include "metrics/error_law.h"
#include "metrics/interval.h"

/* A sum is a count times a mean, and takes its interval from theirs. */
typedef struct Calibration
{
	Workload workload;
	ErrorLaw counts;
	ErrorLaw means;
} Calibration;

/* Gives the model queries around the sample's rows.  A Matcher must then count the table. */
extern void calibration_create(Model *model, const Rows *sample, uint64_t seed);

/* Measures the model's errors. */
extern void calibration_fit(Model *model);

/* After an update whose rows a Matcher has counted: measures them again if they may have moved. */
extern void calibration_follow(Model *model);

extern void calibration_save(const Calibration *calibration, Writer *writer);
extern void calibration_load(Model *model, Reader *reader);

#endif
