/* The little that training needs of OpenBLAS, which is loaded on first use.  All is row-major. */
#ifndef UNLEARN_NN_BLAS_H
#define UNLEARN_NN_BLAS_H

#include "core/host.h"

/* A factor of a product, stored without gaps. */
typedef struct Factor
{
	const float *items;
	bool transposed;
} Factor;

/* Call before the others.  Fails if the library is missing. */
extern void blas_open(Host *host);

/* Whether several threads may call the others at once. */
extern bool blas_is_thread_safe(void);

/* sum[rows][columns] += left[rows][inner] * right[inner][columns] */
extern void blas_multiply(float *sum, Factor left, Factor right, int rows, int inner, int columns);

/* to[columns][rows] = from[rows][columns] */
extern void blas_transpose(float *to, const float *from, int rows, int columns);

#endif
