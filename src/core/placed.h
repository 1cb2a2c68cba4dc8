/* Codes at positions on a line, and their order. */
#ifndef UNLEARN_CORE_PLACED_H
#define UNLEARN_CORE_PLACED_H

#include "core/column.h"

typedef struct Placed
{
	double position; /* not NaN */
	Code code;
} Placed;

/* By position, and then by code. */
extern void placed_sort(Placed *items, Code count);

#endif
