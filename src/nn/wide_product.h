/*
 * Matrix products on AVX-512, for processors on which OpenBLAS does not use it.  A distribution's
 * OpenBLAS is often older than the processor, and then runs at half its speed.
 */
#ifndef UNLEARN_NN_WIDE_PRODUCT_H
#define UNLEARN_NN_WIDE_PRODUCT_H

#include "nn/blas.h"

/* As blas_multiply.  Does nothing and returns false if the processor or the shape does not suit. */
extern bool wide_multiply(float *sum, Factor left, Factor right, int rows, int inner, int columns);

#endif
