/*
 * Round numbers for bin edges, so that no edge is copied from a row.
 *
 * Steps form a ladder on which each divides the next: 1, 5, 10, 50 and so on, or for times the
 * seconds, minutes, hours and days that date_trunc cuts at.
 */
#ifndef UNLEARN_CORE_GRID_H
#define UNLEARN_CORE_GRID_H

typedef enum Scale
{
	SCALE_NONE, /* text, uuid, enums: no size, only an order */
	SCALE_REAL,
	SCALE_INTEGER,
	SCALE_TIME /* whole microseconds */
} Scale;

#define GRID_DAY 86400e6

/* Numbers past this stay in the dictionary, as infinities do, so that edges never overflow. */
#define GRID_LIMIT 1e290

typedef struct GridCell
{
	double low;
	double high;
} GridCell;

extern double grid_step(Scale scale, int level);

/* The highest level whose step is at most `width`, or the lowest that there is. */
extern int grid_level(Scale scale, double width);

/* The cell of that level, or of the first that doubles can resolve, with low <= x < high. */
extern GridCell grid_cell(Scale scale, int level, double x);

/* `count` steps, as near to the decimal as a double can be. */
extern double grid_multiple(double step, double count);

/* So many of a column's numbers are enough for grid_common_step. */
#define STEP_PROBES 256

/* The widest step, from `level` down, that nearly all the numbers are multiples of; or 0. */
extern double grid_common_step(Scale scale, const double *numbers, int count, int level);

#endif
