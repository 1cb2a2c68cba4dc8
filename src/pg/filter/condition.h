/* Where on its axis a condition on a single column is true, and where false. */
#ifndef UNLEARN_PG_CONDITION_H
#define UNLEARN_PG_CONDITION_H

#include "pg/filter/comparison.h"

/* For comparisons, NULL tests and Boolean combinations of them.  False for anything else. */
extern bool condition_by_search(const Subject *subject, Node *condition, Truth *truth);

/*
 * For any condition on a column without bins.  It is evaluated only for values that some row holds
 * and that lie `within`, so that `x <> 0 AND 10 / x > 1` raises no error.
 */
extern Truth condition_by_evaluation(const Subject *subject, Node *condition,
									 const ValueSet *within);

/* What IS TRUE and the like give for each value of their argument. */
typedef struct TestedValues
{
	bool if_true;
	bool if_false;
	bool if_null;
} TestedValues;

extern TestedValues boolean_test_values(const BooleanTest *test);

#endif
