#include "core/grid.h"

#include <math.h>

#include "core/numeric.h"

#define FINEST_REAL_LEVEL (-580)
#define COARSEST_LEVEL 584
#define RESOLVABLE_CELLS 0x1p51
#define ON_GRID_SHARE 0.99
#define STEP_LEVELS 30

static const double steps_within_day[] = {1,    5,    10,    50,    100,    500,     1e3,
										  5e3,  1e4,  5e4,   1e5,   5e5,    1e6,     5e6,
										  15e6, 60e6, 300e6, 900e6, 3600e6, 10800e6, 21600e6};

#define DAY_LEVEL ((int) COUNT_OF(steps_within_day))

/* Dividing by a power of ten gives the double nearest to the decimal; times 0.1 does not. */
static double
decimal_edge(int level, double index)
{
	int odd = level & 1;
	int exponent = (level - odd) / 2;
	double units = odd ? 5 * index : index;

	return exponent < 0 ? units / pow(10, -exponent) : units * pow(10, exponent);
}

static double
edge(Scale scale, int level, double index)
{
	if (scale != SCALE_TIME)
		return decimal_edge(level, index);
	if (level < DAY_LEVEL)
		return index * steps_within_day[level];
	return decimal_edge(level - DAY_LEVEL, index) * GRID_DAY;
}

double
grid_step(Scale scale, int level)
{
	return edge(scale, level, 1);
}

int
grid_level(Scale scale, double width)
{
	int low = scale == SCALE_REAL ? FINEST_REAL_LEVEL : 0;
	int high = COARSEST_LEVEL;

	while (low < high)
	{
		int middle = high - (high - low) / 2;

		if (grid_step(scale, middle) <= width)
			low = middle;
		else
			high = middle - 1;
	}
	return low;
}

GridCell
grid_cell(Scale scale, int level, double x)
{
	while (fabs(x) / grid_step(scale, level) > RESOLVABLE_CELLS)
		level++;

	double index = floor(x / grid_step(scale, level));

	while (edge(scale, level, index) > x)
		index--;
	while (edge(scale, level, index + 1) <= x)
		index++;
	return (GridCell){edge(scale, level, index), edge(scale, level, index + 1)};
}

double
grid_common_step(Scale scale, const double *numbers, int count, int level)
{
	int lowest = GREATER(grid_level(scale, 0), level - STEP_LEVELS);

	for (; level >= lowest; level--)
	{
		double step = grid_step(scale, level);
		int on_grid = 0;

		for (int i = 0; i < count; i++)
			on_grid += fabs(remainder(numbers[i], step)) < step * 1e-4;
		if (on_grid >= ON_GRID_SHARE * count)
			return step;
	}
	return scale == SCALE_REAL ? 0 : 1;
}

double
grid_multiple(double step, double count)
{
	return step < 1 ? count / rint(1 / step) : count * step;
}
