/* A plain network from numbers to one number: dense ReLU layers, fitted by squared error. */
#ifndef UNLEARN_NN_REGRESSION_H
#define UNLEARN_NN_REGRESSION_H

#include "core/blob.h"
#include "nn/layers.h"
#include "nn/training.h"

#define REGRESSOR_MAX_HIDDEN 32
#define REGRESSOR_MAX_WIDTH 2048 /* of the inputs too */

/* An example is floats: the inputs, then the target, then the weight of its squared error. */
#define EXAMPLE_FLOATS(inputs) ((size_t) (inputs) + 2)

typedef struct Regressor
{
	int nlayers; /* the hidden ones, and the output's */
	Dense layers[REGRESSOR_MAX_HIDDEN + 1];
	size_t nparameters;
	float *parameters;
} Regressor;

static inline int
regressor_inputs(const Regressor *regressor)
{
	return regressor->layers[0].inputs;
}

/* With random weights.  Fails past the limits, or if training it would not fit in memory. */
extern Regressor regressor_create(Host *host, int inputs, const int *hidden, int nhidden,
								  Random *random);

/* Trains the regressor's parameters in place.  It has no distance from a teacher. */
extern Network *regressor_network(Host *scratch, const Regressor *regressor, Schedule defaults);

/* `examples` is [count][EXAMPLE_FLOATS], and is not copied. */
extern Deck regressor_deck(Host *host, const Regressor *regressor, const float *examples,
						   uint32_t count);

/* Needs neither OpenBLAS nor an arena.  Fastest where widths are multiples of TILE_LANES. */
extern float regressor_predict(const Regressor *regressor, const float *inputs);

extern void regressor_save(const Regressor *regressor, Writer *writer);

/* False if damaged. */
extern bool regressor_load(Regressor *regressor, Host *host, Reader *reader);

#endif
