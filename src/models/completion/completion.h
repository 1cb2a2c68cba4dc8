/*
 * One aggregate over a table that is missing rows with a bias, after NeuroComplete (Zeighami,
 * Seshadri and Shahabi 2023).
 *
 *   gather.c     samples the observed rows, each with what its neighbours say of it
 *   selection.c  finds how many missing rows each stands for, from the clues in clues.h
 *   relevance.c  predicts a query's matches for the neighbours that are missing some
 *   queries.c    generates queries, and trains the network from their embeddings to their answers
 *   answers.c    weighs the matching rows against the network
 */
#ifndef UNLEARN_MODELS_COMPLETION_H
#define UNLEARN_MODELS_COMPLETION_H

#include "models/model.h"
#include "nn/regression.h"

/* Of one neighbour.  A feature is a byte that stands for a number from 0 to 1. */
#define MAX_FEATURES 32
#define FEATURE_UNIT 255.0

#define MAX_STORED_ROWS 30000

/* What the model keeps of one neighbour. */
typedef struct Relevance
{
	Encoding *parent; /* of its columns, which filters may name; NULL for a child */
	int first;        /* its place among a row's features */
	int nfeatures;
	float *shift; /* [1 + nfeatures][1 + nfeatures]: see relevance.h */
} Relevance;

/* The network's target is (average - centre) / spread. */
typedef struct Answerer
{
	Regressor regressor; /* with no layers if there was nothing to learn from */
	float *offsets;      /* [nfeatures], taken from an embedding, */
	float *gains;        /* which is then multiplied by these */
	double centre;
	double spread;
} Answerer;

typedef struct Completion
{
	int nneighbours;
	Relevance neighbours[MAX_NEIGHBOURS];
	Rows rows; /* a uniform sample: the table's own codes, then those of each parent */
	int nfeatures;
	uint8_t *features; /* [rows][nfeatures] */
	float *missing;    /* [rows] how many missing rows each stands for */
	double observed;   /* how many observed rows each stands for */
	Answerer answerer;
	struct Gathered *gathered; /* only in training */
} Completion;

extern const ModelKind completion_kind;

static inline uint8_t *
completion_features(const Completion *completion, int64_t row)
{
	return completion->features + row * completion->nfeatures;
}

/* A column of completion->rows.  Filters number the columns in the same way. */
extern Column *completion_column(const Model *model, int column);

#endif
