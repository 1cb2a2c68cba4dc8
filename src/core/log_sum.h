/* Adds numbers that are kept as logarithms. */
#ifndef UNLEARN_CORE_LOG_SUM_H
#define UNLEARN_CORE_LOG_SUM_H

#include <math.h>

/* log(exp(a) + exp(b)); at most one may be -INFINITY. */
static inline double
log_sum(double a, double b)
{
	return fmax(a, b) + log1p(exp(-fabs(a - b)));
}

#endif
