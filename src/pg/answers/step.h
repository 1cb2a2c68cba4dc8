/* Finds where an expression of a column binned by size can change its value. */
#ifndef UNLEARN_PG_STEP_H
#define UNLEARN_PG_STEP_H

#include "pg/catalog/shape.h"

/*
 * A monotone expression, other than the column itself, whose value decides that of the given one:
 * floor(x / 10) for floor(x / 10) * 10.  NULL if none is found.  Both have varno 1.
 */
extern Node *step_of(const Shape *shape, Node *expression);

#endif
