/*
 * Up to four releases, whose epsilons add up: a histogram of rows by decimal places, a few balances
 * that find the cells' width, a histogram of tiles that places an inset, and that of the cells.  A
 * row changes one count of each histogram, and each balance, by at most 1.  All that follows a draw
 * depends on noisy numbers only.
 */
#include "models/spatial/collect.h"

#include <math.h>

#include "core/numeric.h"
#include "models/spatial/inset.h"

#define PLAIN_FORMAT 1
#define INSET_FORMAT 2

/* Each takes one part in so many of epsilon. */
#define DECIMALS_PART 100
#define BALANCE_PART 128
#define TILES_PART 20

/* Level k has 2^k cells a side.  That many draws are enough to bisect the levels. */
#define COARSEST_LEVEL 2
#define FINEST_LEVEL 11
#define BALANCE_DRAWS 4

#define MOST_DECIMALS 7
#define DECIMAL_BINS (MOST_DECIMALS + 2) /* the last is for rows with more */

/* Coordinates count as rounded if at most this share of the rows has more decimals. */
#define UNROUNDED_SHARE 0.1

/* In standard deviations: what noise alone seldom reaches. */
#define CLEAR_SIGNAL 5

/* Under this many deviations of their noise, the rows are too few to steer the bisection. */
#define FAINT_SIGNAL 2

/* Such a table is taken to fill one part in so many of its bounds. */
#define USUAL_CROWDING 4

/* As a share of the bounds' sides: that of Zeighami et al. */
#define USUAL_QUERY_SIDE 0.005

/* See fair_share.  Chosen on generated blobs, roads and clusters, where it matters little. */
#define NOISE_MARGIN 1.3

/* An inset is sought if the rows fill less of the bounds than this. */
#define SPARSE_SHARE 0.01

/* A tile has about 2^this cells a side. */
#define TILE_LEVELS 2

/* Over epsilon: the rows in a cell of an inset, on average. */
#define INSET_CELL_ROWS 3.5

/* The rows that an inset leaves are sparser, so their cells are so many levels wider. */
#define OUTSKIRTS_LEVELS 0.75

/* An inset is kept if its cells have at most this share of the others' area. */
#define MOST_INSET_AREA 0.5

/* What fitting holds for each cell, with room to spare. */
#define BYTES_PER_CELL 64

typedef struct Plan
{
	int ngrids;
	Plane planes[MOST_GRIDS];
	const bool *is_used; /* by cell of the inset */
	NoiseRate rate;      /* what the survey has left */
} Plan;

typedef struct CellCounts
{
	Plan plan;
	int64_t *cells[MOST_GRIDS];
} CellCounts;

typedef struct Census
{
	Plane plane; /* at the finest level that memory allows */
	int level;
	int64_t decimals[DECIMAL_BINS];
	int64_t *cells[FINEST_LEVEL + 1]; /* by level; NULL if the width is given */
} Census;

/* Narrow cells add noise to a query, and wide ones blur it. */
typedef struct Tradeoff
{
	double query_side; /* as a share of the bounds' */
	double epsilon;
	bool has_workload;
} Tradeoff;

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
	int64_t cell = cell_of_row(&census->plane, row);
	int decimals = 0;
	double marks = 1;

	if (cell < 0)
		return;
	for (; decimals <= MOST_DECIMALS &&
		   !(is_on_mark(row[0].number, marks) && is_on_mark(row[1].number, marks));
		 decimals++)
		marks *= 10;
	census->decimals[decimals]++;
	if (census->cells[census->level] != NULL)
		census->cells[census->level][cell]++;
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

/*
 * The rows that a cell should hold: about as many as the noise of a query, which grows with the
 * cells along its side.  Fewer drown in that noise, and more are worth telling apart.
 */
static double
fair_share(Tradeoff tradeoff, double level)
{
	return GREATER(NOISE_MARGIN * tradeoff.query_side * exp2(level), 1) / tradeoff.epsilon;
}

/*
 * Sets each level's balance: the rows within their cells' fair share, less those past it.  It rises
 * with the level, and cells are right where it is 0.  Fills in the census's coarser levels.
 */
static void
weigh_levels(const Census *census, Tradeoff tradeoff, int64_t *balances)
{
	for (int level = census->level; level >= COARSEST_LEVEL; level--)
	{
		const int64_t *cells = census->cells[level];
		size_t side = (size_t) 1 << level;
		int64_t share = llround(fair_share(tradeoff, level));

		for (size_t i = 0; i < side * side; i++)
			balances[level] += 2 * LESSER(cells[i], share) - cells[i];
		for (size_t x = 0; x < side; x += 2)
			for (size_t y = 0; y < side; y += 2)
			{
				const int64_t *four = cells + x * side + y;

				census->cells[level - 1][x * side / 4 + y / 2] =
					four[0] + four[1] + four[side] + four[side + 1];
			}
	}
}

