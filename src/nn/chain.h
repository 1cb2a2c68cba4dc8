/* Dense layers in a row, with ReLU between them. */
#ifndef UNLEARN_NN_CHAIN_H
#define UNLEARN_NN_CHAIN_H

#include "nn/layers.h"

/* `units` are each layer's inputs, and then the last one's outputs.  The caller fills the first. */
extern void chain_forward(const Dense *layers, int nlayers, const float *parameters,
						  float *const *units, int count);

/*
 * Adds to `gradient`.  `deltas` are as `units`, but the caller fills the last, and every second one
 * may be the same array.
 */
extern void chain_backward(const Dense *layers, int nlayers, const float *parameters,
						   float *gradient, float *const *units, float *const *deltas, int count);

#endif
