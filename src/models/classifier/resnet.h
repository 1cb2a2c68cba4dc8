/*
 * A classifier's state, and the shape of its network.
 *
 * The features give the trunk h, each block adds outer(relu(inner(h))) to it, and the logits are
 * head(relu(h)).  Blocks start small, which does the work of the paper's batch normalisation and
 * leaves no statistics of rows outside the parameters.  Class k is code k + 1 of the target.
 */
#ifndef UNLEARN_MODELS_CLASSIFIER_RESNET_H
#define UNLEARN_MODELS_CLASSIFIER_RESNET_H

#include "models/classifier/features.h"
#include "models/model.h"
#include "nn/network.h"

#define RESNET_MAX_WIDTH 2048
#define RESNET_MAX_BLOCKS 32

typedef struct Block
{
	Dense inner;
	Dense outer;
} Block;

typedef struct Resnet
{
	int target;
	int nblocks;
	int widths[RESNET_MAX_BLOCKS]; /* inside each block; the first is the trunk's too */
	double epochs;                 /* that held-out rows have chosen, or 0 */
	double weight_decay;
	Features features;

	/* Derived by resnet_lay_out */
	Block blocks[RESNET_MAX_BLOCKS];
	Dense head;
	size_t nparameters;

	float *parameters;
	float *knots; /* for predictions; derived by resnet_settle */
} Resnet;

static inline int64_t
resnet_labelled_rows(const Resnet *resnet, const Encoding *encoding)
{
	return encoding->rows - encoding->columns[resnet->target].counts[NULL_CODE];
}

/* False if the target has too many values to be classes. */
extern bool resnet_lay_out(Resnet *resnet, const Encoding *encoding);

/* Allocates the parameters, all zero. */
extern void resnet_allocate(Resnet *resnet, Host *host);

/* Chooses a shape for the encoding, and draws its first parameters. */
extern Resnet resnet_create(Host *host, const Encoding *encoding, const Options *options);

/* Writes the parameters of an untrained network. */
extern void resnet_randomize(const Resnet *resnet, float *parameters, Random *random);

/* Makes room for the encoding's new codes.  False if there is none. */
extern bool resnet_extend(Resnet *resnet, Host *host, const Encoding *encoding);

/* Clears what stood only for categories and classes that no row holds. */
extern void resnet_prune(const Resnet *resnet, const Encoding *encoding);

/* Call between changing the parameters and predicting. */
extern void resnet_settle(const Resnet *resnet);

/* Writes each class's probability, which is above 0.  Needs no OpenBLAS. */
extern void resnet_predict(const Resnet *resnet, const Place *places, float *probabilities);

/* The network as training sees it. */
extern Network *resnet_network(Host *scratch, const Resnet *resnet, const Encoding *encoding);

/* The length of the longest training on that many rows, unless the options ask for more. */
extern double resnet_most_examples(double rows);

/* The epochs that serve unseen rows best, by trial on a copy; 0 if the sample is too small. */
extern double resnet_choose_epochs(Host *scratch, const Resnet *resnet, const Encoding *encoding,
								   const Options *options, const Rows *sample);

#endif
