/* Sets of positions on a column's axis (axis.h): what a condition on one column lets through. */
#ifndef UNLEARN_CORE_VALUE_SET_H
#define UNLEARN_CORE_VALUE_SET_H

#include <math.h>

#include "core/host.h"

#define NULL_POSITION (-INFINITY)

/* The place just before or just after a position. */
typedef struct Cut
{
	double at;
	bool after;
} Cut;

#define CUT_FIRST ((Cut){NULL_POSITION, false})
#define CUT_AFTER_NULL ((Cut){NULL_POSITION, true})
#define CUT_LAST ((Cut){INFINITY, true})

typedef struct ValueSet
{
	int ncuts;       /* even */
	const Cut *cuts; /* ascending; each pair encloses an interval of the set */
	bool blurred;    /* it depends on the order of values, which says nothing about hash bins */
} ValueSet;

typedef enum Combination
{
	SET_UNION,
	SET_INTERSECTION,
	SET_DIFFERENCE
} Combination;

extern const ValueSet value_set_everything;
extern const ValueSet value_set_null;
extern const ValueSet value_set_not_null;

extern ValueSet value_set_between(Host *host, Cut from, Cut to);
extern ValueSet value_set_combine(Host *host, ValueSet a, Combination operation, ValueSet b);

/* The union or intersection of one set or more, in time n log n. */
extern ValueSet value_set_fold(Host *host, Combination operation, const ValueSet *sets, int count);

/* How many of its cuts lie before a position. */
extern int value_set_cuts_up_to(const ValueSet *set, double position);

extern bool value_set_contains(const ValueSet *set, double position);

#endif
