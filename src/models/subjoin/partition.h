/* Sorts weighted points into cells, by halving the cell whose points then differ least. */
#ifndef UNLEARN_MODELS_SUBJOIN_PARTITION_H
#define UNLEARN_MODELS_SUBJOIN_PARTITION_H

#include "models/tree/tree.h"

#define MOST_FEATURES 64

typedef struct Points
{
	uint32_t count;
	int nfeatures;
	uint16_t *features;         /* [count][nfeatures] */
	float *weights;             /* [count], positive */
	int origins[MOST_FEATURES]; /* the same for features that one column or one key decides */
} Points;

/* Its first n cells, each with all that was later split from it, are a partition too. */
typedef struct Partition
{
	uint32_t ncells;
	Split *splits;   /* [ncells - 1]; they name only the cell that was split */
	uint16_t *cells; /* by point */
} Partition;

/* Points in cells under LEAST_CELL_ROWS are taken from `spare`, and are never more than that. */
extern Partition partition_points(Host *host, const Points *points, uint32_t most_cells,
								  int64_t *spare);

/* [ncells] the one among the first `kept` cells that each was split from, or is. */
extern uint16_t *partition_ancestors(Host *host, const Split *splits, uint32_t ncells,
									 uint32_t kept);

#endif
