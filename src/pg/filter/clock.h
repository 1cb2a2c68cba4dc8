/*
 * Finds where clocks change under an expression of a timestamp column.
 *
 * An expression that passes through local time may step back there, and is monotone only between.
 */
#ifndef UNLEARN_PG_CLOCK_H
#define UNLEARN_PG_CLOCK_H

#include "datatype/timestamp.h"

#include "pg/catalog/shape.h"

/* No zone has moved its clocks further at once. */
#define LONGEST_CLOCK_CHANGE (25.0 * USECS_PER_HOUR)

typedef struct Clock Clock;

/* For an expression that expression_is_monotone accepts.  NULL if it never steps back. */
extern Clock *clock_create(const Shape *shape, int column, Node *expression, int varno);

/* The first position in (from, to] at which a clock has just changed, or INFINITY. */
extern double clock_next_change(Clock *clock, double from, double to);

#endif
