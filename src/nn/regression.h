/* A plain network from numbers to a number or a few: dense ReLU layers, fitted by squared error. */
#ifndef UNLEARN_NN_REGRESSION_H
#define UNLEARN_NN_REGRESSION_H

#include "core/blob.h"
#include "nn/layers.h"
#include "nn/training.h"

#define REGRESSOR_MAX_HIDDEN 32
#define REGRESSOR_MAX_OUTPUTS 4
#define REGRESSOR_MAX_WIDTH 2048 /* of the inputs too */

/* An example is floats: the inputs, then for each output its target and its error's weight. */
#define EXAMPLE_FLOATS(inputs) ((size_t) (inputs) + 2) /* with one output */

typedef struct Regressor
{
	int nlayers; /* the hidden ones, and the output's */
	Dense layers[REGRESSOR_MAX_HIDDEN + 1];
	size_t nparameters;
	float *parameters;

	/* If above 0, errors larger than this cost in proportion (Huber 1964).  It is not saved. */
	float tolerance;
} Regressor;

static inline int
regressor_inputs(const Regressor *regressor)
{
	return regressor->layers[0].inputs;
}

static inline int
regressor_outputs(const Regressor *regressor)
{
	return regressor->layers[regressor->nlayers - 1].outputs;
}

/* With random weights.  Fails past the limits, or if training it would not fit in memory. */
extern Regressor regressor_create(Host *host, int inputs, const int *hidden, int nhidden,
								  int outputs, Random *random);

/* The same with the option "hidden", or three small layers. */
extern Regressor regressor_from_options(Host *host, const Options *options, int inputs, int outputs,
										Random *random);

/* Trains the regressor's parameters in place.  It has no distance from a teacher. */
extern Network *regressor_network(Host *scratch, const Regressor *regressor, Schedule defaults);

/* The examples are not copied. */
extern Deck regressor_deck(Host *host, const Regressor *regressor, const float *examples,
						   uint32_t count);

/* Needs neither OpenBLAS nor an arena.  Fastest where widths are multiples of TILE_LANES. */
extern void regressor_apply(const Regressor *regressor, const float *inputs, float *outputs);

/* The same with one output. */
extern float regressor_predict(const Regressor *regressor, const float *inputs);

extern void regressor_save(const Regressor *regressor, Writer *writer);

/* False if damaged. */
extern bool regressor_load(Regressor *regressor, Host *host, Reader *reader);

#endif
