/*
 * The network of an autoregressive model: a residual MADE (Germain et al. 2015, Yang et al. 2019).
 *
 * Columns are put in a chain of links, and each is predicted from those before it.  Every hidden
 * layer is cut into a run of units for each link, which sees that link and the earlier ones.  A
 * run is a small dense layer over a prefix of the layer below, so no masked weight exists.  A
 * column of unknown value, the paper's wildcard, adds nothing to the first layer.
 */
#ifndef UNLEARN_MODELS_AUTOREGRESSIVE_MADE_H
#define UNLEARN_MODELS_AUTOREGRESSIVE_MADE_H

#include "models/model.h"
#include "models/tokens.h"
#include "nn/layers.h"
#include "nn/network.h"

#define MAX_WIDTH 4096
#define MAX_WIDTHS 16
#define MAX_DEMAND 1000

typedef struct Link
{
	int column;
	int demand; /* its claim on each hidden layer's units, from 1 to MAX_DEMAND */
	Tokens tokens;
	Embedding input; /* to the first layer's units from this link's on */
	Dense output;    /* from the last layer's units between first_unit and this link's */
	int first_unit;
} Link;

typedef struct Layer
{
	int width;
	bool residual; /* adds the layer two below */
	int *starts;   /* [nlinks + 1] the first unit of each link's run; the last link has none */
	Dense *runs;   /* [nlinks]; the first layer has only biases, which lead the parameters */
} Layer;

typedef struct Made
{
	int token_limit; /* of a column at training; updates may double it */
	int nwidths;
	int widths[MAX_WIDTHS]; /* one that repeats the last makes a residual block of two layers */
	int nlinks;
	Link *links;

	/* Derived by made_lay_out */
	int nlayers;
	Layer layers[2 * MAX_WIDTHS];
	int most_tokens;
	size_t nparameters;

	float *parameters;
} Made;

/* Places the layers, given the widths and each link's column, demand and tokens. */
extern void made_lay_out(Made *made, Host *host);

/* Chooses a shape for the encoding, and draws its first parameters.  See Model for the limit. */
extern Made *made_create(Host *host, const Encoding *encoding, const Options *options,
						 size_t most_parameters);

/* The network with tokens for the encoding's new codes, or NULL if there is no room for them. */
extern Made *made_extend(Host *host, Made *made, const Encoding *encoding);

/* Sets a token's bias to the log of its share of the table. */
extern void made_start_bias(const Made *made, const Link *link, int token,
							const Encoding *encoding);

/* The network as training sees it. */
extern Network *made_network(Host *scratch, Made *made, const Encoding *encoding);

/* The ModelKind's callbacks. */
extern void made_tabulate(Host *scratch, const Model *model, const Question *question,
						  Partial *groups);
extern Sampler *made_sample(Host *scratch, const Model *model, const Box *box);
extern double made_belief(Host *scratch, const Model *model, const Box *box);
extern Scorer *made_scorer(Host *host, const Model *model);

#endif
