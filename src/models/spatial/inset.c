#include "models/spatial/inset.h"

#include <math.h>
#include <string.h>

#include "core/numeric.h"

/* In scales of the noise: enough rows to fill many fine cells. */
#define CROWDED_SCALES 10

/* One empty tile would stretch the frame, so that takes this many more than the log of all tiles.
 */
#define CLEAR_SCALES 3

/* Tiles around the clearly crowded ones that the frame takes in. */
#define MARGIN 2

static bool
is_crowded(const Tiles *tiles, int64_t tile)
{
	return (double) tiles->counts[tile] > CROWDED_SCALES * tiles->scale;
}

double
inset_frame(const Tiles *tiles, double *frame)
{
	const Ruler *axes = tiles->plane.axes;
	double clear = fmax(log((double) plane_cells(&tiles->plane)) + CLEAR_SCALES, CROWDED_SCALES) *
				   tiles->scale;
	int firsts[2] = {axes[0].cells, axes[1].cells};
	int ends[2] = {0};
	double rows = 0;
	double crowded = 0;

	for (size_t tile = 0; tile < plane_cells(&tiles->plane); tile++)
		for (int axis = 0; axis < 2 && (double) tiles->counts[tile] > clear; axis++)
		{
			int at = (int) (axis == 0 ? tile / axes[1].cells : tile % axes[1].cells);

			firsts[axis] = CLAMP(at - MARGIN, 0, firsts[axis]);
			ends[axis] = CLAMP(at + 1 + MARGIN, ends[axis], axes[axis].cells);
		}
	for (int axis = 0; axis < 2; axis++)
	{
		frame[axis] = ruler_coordinate(&axes[axis], firsts[axis]);
		frame[axis + 2] = ruler_coordinate(&axes[axis], ends[axis]);
		if (ends[axis] == 0 || frame[axis + 2] - frame[axis] < LEAST_LENGTH)
			return 0;
	}
	for (int64_t x = firsts[0]; x < ends[0]; x++)
		for (int64_t tile = x * axes[1].cells + firsts[1]; tile < x * axes[1].cells + ends[1];
			 tile++)
			if (is_crowded(tiles, tile))
			{
				rows += (double) tiles->counts[tile];
				crowded++;
			}
	return rows / crowded;
}

bool *
inset_mark_cells(Host *host, const Tiles *tiles, const Plane *plane)
{
	bool *is_used = HOST_ARRAY(host, bool, plane_cells(plane));
	size_t cell = 0;

	for (int x = 0; x < plane->axes[0].cells; x++)
		for (int y = 0; y < plane->axes[1].cells; y++)
		{
			int64_t tile = plane_cell(&tiles->plane, ruler_coordinate(&plane->axes[0], x + 0.5),
									  ruler_coordinate(&plane->axes[1], y + 0.5));

			is_used[cell++] = tile >= 0 && is_crowded(tiles, tile);
		}
	return memchr(is_used, true, cell) != NULL ? is_used : NULL;
}
