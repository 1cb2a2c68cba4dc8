/*
 * How a model's errors are distributed, in units of its own guess at them.
 *
 * A guess may be off by a power of the answer's size, and by a factor for each measure.  Those few
 * numbers are fitted first.  All trials then share one distribution, whose tail they show far
 * better together than they would in bands.
 */
#ifndef UNLEARN_METRICS_ERROR_LAW_H
#define UNLEARN_METRICS_ERROR_LAW_H

#include "metrics/workload.h"

typedef struct Trial
{
	double size;  /* positive */
	double error; /* in units of the guessed one */
	int measure;  /* a column, or NO_MEASURE */
} Trial;

/* A zeroed one knows of no trials. */
typedef struct ErrorLaw
{
	double power;
	int nmeasures;
	uint8_t *factors; /* [nmeasures] in fixed point */
	uint32_t count;
	float *errors; /* ascending, as they would be at size 1 and without a measure */
} ErrorLaw;

/* Of at most MOST_QUERIES trials, whose measures are below `nmeasures`. */
extern ErrorLaw error_law_fit(Host *host, const Trial *trials, uint32_t count, int nmeasures);

/* The error that an answer stays within, with a confidence in (0, 1). */
extern double error_law_quantile(const ErrorLaw *law, double size, int measure, double confidence);

extern void error_law_save(const ErrorLaw *law, Writer *writer);
extern ErrorLaw error_law_load(Host *host, int most_measures, Reader *reader);

#endif
