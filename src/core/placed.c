#include "core/placed.h"

#include <stdlib.h>

#include "core/numeric.h"

static int
compare_placed(const void *left, const void *right)
{
	const Placed *a = left;
	const Placed *b = right;

	return a->position != b->position ? COMPARE(a->position, b->position)
									  : COMPARE(a->code, b->code);
}

void
placed_sort(Placed *items, Code count)
{
	qsort(items, count, sizeof(Placed), compare_placed);
}
