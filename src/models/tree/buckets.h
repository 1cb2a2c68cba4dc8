/*
 * What a tree counts in one column: runs of neighbouring codes.
 *
 * A bucket is one code unless the model had to shrink.  The encoding's exact counts tell how a
 * wider bucket's rows divide among its codes.
 */
#ifndef UNLEARN_MODELS_TREE_BUCKETS_H
#define UNLEARN_MODELS_TREE_BUCKETS_H

#include "core/blob.h"
#include "core/column.h"

typedef struct Buckets
{
	uint32_t count;
	Code ncodes;
	Code *edges;  /* [count + 1] each bucket's first code, and then ncodes */
	uint32_t *of; /* [ncodes] */
} Buckets;

/* Gives each code that has no bucket one of its own.  Zeroed Buckets are empty. */
extern void buckets_extend(Host *host, Buckets *buckets, Code ncodes);

/* The absolute mean of a code's rows: 1 without a scale, and 0 if sums of it could overflow. */
extern double code_magnitude(const Column *column, Code code);

/* Joins the lightest neighbours, to leave about two thirds.  Writes each old bucket's new one. */
extern void buckets_coarsen(Buckets *buckets, const Column *column, uint32_t *joined);

extern void buckets_save(const Buckets *buckets, Writer *writer);
extern void buckets_load(Host *host, Buckets *buckets, Code ncodes, Reader *reader);

#endif
