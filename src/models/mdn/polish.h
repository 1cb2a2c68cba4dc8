/*
 * The end of a run of training: rounds of expectation-maximisation on the rows' exact histograms.
 *
 * Steps on batches leave noise that only a long run averages out.  These have none, and their cost
 * follows the distinct cells and not the rows.  Only the categories' shortcuts change.
 */
#ifndef UNLEARN_MODELS_MDN_POLISH_H
#define UNLEARN_MODELS_MDN_POLISH_H

#include "models/mdn/density.h"

/* Takes about as long as a run that shows `shown` examples, at most. */
extern void density_polish(Host *scratch, const Density *density, const Rows *rows, double shown);

#endif
