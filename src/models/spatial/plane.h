/* The declared bounds, cut into cells.  Cells are numbered x * y_cells + y. */
#ifndef UNLEARN_MODELS_SPATIAL_PLANE_H
#define UNLEARN_MODELS_SPATIAL_PLANE_H

#include "core/blob.h"

#define MOST_CELLS (1 << 22)
#define LARGEST_COORDINATE 1e15
#define LEAST_LENGTH 1e-15

/*
 * One axis.  Coordinates that are rounded lie on marks, and a cell then holds a whole number of
 * marks.  The last cell may be narrower than the rest.
 */
typedef struct Ruler
{
	double low;
	double high;
	double marks; /* in a unit of the coordinate, or 0 if it is continuous */
	double start; /* these three count marks, if there are any */
	double width;
	double end;
	int cells;
} Ruler;

typedef struct Plane
{
	Ruler axes[2];
} Plane;

/* Cells are at least `width` wide, to within rounding, and at most MOST_CELLS. */
extern Ruler ruler_create(double low, double high, double marks, double width);

/* -1 outside the bounds, and for NaN. */
extern int ruler_cell(const Ruler *ruler, double coordinate);

/* Where a closed range starts or ends, from 0 to `cells`. */
extern double ruler_edge(const Ruler *ruler, double coordinate, bool is_upper);

/* The coordinate that lies so many cells along, kept within the bounds. */
extern double ruler_coordinate(const Ruler *ruler, double cells);

static inline size_t
plane_cells(const Plane *plane)
{
	return (size_t) plane->axes[0].cells * plane->axes[1].cells;
}

/* -1 outside the bounds. */
extern int64_t plane_cell(const Plane *plane, double x, double y);

extern void plane_save(const Plane *plane, Writer *writer);

/* False if damaged, or if fewer bytes are left than it has cells. */
extern bool plane_load(Plane *plane, Reader *reader);

#endif
