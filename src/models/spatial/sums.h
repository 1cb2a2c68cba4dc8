/* A summed-area table: the total of any box of cells in four reads. */
#ifndef UNLEARN_MODELS_SPATIAL_SUMS_H
#define UNLEARN_MODELS_SPATIAL_SUMS_H

#include "core/numeric.h"
#include "models/spatial/plane.h"

typedef struct Sums
{
	int columns;
	int rows;
	double *totals; /* [columns + 1][rows + 1], of the cells below and to the left */
} Sums;

/* All zero.  Set the cells through sums_slot, and then call sums_integrate. */
extern Sums sums_start(Host *host, const Plane *plane);
extern void sums_integrate(const Sums *sums);

static inline size_t
sums_slots(const Sums *sums)
{
	return (size_t) (sums->columns + 1) * (sums->rows + 1);
}

static inline double *
sums_slot(const Sums *sums, int x, int y)
{
	return sums->totals + (size_t) (x + 1) * (sums->rows + 1) + y + 1;
}

/* From the first cells to the last, inclusive.  Cells outside the plane count 0. */
static inline double
sums_box(const Sums *sums, int x_first, int y_first, int x_last, int y_last)
{
	size_t stride = (size_t) sums->rows + 1;
	const double *left = sums->totals + CLAMP(x_first, 0, sums->columns) * stride;
	const double *right = sums->totals + CLAMP(x_last + 1, 0, sums->columns) * stride;
	int bottom = CLAMP(y_first, 0, sums->rows);
	int top = CLAMP(y_last + 1, 0, sums->rows);

	return (right[top] - right[bottom]) - (left[top] - left[bottom]);
}

static inline double
sums_around(const Sums *sums, int x, int y, int reach)
{
	return sums_box(sums, x - reach, y - reach, x + reach, y + reach);
}

#endif
