/*
 * An MDN's state, and the shape of its network.
 *
 * The categories' embeddings add up to the first hidden layer, and dense layers lead from there to
 * the mixture.  The rest of an embedding is a shortcut to the mixture, by which a category changes
 * without disturbing the others.  Embeddings start at zero, so a category that the network has not
 * seen, or has had pruned, gets what the others have in common.
 */
#ifndef UNLEARN_MODELS_MDN_DENSITY_H
#define UNLEARN_MODELS_MDN_DENSITY_H

#include "models/mdn/frequencies.h"
#include "models/mdn/mixture.h"
#include "models/model.h"
#include "models/slots.h"
#include "nn/layers.h"
#include "nn/network.h"

#define MAX_HIDDEN_WIDTH 4096
#define MAX_HIDDEN_LAYERS 16

typedef struct Density
{
	int measure;
	int ncomponents;
	int nhidden;
	int widths[MAX_HIDDEN_LAYERS];
	Slots slots;
	int span; /* see mixture.h; fixed, so that added slots leave the weights' meaning alone */

	/* Derived by density_lay_out */
	int ncolumns;
	Dense layers[MAX_HIDDEN_LAYERS + 1]; /* the first has only biases; the last gives the mixture */
	Embedding *inputs;                   /* [ncolumns], after the layers; the measure's is empty */
	size_t nparameters;

	float *parameters;
} Density;

typedef struct Mdn
{
	Frequencies frequencies;
	Density density;
	float *masses; /* [combinations][slots] estimated rows; derived by mdn_integrate */
} Mdn;

extern void density_lay_out(Density *density, Host *host, const Encoding *encoding);

/* Chooses a shape for the encoding, and draws its first parameters. */
extern Density density_create(Host *host, const Encoding *encoding, const Options *options,
							  int measure);

/* Makes room for the encoding's new codes.  False if there is none. */
extern bool density_extend(Density *density, Host *host, const Encoding *encoding);

/* Writes the first layer's units, before their ReLU.  Codes that the network lacks add nothing. */
extern void density_embed(const Density *density, const float *parameters, const Code *row,
						  float *units);

/* Adds the categories' shortcuts to the last layer's outputs. */
extern void density_shortcut(const Density *density, const float *parameters, const Code *row,
							 float *outputs);

/* Writes the last layer's outputs, before the shortcuts: [rows][outputs]. */
extern void density_outputs(Host *scratch, const Density *density, const Rows *rows,
							float *outputs);

/* A row's mixture, from its part of those. */
extern void density_mixture(const Density *density, const Code *row, const float *outputs,
							Mixture *mixture);

/* Writes each slot's probability given each row's categories: [rows][slots]. */
extern void density_predict(Host *scratch, const Density *density, const Rows *rows, float *masses);

/* The network as training sees it. */
extern Network *density_network(Host *scratch, const Density *density, const Encoding *encoding);

#endif
