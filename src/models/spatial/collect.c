/*
 * Three histograms, in each of which a row counts at most once, so their epsilons add up: rows by
 * decimal places, rows by block, and rows by cell.  The first two, with noise, shape the cells.
 */
#include "models/spatial/collect.h"

#include <math.h>

#include "core/numeric.h"

#define COLLECTION_FORMAT 1

/* The survey's two histograms take one part in so many of epsilon. */
#define DECIMALS_PART 100
#define BLOCKS_PART 32

#define MOST_DECIMALS 7
#define DECIMAL_BINS (MOST_DECIMALS + 2) /* the last is for rows with more */
#define BLOCKS 32                        /* along each axis */

/* Coordinates count as rounded if at most this share of the rows has more decimals. */
#define UNROUNDED_SHARE 0.1

/* In standard deviations: what noise alone seldom reaches. */
#define CLEAR_SIGNAL 5

/* For a table too small for its blocks to show through the noise, as a multiple of its rows. */
#define USUAL_CROWDING 4

/* As shares of the bounds' sides.  The usual query is that of Zeighami et al. */
#define USUAL_QUERY_SIDE 0.005
#define LEAST_CELLS_A_SIDE 4

/* A power law, fitted to the best widths for public taxi pickups: see best_width. */
#define WIDTH_FACTOR 0.3
#define SIGNAL_EXPONENT (-0.364)
#define QUERY_EXPONENT 0.42

/* What fitting holds for each cell, with room to spare. */
#define BYTES_PER_CELL 64

typedef struct Plan
{
	Plane plane;
	NoiseRate rate; /* what the survey has left */
} Plan;

typedef struct CellCounts
{
	Plan plan;
	int64_t *cells;
} CellCounts;

typedef struct Census
{
	Plane plane; /* of the blocks */
	int64_t decimals[DECIMAL_BINS];
	int64_t blocks[BLOCKS * BLOCKS];
} Census;

static Plane
cut_bounds(const double *bounds, const double *marks, const double *widths)
{
	return (Plane){{ruler_create(bounds[0], bounds[2], marks[0], widths[0]),
					ruler_create(bounds[1], bounds[3], marks[1], widths[1])}};
}

static size_t
most_cells(const Host *host)
{
	return LESSER(host->memory / BYTES_PER_CELL, MOST_CELLS);
}

void
collect_check(Host *host, const Options *options)
{
	const Option *bounds = option_find(options, "bounds");
	double width = option_number(options, "cell_width", 0);

	if (bounds == NULL || bounds->count != 4)
		host_fail(host, FAILURE_OPTION,
				  "Give [x_min, y_min, x_max, y_max] from public knowledge, not from the rows.",
				  "a model of kind spatial needs one rectangle in the option \"bounds\"");

	double wide = bounds->numbers[2] - bounds->numbers[0];
	double tall = bounds->numbers[3] - bounds->numbers[1];

	if (LESSER(wide, tall) < LEAST_LENGTH)
		host_fail(host, FAILURE_OPTION, NULL, "the sides of option \"bounds\" must be at least %g",
				  LEAST_LENGTH);
	if (width > 0 && ceil(wide / width + 1) * ceil(tall / width + 1) > (double) most_cells(host))
		host_fail(host, FAILURE_LIMIT,
				  most_cells(host) < MOST_CELLS ? "Raise it, or unlearn.training_memory."
												: "Raise it, or narrow the bounds.",
				  "option \"cell_width\" would make more than %zu cells", most_cells(host));
}

/* A `real` that was written with so many decimals counts too. */
static bool
is_on_mark(double coordinate, double marks)
{
	double nearest = rint(coordinate * marks) / marks;

	return fabs(nearest - coordinate) <= 1e-15 * fabs(coordinate) || (float) nearest == coordinate;
}

static int64_t
cell_of_row(const Plane *plane, const Value *row)
{
	return row[0].is_null || row[1].is_null ? -1 : plane_cell(plane, row[0].number, row[1].number);
}

static void
survey_row(void *context, const Value *row)
{
	Census *census = context;
	int64_t block = cell_of_row(&census->plane, row);
	int decimals = 0;
	double marks = 1;

	if (block < 0)
		return;
	for (; decimals <= MOST_DECIMALS &&
		   !(is_on_mark(row[0].number, marks) && is_on_mark(row[1].number, marks));
		 decimals++)
		marks *= 10;
	census->decimals[decimals]++;
	census->blocks[block]++;
}

/* Returns the noise's standard deviation. */
static double
add_noise(int64_t *counts, size_t count, Entropy *entropy, NoiseRate rate)
{
	for (size_t i = 0; i < count; i++)
		counts[i] += noise_draw(entropy, rate);
	return M_SQRT2 / noise_epsilon(rate);
}

/* The marks in a unit that nearly all rows lie on, or 0. */
static double
common_marks(const int64_t *decimals, double rows)
{
	double finer = rows;

	for (int places = 0; places <= MOST_DECIMALS; places++)
		if ((finer -= (double) decimals[places]) <= UNROUNDED_SHARE * rows)
			return pow(10, places);
	return 0;
}

/* The rows that the bounds would hold if all of it were as crowded as an average row's block. */
static double
crowding(const int64_t *blocks, double deviation, double rows)
{
	double variance = deviation * deviation;
	double squares = 0;

	for (int i = 0; i < BLOCKS * BLOCKS; i++)
		squares += (double) blocks[i] * (double) blocks[i] - variance;

	/* Squared Laplace noise has a standard deviation of sqrt(5) * variance. */
	if (squares <= CLEAR_SIGNAL * BLOCKS * sqrt(5) * variance)
		return USUAL_CROWDING * rows;
	return CLAMP(BLOCKS * BLOCKS * squares / rows, rows, BLOCKS * BLOCKS * rows);
}

