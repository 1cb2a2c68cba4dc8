/* The kd-tree that shares the queries out among the networks. */
#ifndef UNLEARN_MODELS_SKETCH_PARTITION_H
#define UNLEARN_MODELS_SKETCH_PARTITION_H

#include "models/sketch/coding.h"

/* Labelled queries, as a Regressor takes them. */
typedef struct Examples
{
	float *floats; /* [count][width] */
	size_t width;
	uint32_t count;
} Examples;

static inline float *
examples_at(const Examples *examples, uint32_t example)
{
	return examples->floats + example * examples->width;
}

/*
 * Sets the sketch's nodes and nleaves.  It splits at medians into twice as many leaves as wanted,
 * and then merges those whose answers are easiest to learn.
 */
extern void partition_build(Sketch *sketch, Host *scratch, const Examples *examples, int leaves,
							Random *random);

/* The leaf for the inputs that coding_place gives. */
extern int partition_find(const Sketch *sketch, const float *inputs);

extern void partition_save(const Sketch *sketch, Writer *writer);
extern void partition_load(Sketch *sketch, Reader *reader);

#endif
