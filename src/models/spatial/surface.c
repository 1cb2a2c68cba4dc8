#include "models/spatial/surface.h"

#include <math.h>

/* Most cells then take one byte, and rounding adds next to nothing to the noise. */
#define QUANTA_PER_SCALE 32
#define LEAST_QUANTUM (1.0 / 256)
#define LARGEST_QUANTUM 0x1p40
#define MOST_QUANTA 0x1p50

/* Rows gather more sharply than a straight line between the neighbours says. */
#define STEEPNESS 1.4

Surface *
surface_create(Host *host, const Plane *plane, const float *estimates, double scale)
{
	Surface *surface = HOST_NEW(host, Surface);
	double owed = 0;

	*surface = (Surface){*plane, GREATER(exp2(logb(scale / QUANTA_PER_SCALE)), LEAST_QUANTUM),
						 sums_start(host, plane)};

	/* What one cell loses to rounding goes to the next, or faint regions would vanish. */
	for (int x = 0; x < surface->quanta.columns; x++)
		for (int y = 0; y < surface->quanta.rows; y++)
		{
			owed += fmin(*estimates++ * scale / surface->quantum, MOST_QUANTA / 2);
			*sums_slot(&surface->quanta, x, y) = floor(owed);
			owed -= floor(owed);
		}
	sums_integrate(&surface->quanta);
	return surface;
}

/* The share of a cell's rows that lie between two edges, along one axis. */
static double
share_between(const Sums *quanta, int x, int y, int axis, const double *edges)
{
	int cell = axis == 0 ? x : y;
	double from = GREATER(edges[axis] - cell, 0);
	double to = LESSER(edges[axis + 2] - cell, 1);

	if (to - from == 1 || cell == 0 || cell + 1 == (axis == 0 ? quanta->columns : quanta->rows))
		return to - from;

	double rise = sums_around(quanta, x + (axis == 0), y + (axis == 1), 0) -
				  sums_around(quanta, x - (axis == 0), y - (axis == 1), 0);
	double tilt = STEEPNESS * rise / (4 * sums_around(quanta, x, y, 0));

	return (to - from) * (1 + CLAMP(tilt, -1, 1) * (from + to - 1));
}

double
surface_count(const Surface *surface, const double *corners)
{
	const Sums *quanta = &surface->quanta;
	double edges[4];

	for (int i = 0; i < 4; i++)
		edges[i] = ruler_edge(&surface->plane.axes[i % 2], corners[i], i >= 2);
	if (edges[0] >= edges[2] || edges[1] >= edges[3])
		return 0;

	int left = (int) edges[0];
	int bottom = (int) edges[1];
	int right = (int) ceil(edges[2]) - 1;
	int top = (int) ceil(edges[3]) - 1;
	double total = right - left > 1 && top - bottom > 1
					   ? sums_box(quanta, left + 1, bottom + 1, right - 1, top - 1)
					   : 0;

	/* Only the cells along the rim can be cut. */
	for (int x = left; x <= right; x++)
		for (int y = bottom; y <= top; y += x == left || x == right ? 1 : GREATER(top - bottom, 1))
		{
			double whole = sums_around(quanta, x, y, 0);

			if (whole > 0)
				total += whole * share_between(quanta, x, y, 0, edges) *
						 share_between(quanta, x, y, 1, edges);
		}
	return GREATER(total, 0) * surface->quantum;
}

void
surface_save(const Surface *surface, Writer *writer)
{
	write_double(writer, surface->quantum);
	plane_save(&surface->plane, writer);
	for (int x = 0; x < surface->quanta.columns; x++)
		for (int y = 0; y < surface->quanta.rows; y++)
			write_varint(writer,
						 (uint64_t) CLAMP(sums_around(&surface->quanta, x, y, 0), 0, MOST_QUANTA));
}

Surface *
surface_load(Host *host, Reader *reader)
{
	Surface *surface = HOST_NEW(host, Surface);

	surface->quantum = read_double(reader);
	if (!(surface->quantum >= LEAST_QUANTUM && surface->quantum <= LARGEST_QUANTUM) ||
		!plane_load(&surface->plane, reader))
		return NULL;
	surface->quanta = sums_start(host, &surface->plane);
	for (int x = 0; x < surface->quanta.columns; x++)
		for (int y = 0; y < surface->quanta.rows; y++)
			*sums_slot(&surface->quanta, x, y) =
				(double) read_varint(reader, (uint64_t) MOST_QUANTA);
	sums_integrate(&surface->quanta);
	surface->quanta.totals =
		host_share(host, surface->quanta.totals, sums_slots(&surface->quanta) * sizeof(double));
	return reader->damaged ? NULL : surface;
}
