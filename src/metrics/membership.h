/*
 * Membership inference from one number a row, by logistic regression.  Members and strangers weigh
 * the same in all, however many there are of each, so guessing scores one half.
 */
#ifndef UNLEARN_METRICS_MEMBERSHIP_H
#define UNLEARN_METRICS_MEMBERSHIP_H

#include <stdint.h>

typedef struct Signals
{
	int64_t count;
	double *items;
} Signals;

/* How often an attack tells the two apart, by five-fold cross-validation.  NaN if too few. */
extern double membership_accuracy(Signals members, Signals strangers);

/* The share of `suspects` below the threshold that parts the other two.  NaN if too few. */
extern double membership_share(Signals members, Signals strangers, Signals suspects);

#endif
