#include "models/subjoin/partition.h"

#include <string.h>

#include "core/numeric.h"
#include "models/tree/gain.h"

/* A larger cell is judged by this many of its points, drawn by weight. */
#define JUDGED_POINTS 256

/*
 * Cells count each column and key exactly, and lose only how those go together.  So a halving gains
 * mostly by what it tells of features of other origins, and little is spent on an independent one.
 */
#define SAME_ORIGIN_WEIGHT 0.05

typedef struct Halving
{
	double gain; /* weighted squared distance that it removes; 0 if there is none to make */
	int feature;
	float threshold; /* points above it move */
} Halving;

typedef struct Divider
{
	const Points *points;
	Members *cells;
	Halving *halvings; /* each cell's best */
	uint32_t *moved;

	/* The points that judge the cell at hand */
	int njudged;
	float shares[JUDGED_POINTS];
	float offsets[JUDGED_POINTS][MOST_FEATURES]; /* from their mean */
	float means[MOST_FEATURES];
} Divider;

static const uint16_t *
features_of(const Points *points, uint32_t point)
{
	return points->features + (size_t) point * (size_t) points->nfeatures;
}

static void
add_judge(Divider *divider, uint32_t point, double share)
{
	const uint16_t *features = features_of(divider->points, point);

	for (int i = 0; i < divider->points->nfeatures; i++)
		divider->offsets[divider->njudged][i] = features[i];
	divider->shares[divider->njudged++] = (float) share;
}

/* Returns the cell's weight. */
static double
choose_judges(Divider *divider, const Members *cell)
{
	const float *weights = divider->points->weights;
	double total = 0;
	double passed = 0;
	int drawn = 0;

	for (uint32_t i = 0; i < cell->count; i++)
		total += weights[cell->rows[i]];
	divider->njudged = 0;
	for (uint32_t i = 0; i < cell->count; i++)
	{
		double share = weights[cell->rows[i]] / total;

		if (cell->count > JUDGED_POINTS)
		{
			int due = LESSER((int) ((passed += share) * JUDGED_POINTS + 0.5), JUDGED_POINTS);

			share = (double) (due - drawn) / JUDGED_POINTS;
			drawn = due;
		}
		if (share > 0)
			add_judge(divider, cell->rows[i], share);
	}
	return total;
}

static void
centre_judges(Divider *divider)
{
	for (int i = 0; i < divider->points->nfeatures; i++)
	{
		double mean = 0;

		for (int at = 0; at < divider->njudged; at++)
			mean += (double) divider->shares[at] * divider->offsets[at][i];
		divider->means[i] = (float) mean;
		for (int at = 0; at < divider->njudged; at++)
			divider->offsets[at][i] -= (float) mean;
	}
}

/* The variance between the halves at a feature's mean; 0 unless each gets `least` judges. */
static VECTORIZED double
variance_between(const Divider *divider, int feature, int least)
{
	const int *origins = divider->points->origins;
	float sums[MOST_FEATURES] = {0};
	double share = 0;
	double squares = 0;
	int above = 0;

	for (int at = 0; at < divider->njudged; at++)
	{
		if (divider->offsets[at][feature] <= 0)
			continue;
		above++;
		share += divider->shares[at];
#pragma omp simd
		for (int i = 0; i < MOST_FEATURES; i++)
			sums[i] += divider->shares[at] * divider->offsets[at][i];
	}
	if (above < least || divider->njudged - above < least || share >= 1)
		return 0;
	for (int i = 0; i < divider->points->nfeatures; i++)
		squares +=
			(double) sums[i] * sums[i] * (origins[i] == origins[feature] ? SAME_ORIGIN_WEIGHT : 1);
	return squares / (share * (1 - share));
}

static Halving
best_halving(Divider *divider, const Members *cell, int least)
{
	Halving best = {0};
	double weight = choose_judges(divider, cell);

	centre_judges(divider);
	for (int i = 0; i < divider->points->nfeatures; i++)
	{
		double gain = weight * variance_between(divider, i, least);

		if (gain > best.gain)
			best = (Halving){gain, i, divider->means[i]};
	}
	return best;
}

/* Puts the points that move last, and returns how many stay. */
static uint32_t
sort_halves(const Divider *divider, const Members *cell, const Halving *halving)
{
	uint32_t staying = 0;

	for (uint32_t i = 0; i < cell->count; i++)
	{
		uint32_t point = cell->rows[i];

		divider->moved[i - staying] = cell->rows[staying] = point;
		staying +=
			(float) features_of(divider->points, point)[halving->feature] <= halving->threshold;
	}
	memcpy(cell->rows + staying, divider->moved, (cell->count - staying) * sizeof(uint32_t));
	return staying;
}

static int64_t
stored_points(uint32_t count)
{
	return count < LEAST_CELL_ROWS ? count : 0;
}

/* False if no cell is worth splitting. */
static bool
try_best_halving(Divider *divider, Partition *partition, int64_t *spare)
{
	Halving *halvings = divider->halvings;
	uint32_t best = 0;

	for (uint32_t i = 1; i < partition->ncells; i++)
		best = halvings[i].gain > halvings[best].gain ? i : best;
	if (halvings[best].gain == 0)
		return false;

	Members *cell = &divider->cells[best];
	uint32_t staying = sort_halves(divider, cell, &halvings[best]);
	int64_t stored =
		stored_points(staying) + stored_points(cell->count - staying) - stored_points(cell->count);

	if (stored > *spare)
	{
		halvings[best] = best_halving(divider, cell, LEAST_CELL_ROWS);
		return true;
	}

	uint32_t added = partition->ncells++;

	*spare -= stored;
	partition->splits[added - 1] = (Split){.cell = best};
	divider->cells[added] = (Members){cell->rows + staying, cell->count - staying};
	cell->count = staying;
	halvings[best] = best_halving(divider, cell, 1);
	halvings[added] = best_halving(divider, &divider->cells[added], 1);
	return true;
}

Partition
partition_points(Host *host, const Points *points, uint32_t most_cells, int64_t *spare)
{
	Host *scratch = host->open_arena(host);
	Divider *divider = HOST_NEW(scratch, Divider);
	Partition partition = {1, HOST_ARRAY(host, Split, most_cells),
						   HOST_ARRAY(host, uint16_t, points->count)};
	Members *cells = HOST_ARRAY(scratch, Members, most_cells);

	divider->points = points;
	divider->cells = cells;
	divider->halvings = HOST_ARRAY(scratch, Halving, most_cells);
	divider->moved = HOST_ARRAY(scratch, uint32_t, points->count);
	cells[0] = (Members){HOST_ARRAY(scratch, uint32_t, points->count), points->count};
	for (uint32_t i = 0; i < points->count; i++)
		cells[0].rows[i] = i;
	divider->halvings[0] = best_halving(divider, cells, 1);
	while (partition.ncells < most_cells && try_best_halving(divider, &partition, spare))
		host_check(host);
	for (uint32_t cell = 0; cell < partition.ncells; cell++)
		for (uint32_t i = 0; i < cells[cell].count; i++)
			partition.cells[cells[cell].rows[i]] = (uint16_t) cell;
	scratch->close_arena(scratch);
	return partition;
}

uint16_t *
partition_ancestors(Host *host, const Split *splits, uint32_t ncells, uint32_t kept)
{
	uint16_t *ancestors = HOST_ARRAY(host, uint16_t, ncells);

	for (uint32_t i = 1; i < ncells; i++)
		ancestors[i] = i < kept ? (uint16_t) i : ancestors[splits[i - 1].cell];
	return ancestors;
}
