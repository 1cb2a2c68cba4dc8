#include "models/spatial/plane.h"

#include <math.h>

#include "core/numeric.h"

/* Past this many marks from zero, a double cannot tell them apart well. */
#define FARTHEST_MARK 1e12

#define SLACK 1e-6

/* The last mark at or below a coordinate, or the first at or above it. */
static double
mark_within(double coordinate, double marks, bool is_upper)
{
	double at = coordinate * marks;
	double slack = SLACK + 1e-15 * fabs(at);

	return is_upper ? floor(at + slack) : ceil(at - slack);
}

static int
count_cells(const Ruler *ruler)
{
	return (int) CLAMP(ceil((ruler->end - ruler->start) / ruler->width - SLACK), 1, MOST_CELLS);
}

Ruler
ruler_create(double low, double high, double marks, double width)
{
	Ruler ruler = {low, high, 0, low, GREATER(width, (high - low) / MOST_CELLS), high};
	double first = mark_within(low, marks, false);
	double last = mark_within(high, marks, true);

	if (marks > 0 && first <= last && GREATER(-first, last) < FARTHEST_MARK)
		ruler = (Ruler){
			low,       high, marks, first - 0.5, GREATER(ceil(ruler.width * marks - SLACK), 1),
			last + 0.5};
	ruler.cells = count_cells(&ruler);
	return ruler;
}

int
ruler_cell(const Ruler *ruler, double coordinate)
{
	if (!(coordinate >= ruler->low && coordinate <= ruler->high))
		return -1;

	double at = ruler->marks > 0 ? coordinate * ruler->marks : coordinate;

	return (int) CLAMP((at - ruler->start) / ruler->width, 0, ruler->cells - 1);
}

double
ruler_edge(const Ruler *ruler, double coordinate, bool is_upper)
{
	double at = CLAMP(coordinate, -2 * LARGEST_COORDINATE, 2 * LARGEST_COORDINATE);
	int last = ruler->cells - 1;
	double last_start = ruler->start + last * ruler->width;

	if (ruler->marks > 0)
		at = mark_within(at, ruler->marks, is_upper) + (is_upper ? 0.5 : -0.5);
	if (at >= ruler->end)
		return ruler->cells;
	if (at > last_start)
		return last + (at - last_start) / (ruler->end - last_start);
	return CLAMP((at - ruler->start) / ruler->width, 0, last);
}

double
ruler_coordinate(const Ruler *ruler, double cells)
{
	double at = ruler->start + cells * ruler->width;

	return CLAMP(ruler->marks > 0 ? at / ruler->marks : at, ruler->low, ruler->high);
}

int64_t
plane_cell(const Plane *plane, double x, double y)
{
	int column = ruler_cell(&plane->axes[0], x);
	int row = ruler_cell(&plane->axes[1], y);

	return column < 0 || row < 0 ? -1 : (int64_t) column * plane->axes[1].cells + row;
}

void
plane_save(const Plane *plane, Writer *writer)
{
	for (const Ruler *ruler = plane->axes; ruler < plane->axes + 2; ruler++)
	{
		double fields[] = {ruler->low,   ruler->high,  ruler->marks,
						   ruler->start, ruler->width, ruler->end};

		write_array(writer, fields, COUNT_OF(fields), sizeof(double));
	}
}

bool
plane_load(Plane *plane, Reader *reader)
{
	for (Ruler *ruler = plane->axes; ruler < plane->axes + 2; ruler++)
	{
		double fields[6];

		read_array(reader, fields, COUNT_OF(fields), sizeof(double));
		for (size_t i = 0; i < COUNT_OF(fields); i++)
			reader->damaged |= !(fabs(fields[i]) <= 1e30);
		*ruler = (Ruler){fields[0], fields[1], fields[2], fields[3], fields[4], fields[5]};
		if (reader->damaged || ruler->width <= 0 || ruler->end <= ruler->start)
			return false;
		ruler->cells = count_cells(ruler);
	}
	return plane_cells(plane) <= LESSER(reader_left(reader), MOST_CELLS);
}
