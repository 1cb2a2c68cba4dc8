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

/* A collection, as it is read back. */
typedef struct NoisyGrid
{
	Plane plane;
	double scale;  /* of the noise: 1 / epsilon */
	float *counts; /* [cells], in units of `scale` */
} NoisyGrid;

/* False if damaged. */
extern bool noisy_grid_load(NoisyGrid *grid, Host *host, Reader *collection);

#endif
