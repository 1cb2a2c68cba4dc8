/* Draws among items in proportion to their weights, which are given as running sums. */
#ifndef UNLEARN_CORE_LOTTERY_H
#define UNLEARN_CORE_LOTTERY_H

#include <stdint.h>

/*
 * The item of [first, end) at a quantile in [0, 1).  below[i] is the weight of the items before i,
 * up to i = end.  An item without weight is drawn only if all are so.
 */
static inline uint32_t
lottery_pick(const double *below, uint32_t first, uint32_t end, double quantile)
{
	double total = below[end];
	double ticket = below[first] + quantile * (total - below[first]);

	if (ticket >= total)
		ticket = below[first];
	for (uint32_t count = end - first; count > 1; count -= count / 2)
		first += below[first + count / 2] <= ticket ? count / 2 : 0;
	return first;
}

#endif
