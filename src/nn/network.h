/* All that the training loop and the unlearning methods see of a neural network. */
#ifndef UNLEARN_NN_NETWORK_H
#define UNLEARN_NN_NETWORK_H

#include "core/encoding.h"
#include "core/host.h"
#include "core/random.h"

/* The most examples in one pass.  Larger batches are cut up, so activations stay in cache. */
#define PASS_EXAMPLES 128

/* Room for [width][PASS_EXAMPLES]. */
static inline float *
pass_array(Host *scratch, size_t width)
{
	return host_aligned_array(scratch, width, PASS_EXAMPLES * sizeof(float));
}

/* What is minimised, for each example.  A negative weight maximises its part. */
typedef struct Objective
{
	float loss;           /* weight of the network's own training loss */
	float distance;       /* weight of its distance from the teacher */
	const float *teacher; /* parameters of the same shape; NULL if `distance` is 0 */
} Objective;

typedef struct Schedule
{
	double examples; /* shown in all, counting repeats */
	int batch_size;
	double learning_rate; /* at its peak */
} Schedule;

typedef struct Network Network;

struct Network
{
	Host *host; /* scratch memory that lasts as long as this does */
	float *parameters;
	size_t nparameters;
	const float *pace; /* multiplies each parameter's learning rate; or NULL */
	float decay;       /* of the parameters towards zero, for each unit of learning rate (AdamW) */
	Schedule defaults; /* of a training from nothing */
	double tuning_share; /* of its examples that an update shows; 0 for the usual */

	/*
	 * Returns the objective summed over 1 to PASS_EXAMPLES examples, and adds its gradient to
	 * `gradient`.  A network of a table takes rows of codes, and has a distance from a teacher.
	 * All noise comes from `random`.  It may run on any thread, so it must not call the Host.
	 */
	double (*pass)(Network *network, const void *examples, int count, const Objective *objective,
				   Random *random, float *gradient);

	/* Optional: the same parameters with other scratch memory, whose passes may run meanwhile. */
	Network *(*twin)(const Network *network);

	/* Optional: the chance, above 0, that an example whose turn has come is shown. */
	float (*emphasis)(const Network *network, const void *example);

	/* Optional: called before every run of training, whatever its method. */
	void (*start)(Network *network);

	/* Optional: gives tuning a head start from the encoding's new counts.  May set `pace`. */
	void (*prepare)(Network *network);

	/* Optional: for one that learns rows by heart: weakens that, before tuning for a delete. */
	void (*loosen)(Network *network, Random *random);

	/* Optional: ends a run of `shown` examples by fitting the rows closer than noisy steps can. */
	void (*polish)(Network *network, const Rows *rows, double shown);

	/* Optional: clears the parameters that stood only for values that are gone. */
	void (*prune)(Network *network);
};

#endif
