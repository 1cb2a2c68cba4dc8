/* The only code of this kind that sees rows.  The first four are those of models/privacy.h. */
#ifndef UNLEARN_MODELS_SPATIAL_COLLECT_H
#define UNLEARN_MODELS_SPATIAL_COLLECT_H

#include "models/privacy.h"
#include "models/spatial/plane.h"

extern void collect_check(Host *host, const Options *options);
extern void *collect_survey(Host *host, const Options *options, RowSource *source, double epsilon,
							Entropy *entropy);
extern void *collect_count(Host *host, const void *plan, RowSource *source);
extern void collect_release(const void *counts, Entropy *entropy, Writer *collection);

/* One over the bounds, and perhaps an inset.  Each row is in one cell of one of them. */
#define MOST_GRIDS 2

/* Part of a collection, as it is read back. */
typedef struct NoisyGrid
{
	Plane plane;
	double scale;  /* of the noise: 1 / epsilon */
	float *counts; /* [cells], in units of `scale` */
	bool *is_used; /* [cells] of an inset, whose other cells hold noise alone; or NULL */
	size_t nused;
} NoisyGrid;

static inline bool
grid_uses(const NoisyGrid *grid, size_t cell)
{
	return grid->is_used == NULL || grid->is_used[cell];
}

/* Returns how many grids it wrote, or 0 if the collection is damaged. */
extern int noisy_grids_load(NoisyGrid *grids, Host *host, Reader *collection);

#endif