/* Where the balance crosses 0, from at most BALANCE_DRAWS noisy ones. */
static double
bisect_levels(const Census *census, int64_t *balances, Entropy *entropy, NoiseRate rate)
{
	int below = COARSEST_LEVEL - 1;
	int above = census->level + 1;

	for (int draw = 0; draw < BALANCE_DRAWS && above - below > 1; draw++)
	{
		int level = (below + above) / 2;

		add_noise(&balances[level], 1, entropy, rate);
		*(balances[level] < 0 ? &below : &above) = level;
	}
	if (below < COARSEST_LEVEL || above > census->level)
		return GREATER(below, COARSEST_LEVEL);
	return below + (double) balances[below] / (double) (balances[below] - balances[above]);
}

/* The same for a table that is as crowded as usual. */
static double
assume_level(Tradeoff tradeoff, double rows)
{
	double level = COARSEST_LEVEL;

	while (level < FINEST_LEVEL &&
		   USUAL_CROWDING * rows / exp2(2 * level) > 2 * fair_share(tradeoff, level))
		level += 0.25;
	return level;
}

/* Cells as near to those at a level of `bounds` as the marks and the memory allow, over `frame`. */
static Plane
choose_plane(const Host *host, const double *bounds, const double *frame, const double *marks,
			 double level)
{
	double least = 1 / (sqrt((double) most_cells(host)) - 2);
	double widths[2];

	for (int axis = 0; axis < 2; axis++)
	{
		double width = (bounds[axis + 2] - bounds[axis]) * exp2(-level);

		if (marks[axis] > 0 && width * marks[axis] > 1)
			width = rint(width * marks[axis]) / marks[axis];
		widths[axis] = GREATER(width, (frame[axis + 2] - frame[axis]) * least);
	}
	return cut_bounds(frame, marks, widths);
}

static Plane
plane_at_level(const double *bounds, int level)
{
	return cut_bounds(
		bounds, (double[]){0, 0},
		(double[]){ldexp(bounds[2] - bounds[0], -level), ldexp(bounds[3] - bounds[1], -level)});
}

static Census
take_census(Host *host, const double *bounds, bool counts_cells, RowSource *source)
{
	Census census = {.level =
						 CLAMP(ilogb((double) most_cells(host)) / 2, COARSEST_LEVEL, FINEST_LEVEL)};

	census.plane = plane_at_level(bounds, census.level);
	for (int level = 0; level <= census.level && counts_cells; level++)
		census.cells[level] = HOST_ARRAY(host, int64_t, (size_t) 1 << (2 * level));
	source->scan(source, survey_row, &census);
	return census;
}

static double
cell_area(const Plane *plane)
{
	double area = 1;

	for (const Ruler *ruler = plane->axes; ruler < plane->axes + 2; ruler++)
		area *= ruler->width / (ruler->marks > 0 ? ruler->marks : 1);
	return area;
}

/*
 * Rows that fill little of the bounds will be asked about at their own scale too, unless a workload
 * says otherwise and the cells can suit it.
 */
static bool
wants_inset(const Plan *plan, const Census *census, Tradeoff tradeoff, double level, double rows)
{
	const Ruler *axes = plan->planes[0].axes;
	double filled = rows / (2 * fair_share(tradeoff, level)) / exp2(2 * level);
	bool is_finest = axes[0].marks > 0 && axes[1].marks > 0 && axes[0].width * axes[1].width == 1;

	return filled < SPARSE_SHARE && !is_finest && level >= COARSEST_LEVEL + TILE_LEVELS &&
		   (!tradeoff.has_workload || level >= census->level);
}

static void
plan_inset(Plan *plan, Host *host, const Census *census, const double *bounds, int level,
		   NoiseRate rate, Entropy *entropy)
{
	const Ruler *axes = plan->planes[0].axes;
	Tiles tiles = {plane_at_level(bounds, level), census->cells[level], 1 / noise_epsilon(rate)};
	double frame[4];

	plan->rate -= rate;
	add_noise(census->cells[level], (size_t) 1 << (2 * level), entropy, rate);

	double cells = inset_frame(&tiles, frame) * noise_epsilon(plan->rate) / INSET_CELL_ROWS;

	if (cells == 0)
		return;
	plan->planes[1] = choose_plane(host, bounds, frame, (double[]){axes[0].marks, axes[1].marks},
								   level + log2(cells) / 2);
	if (cell_area(&plan->planes[1]) > MOST_INSET_AREA * cell_area(&plan->planes[0]))
		return;
	plan->is_used = inset_mark_cells(host, &tiles, &plan->planes[1]);
	plan->ngrids += plan->is_used != NULL;
}

