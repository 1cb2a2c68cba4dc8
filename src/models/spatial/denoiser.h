/*
 * The network.  From a cell's neighbours it gives a distribution of the cell's true count, over a
 * few levels.  It is trained to make the noisy counts likely under the known noise, so it needs no
 * true count (Laine et al. 2019).  A cell's estimate is the mean, given its noisy count too.
 */
#ifndef UNLEARN_MODELS_SPATIAL_DENOISER_H
#define UNLEARN_MODELS_SPATIAL_DENOISER_H

#include "models/spatial/neighbours.h"
#include "nn/network.h"

#define DENOISER_MAX_HIDDEN 8
#define DENOISER_MAX_WIDTH 256

/* Writes the hidden layers' widths, and returns how many they are.  Fails if too many. */
extern int denoiser_widths(Host *host, const Options *options, int *widths);

/* With random weights.  Its examples are those of neighbours.h. */
extern Network *denoiser_create(Host *host, const Neighbours *neighbours, const Options *options);

/* Trains one, and returns each cell's estimate in the grid's units.  None is negative. */
extern float *denoise(Host *host, const NoisyGrid *grid, const Options *options);

#endif
