/*
 * Layers, as places in a network's one array of parameters.
 *
 * In training, activations are [units][examples]: loops over examples vectorise however few the
 * units are, and a run of units is a run of memory.
 */
#ifndef UNLEARN_NN_LAYERS_H
#define UNLEARN_NN_LAYERS_H

#include "core/host.h"
#include "core/random.h"

/* dense_apply works on this many examples, and this many outputs at a time. */
#define TILE_ROWS 6
#define TILE_LANES 16

/* dense_apply_row works on this many outputs at a time. */
#define ROW_SPAN 32

/* Weights [inputs][outputs], then a bias for each output. */
typedef struct Dense
{
	int inputs;
	int outputs;
	size_t offset;
} Dense;

/* A vector for each token: [tokens][width]. */
typedef struct Embedding
{
	int tokens;
	int width;
	size_t offset;
} Embedding;

/* These place a layer after the `nparameters` placed so far, and count its own. */
extern Dense dense_place(int inputs, int outputs, size_t *nparameters);
extern Embedding embedding_place(int tokens, int width, size_t *nparameters);

/* Where the weights from one input start.  The biases are those of input `inputs`. */
static inline size_t
dense_row(const Dense *dense, int input)
{
	return dense->offset + (size_t) input * dense->outputs;
}

static inline size_t
embedding_row(const Embedding *embedding, int token)
{
	return embedding->offset + (size_t) token * embedding->width;
}

/* Uniform noise with that standard deviation. */
extern void randomize(float *items, size_t count, double deviation, Random *random);

/* Draws weights that multiply the size of a signal by about `gain`. */
extern void dense_randomize(const Dense *dense, float *parameters, double gain, Random *random);

/*
 * Shifts the logits from `first` on so that those marked average 0 at every input.  That changes no
 * probability, and lets an output whose weights are then zeroed be as rare as its bias says.
 */
extern void dense_centre(const Dense *dense, float *parameters, int first, int count,
						 const bool *is_marked);

extern void dense_forward(const Dense *dense, const float *parameters, const float *in, float *out,
						  int count);

/* Adds to both `gradient` and `in_delta`. */
extern void dense_backward(const Dense *dense, const float *parameters, float *gradient,
						   const float *in, float *in_delta, const float *out_delta, int count);

/*
 * The forward pass for answers, which need no OpenBLAS.  Each row is one example, with its inputs
 * at `from` and its outputs at `to`.  Outputs are rounded up to whole lanes, so the rows and the
 * parameters both need TILE_LANES spare floats.
 */
extern void dense_apply(const Dense *dense, const float *parameters, float *const rows[TILE_ROWS],
						int from, int to);

/* The same for one example.  `out` and the parameters both need ROW_SPAN spare floats. */
extern void dense_apply_row(const Dense *dense, const float *parameters, const float *in,
							float *out);

extern void vector_add(float *sum, const float *items, size_t count);

extern void relu_forward(float *units, size_t count);
extern void relu_backward(const float *units, float *delta, size_t count);

#endif