void *
collect_survey(Host *host, const Options *options, RowSource *source, double epsilon,
			   Entropy *entropy)
{
	const double *bounds = option_find(options, "bounds")->numbers;
	double width = option_number(options, "cell_width", 0);
	NoiseRate rate = noise_rate(epsilon);
	double marks[2] = {0};
	Host *scratch = host->open_arena(host);
	Census census = take_census(scratch, bounds, width == 0, source);
	double rows = 0;
	Plan *plan = HOST_NEW(host, Plan);
	double doubt = sqrt(DECIMAL_BINS) *
				   add_noise(census.decimals, DECIMAL_BINS, entropy, rate / DECIMALS_PART);

	*plan = (Plan){.ngrids = 1, .rate = rate - rate / DECIMALS_PART};
	for (int i = 0; i < DECIMAL_BINS; i++)
		rows += (double) census.decimals[i];
	for (int axis = 0; axis < 2; axis++)
		if (source->specs[axis].scale == SCALE_INTEGER)
			marks[axis] = 1;
		else if (rows > CLEAR_SIGNAL * doubt)
			marks[axis] = common_marks(census.decimals, rows);
	if (width > 0)
	{
		scratch->close_arena(scratch);
		plan->planes[0] = cut_bounds(bounds, marks, (double[]){width, width});
		return plan;
	}

	Tradeoff tradeoff = {query_side(options, bounds), epsilon,
						 option_find(options, "workload") != NULL};
	double level = assume_level(tradeoff, GREATER(rows, doubt));
	bool is_steered = rows > FAINT_SIGNAL * doubt;

	if (is_steered)
	{
		int64_t balances[FINEST_LEVEL + 1] = {0};

		weigh_levels(&census, tradeoff, balances);
		level = bisect_levels(&census, balances, entropy, rate / BALANCE_PART);
		plan->rate -= BALANCE_DRAWS * (rate / BALANCE_PART);
	}
	plan->planes[0] = choose_plane(host, bounds, bounds, marks, level);
	if (is_steered && wants_inset(plan, &census, tradeoff, level, rows))
		plan_inset(plan, host, &census, bounds, (int) lround(level) - TILE_LEVELS,
				   rate / TILES_PART, entropy);
	if (plan->ngrids > 1)
		plan->planes[0] = choose_plane(host, bounds, bounds, marks, level - OUTSKIRTS_LEVELS);
	scratch->close_arena(scratch);
	return plan;
}

static void
count_row(void *context, const Value *row)
{
	CellCounts *counts = context;
	const Plan *plan = &counts->plan;
	int64_t cell = plan->ngrids > 1 ? cell_of_row(&plan->planes[1], row) : -1;

	if (cell >= 0 && plan->is_used[cell])
		counts->cells[1][cell]++;
	else if ((cell = cell_of_row(&plan->planes[0], row)) >= 0)
		counts->cells[0][cell]++;
}

void *
collect_count(Host *host, const void *plan, RowSource *source)
{
	CellCounts *counts = HOST_NEW(host, CellCounts);

	/* The plan's memory is gone by the time of the release. */
	counts->plan = *(const Plan *) plan;
	for (int i = 0; i < counts->plan.ngrids; i++)
	{
		size_t ncells = plane_cells(&counts->plan.planes[i]);

		counts->cells[i] = HOST_ARRAY(host, int64_t, ncells);
		if (i > 0)
			counts->plan.is_used =
				host_copy(host, counts->plan.is_used, ncells, ncells, sizeof(bool));
	}
	source->scan(source, count_row, counts);
	return counts;
}

void
collect_release(const void *exact, Entropy *entropy, Writer *collection)
{
	const CellCounts *counts = exact;
	const Plan *plan = &counts->plan;

	write_varint(collection, plan->ngrids > 1 ? INSET_FORMAT : PLAIN_FORMAT);
	write_varint(collection, plan->rate);
	for (int grid = 0; grid < plan->ngrids; grid++)
	{
		plane_save(&plan->planes[grid], collection);
		for (size_t i = 0; i < plane_cells(&plan->planes[grid]); i++)
		{
			write_signed(collection, counts->cells[grid][i] + noise_draw(entropy, plan->rate));
			if (grid > 0)
				write_varint(collection, plan->is_used[i]);
		}
	}
}

static bool
load_grid(NoisyGrid *grid, Host *host, double epsilon, bool is_inset, Reader *collection)
{
	if (!plane_load(&grid->plane, collection))
		return false;

	size_t ncells = plane_cells(&grid->plane);

	grid->scale = 1 / epsilon;
	grid->nused = 0;
	grid->counts = HOST_ARRAY(host, float, ncells);
	grid->is_used = is_inset ? HOST_ARRAY(host, bool, ncells) : NULL;
	for (size_t i = 0; i < ncells; i++)
	{
		grid->counts[i] = (float) ((double) read_signed(collection) * epsilon);
		if (is_inset)
			grid->is_used[i] = read_varint(collection, 1);
		grid->nused += grid_uses(grid, i);
	}
	return !collection->damaged && grid->nused > 0;
}

int
noisy_grids_load(NoisyGrid *grids, Host *host, Reader *collection)
{
	uint64_t format = read_varint(collection, UINT32_MAX);
	double epsilon = noise_epsilon(read_varint(collection, UINT64_MAX));
	int ngrids = format == INSET_FORMAT ? MOST_GRIDS : format == PLAIN_FORMAT;

	for (int i = 0; i < ngrids; i++)
		if (epsilon == 0 || !load_grid(&grids[i], host, epsilon, i > 0, collection))
			return 0;
	return reader_left(collection) == 0 ? ngrids : 0;
}