/* The geometric mean of the workload's sides, as a share of the bounds'. */
static double
query_side(const Options *options, const double *bounds)
{
	const Option *workload = option_find(options, "workload");
	double logs = 0;

	if (workload == NULL)
		return USUAL_QUERY_SIDE;
	for (const double *query = workload->numbers; query < workload->numbers + workload->count;
		 query += 4)
		for (int axis = 0; axis < 2; axis++)
			logs += log(CLAMP((query[axis + 2] - query[axis]) / (bounds[axis + 2] - bounds[axis]),
							  1e-4, 1));
	return exp(2 * logs / workload->count);
}

/* As a share of the bounds' sides: narrow cells add noise to a query, and wide ones blur it. */
static double
best_width(double side, double crowding, double epsilon)
{
	return WIDTH_FACTOR * pow(crowding * epsilon, SIGNAL_EXPONENT) *
		   pow(side / USUAL_QUERY_SIDE, QUERY_EXPONENT);
}

static Plane
choose_plane(const Host *host, const double *bounds, const double *marks, double share)
{
	double least = 1 / (sqrt((double) most_cells(host)) - 2);
	double widths[2];

	for (int axis = 0; axis < 2; axis++)
	{
		double side = bounds[axis + 2] - bounds[axis];
		double width = side * LESSER(share, 1.0 / LEAST_CELLS_A_SIDE);

		if (marks[axis] > 0 && width * marks[axis] > 1)
			width = rint(width * marks[axis]) / marks[axis];
		widths[axis] = GREATER(width, side * least);
	}
	return cut_bounds(bounds, marks, widths);
}

void *
collect_survey(Host *host, const Options *options, RowSource *source, double epsilon,
			   Entropy *entropy)
{
	const double *bounds = option_find(options, "bounds")->numbers;
	double width = option_number(options, "cell_width", 0);
	NoiseRate rate = noise_rate(epsilon);
	double marks[2] = {0};
	Census census = {
		cut_bounds(bounds, marks,
				   (double[]){(bounds[2] - bounds[0]) / BLOCKS, (bounds[3] - bounds[1]) / BLOCKS})};
	double rows = 0;

	source->scan(source, survey_row, &census);

	Plan *plan = HOST_NEW(host, Plan);
	double doubt = sqrt(DECIMAL_BINS) *
				   add_noise(census.decimals, DECIMAL_BINS, entropy, rate / DECIMALS_PART);

	plan->rate = rate - rate / DECIMALS_PART;
	for (int i = 0; i < DECIMAL_BINS; i++)
		rows += (double) census.decimals[i];
	for (int axis = 0; axis < 2; axis++)
		if (source->specs[axis].scale == SCALE_INTEGER)
			marks[axis] = 1;
		else if (rows > CLEAR_SIGNAL * doubt)
			marks[axis] = common_marks(census.decimals, rows);
	if (width > 0)
	{
		plan->plane = cut_bounds(bounds, marks, (double[]){width, width});
		return plan;
	}

	double deviation =
		add_noise(census.blocks, COUNT_OF(census.blocks), entropy, rate / BLOCKS_PART);

	plan->rate -= rate / BLOCKS_PART;
	plan->plane = choose_plane(
		host, bounds, marks,
		best_width(query_side(options, bounds),
				   crowding(census.blocks, deviation, GREATER(rows, doubt + 1)), epsilon));
	return plan;
}

static void
count_row(void *context, const Value *row)
{
	CellCounts *counts = context;
	int64_t cell = cell_of_row(&counts->plan.plane, row);

	if (cell >= 0)
		counts->cells[cell]++;
}

void *
collect_count(Host *host, const void *plan, RowSource *source)
{
	CellCounts *counts = HOST_NEW(host, CellCounts);

	counts->plan = *(const Plan *) plan;
	counts->cells = HOST_ARRAY(host, int64_t, plane_cells(&counts->plan.plane));
	source->scan(source, count_row, counts);
	return counts;
}

void
collect_release(const void *exact, Entropy *entropy, Writer *collection)
{
	const CellCounts *counts = exact;
	const Plan *plan = &counts->plan;

	write_varint(collection, COLLECTION_FORMAT);
	write_varint(collection, plan->rate);
	plane_save(&plan->plane, collection);
	for (size_t i = 0; i < plane_cells(&plan->plane); i++)
		write_signed(collection, counts->cells[i] + noise_draw(entropy, plan->rate));
}

bool
noisy_grid_load(NoisyGrid *grid, Host *host, Reader *collection)
{
	if (read_varint(collection, UINT32_MAX) != COLLECTION_FORMAT)
		return false;

	double epsilon = noise_epsilon(read_varint(collection, UINT64_MAX));

	if (epsilon == 0 || !plane_load(&grid->plane, collection))
		return false;
	grid->scale = 1 / epsilon;
	grid->counts = HOST_ARRAY(host, float, plane_cells(&grid->plane));
	for (size_t i = 0; i < plane_cells(&grid->plane); i++)
		grid->counts[i] = (float) ((double) read_signed(collection) * epsilon);
	return !collection->damaged && reader_left(collection) == 0;
}
