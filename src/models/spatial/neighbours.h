/*
 * What the denoiser is told about a cell: noisy counts around it at several scales, and where the
 * public workload asks.  Never the cell's own count, so it cannot learn to repeat the noise.
 */
#ifndef UNLEARN_MODELS_SPATIAL_NEIGHBOURS_H
#define UNLEARN_MODELS_SPATIAL_NEIGHBOURS_H

#include "models/spatial/collect.h"
#include "models/spatial/sums.h"

#define MOST_PATCHES 80

/*
 * An example is a cell's number, and above that one of the eight ways to turn and mirror its
 * surroundings.  Shown only one way, a network learns a crowded cell's noise by heart.
 */
#define VIEWS 8

static inline uint32_t
example_cell(uint32_t example)
{
	return example % MOST_CELLS;
}

/* A square of cells, relative to the one described. */
typedef struct Patch
{
	bool of_workload;
	int x;
	int y;
	int reach;
} Patch;

typedef struct Neighbours
{
	const NoisyGrid *grid;
	const Option *workload; /* or NULL */
	Sums evidence;          /* of the noisy counts, with their tails pulled in */
	Sums centres;           /* of the workload's rectangles */
	int npatches;
	Patch patches[MOST_PATCHES];
} Neighbours;

extern Neighbours *neighbours_create(Host *host, const NoisyGrid *grid, const Option *workload);

/* `inputs` is [npatches][count], for at most PASS_EXAMPLES cells. */
extern void neighbours_describe(const Neighbours *neighbours, const uint32_t *examples, int count,
								float *inputs);

/* `count` examples to train on, repeated where rows are dense and where the workload asks. */
extern uint32_t *neighbours_choose(Host *host, const Neighbours *neighbours, uint32_t count);

#endif
