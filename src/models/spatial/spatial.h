/*
 * Kind `spatial`: differentially private counts of points, after Spatial Neural Histograms
 * (Zeighami et al. 2022).
 *
 *	rows -> noisy survey -> plane of cells -> noisy grid | -> denoiser -> surface -> answers
 *
 * Mostly empty bounds get a second, finer grid, which goes the same way: see inset.h.
 * Only collect.c sees rows.  All that lies right of the bar is computed from the noisy grid.
 */
#ifndef UNLEARN_MODELS_SPATIAL_H
#define UNLEARN_MODELS_SPATIAL_H

#include "models/model.h"

extern const ModelKind spatial_kind;

#endif
