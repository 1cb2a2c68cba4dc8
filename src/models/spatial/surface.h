/* The published model: each cell's estimate, spread over it along the slope of its neighbours. */
#ifndef UNLEARN_MODELS_SPATIAL_SURFACE_H
#define UNLEARN_MODELS_SPATIAL_SURFACE_H

#include "models/spatial/sums.h"

typedef struct Surface
{
	Plane plane;
	double quantum; /* rows */
	Sums quanta;    /* whole numbers, so that their differences are exact */
} Surface;

/* `estimates` are [cells], in units of `scale` rows. */
extern Surface *surface_create(Host *host, const Plane *plane, const float *estimates,
							   double scale);

/* Never negative, and it adds up over the parts of a rectangle. */
extern double surface_count(const Surface *surface, const double *corners);

extern void surface_save(const Surface *surface, Writer *writer);

/* NULL if damaged. */
extern Surface *surface_load(Host *host, Reader *reader);

#endif
