/*
 * An inset: finer cells for the crowded tiles of bounds that are mostly empty.
 *
 * Elsewhere such cells would only add noise to a query, so those of its cells are unused.  It is
 * planned from noisy counts alone.
 */
#ifndef UNLEARN_MODELS_SPATIAL_INSET_H
#define UNLEARN_MODELS_SPATIAL_INSET_H

#include "models/spatial/plane.h"

typedef struct Tiles
{
	Plane plane;
	const int64_t *counts; /* noisy */
	double scale;          /* of their noise */
} Tiles;

/*
 * Writes a rectangle around the clearly crowded tiles, and returns the mean rows of the crowded
 * tiles in it; or 0 if there are none.
 */
extern double inset_frame(const Tiles *tiles, double *frame);

/* Which of a plane's cells lie in crowded tiles; NULL if none does. */
extern bool *inset_mark_cells(Host *host, const Tiles *tiles, const Plane *plane);

#endif
