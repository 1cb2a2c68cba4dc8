#include "models/spatial/neighbours.h"

#include "nn/network.h"
#include "nn/vector_math.h"

#define NEAR_REACH 2
#define CROWD_REACH 4

/* Shares of the examples: for all cells alike, for crowded ones, and for the workload's. */
#define EVEN_WEIGHT 0.5
#define CROWD_WEIGHT 1.0
#define WORKLOAD_WEIGHT 1.5

/* Patches of a side of 2 * reach + 1 that tile a square around the cell's own. */
static void
add_ring(Neighbours *neighbours, bool of_workload, int patches_out, int reach)
{
	int side = 2 * reach + 1;

	for (int x = -patches_out; x <= patches_out; x++)
		for (int y = -patches_out; y <= patches_out; y++)
			if (x != 0 || y != 0 || of_workload || reach > 0)
				neighbours->patches[neighbours->npatches++] =
					(Patch){of_workload, x * side, y * side, reach};
}

static Sums
count_centres(Host *host, const Plane *plane, const Option *workload)
{
	Sums centres = sums_start(host, plane);

	for (const double *query = workload->numbers; query < workload->numbers + workload->count;
		 query += 4)
	{
		int x = ruler_cell(&plane->axes[0], (query[0] + query[2]) / 2);
		int y = ruler_cell(&plane->axes[1], (query[1] + query[3]) / 2);

		if (x >= 0 && y >= 0)
			++*sums_slot(&centres, x, y);
	}
	sums_integrate(&centres);
	return centres;
}

Neighbours *
neighbours_create(Host *host, const NoisyGrid *grid, const Option *workload)
{
	Neighbours *neighbours = HOST_NEW(host, Neighbours);
	Sums *evidence = &neighbours->evidence;
	const float *count = grid->counts;

	*neighbours = (Neighbours){grid, workload, sums_start(host, &grid->plane)};

	/* Under Laplace noise, signs say twice as much about a faint level as a plain sum does. */
	for (int x = 0; x < evidence->columns; x++)
	{
		host_check(host);
		for (int y = 0; y < evidence->rows; y++, count++)
			*sums_slot(evidence, x, y) = *count / (0.5F + fabsf(*count)) + asinhf(*count / 4);
	}
	sums_integrate(evidence);
	add_ring(neighbours, false, NEAR_REACH, 0);
	for (int reach = 1; reach <= 13; reach = 3 * reach + 1)
		add_ring(neighbours, false, 1, reach);
	add_ring(neighbours, false, 0, NEAR_REACH);
	add_ring(neighbours, false, 0, 40);
	if (workload != NULL)
	{
		neighbours->centres = count_centres(host, &grid->plane, workload);
		add_ring(neighbours, true, 1, 0);
		for (int reach = 1; reach <= 13; reach = 3 * reach + 1)
			add_ring(neighbours, true, 0, reach);
	}
	return neighbours;
}

VECTORIZED static void
compress(float *inputs, size_t count)
{
	for (size_t i = 0; i < count; i++)
		inputs[i] = copysignf(logf(1 + fabsf(inputs[i])), inputs[i]);
}

static inline Patch
in_view(Patch patch, uint32_t view)
{
	int x = view & 1 ? -patch.x : patch.x;
	int y = view & 2 ? -patch.y : patch.y;

	return (Patch){patch.of_workload, view & 4 ? y : x, view & 4 ? x : y, patch.reach};
}

void
neighbours_describe(const Neighbours *neighbours, const uint32_t *examples, int count,
					float *inputs)
{
	for (int i = 0; i < count; i++)
	{
		int x = (int) (example_cell(examples[i]) / neighbours->evidence.rows);
		int y = (int) (example_cell(examples[i]) % neighbours->evidence.rows);
		double own = sums_around(&neighbours->evidence, x, y, 0);

		for (int k = 0; k < neighbours->npatches; k++)
		{
			Patch patch = in_view(neighbours->patches[k], examples[i] / MOST_CELLS);
			double total =
				sums_around(patch.of_workload ? &neighbours->centres : &neighbours->evidence,
							x + patch.x, y + patch.y, patch.reach);

			if (patch.x == 0 && patch.y == 0 && !patch.of_workload)
				total -= own;
			inputs[(size_t) k * count + i] = (float) total / (float) (2 * patch.reach + 1);
		}
	}
	compress(inputs, (size_t) neighbours->npatches * count);
}

/* Blind to the cell's own count, or the choice would bias what is learnt. */
static double
crowd_around(const Sums *evidence, int x, int y)
{
	double level = (sums_around(evidence, x, y, CROWD_REACH) - sums_around(evidence, x, y, 0)) /
				   ((2 * CROWD_REACH + 1) * (2 * CROWD_REACH + 1));

	return level > 0 ? LESSER(level * level, 2) : 0;
}

/* Each slot ends up with the number of the workload's rectangles that touch its cell. */
static Sums
count_coverage(Host *host, const Plane *plane, const Option *workload)
{
	Sums coverage = sums_start(host, plane);

	for (int first = 0; workload != NULL && first < workload->count; first += 4)
	{
		const double *query = workload->numbers + first;
		int edges[4];

		for (int i = 0; i < 4; i++)
		{
			double edge = ruler_edge(&plane->axes[i % 2], query[i], i >= 2);

			edges[i] = (int) (i >= 2 ? ceil(edge) : floor(edge));
		}
		for (int x = 0; x <= 2; x += 2)
			for (int y = 1; y <= 3; y += 2)
				if (edges[x] < coverage.columns && edges[y] < coverage.rows)
					*sums_slot(&coverage, edges[x], edges[y]) += x + 1 == y ? 1 : -1;
	}
	sums_integrate(&coverage);
	return coverage;
}

uint32_t *
neighbours_choose(Host *host, const Neighbours *neighbours, uint32_t count)
{
	const Sums *evidence = &neighbours->evidence;
	uint32_t *chosen = HOST_ARRAY(host, uint32_t, count);
	Sums coverage = count_coverage(host, &neighbours->grid->plane, neighbours->workload);
	double cells = (double) neighbours->grid->nused;
	double crowds = 0;
	double covered = 0;

	for (int x = 0; x < evidence->columns; x++)
		for (int y = 0; y < evidence->rows; y++)
		{
			if (!grid_uses(neighbours->grid, (size_t) x * evidence->rows + y))
				continue;
			crowds += crowd_around(evidence, x, y);
			covered += *sums_slot(&coverage, x, y);
		}
	host_check(host);

	double per_crowd = crowds > 0 ? CROWD_WEIGHT / crowds : 0;
	double per_cover = covered > 0 ? WORKLOAD_WEIGHT / covered : 0;
	double stride = (EVEN_WEIGHT + per_crowd * crowds + per_cover * covered) / count;
	double passed = 0;
	uint32_t taken = 0;

	/* Systematic sampling */
	for (int x = 0; x < evidence->columns; x++)
		for (int y = 0; y < evidence->rows; y++)
		{
			if (!grid_uses(neighbours->grid, (size_t) x * evidence->rows + y))
				continue;
			passed += EVEN_WEIGHT / cells + per_crowd * crowd_around(evidence, x, y) +
					  per_cover * *sums_slot(&coverage, x, y);
			for (; taken < count && (taken + 0.5) * stride < passed; taken++)
				chosen[taken] = taken % VIEWS * MOST_CELLS + (uint32_t) x * evidence->rows + y;
		}
	host->release(host, coverage.totals);
	return chosen;
}
