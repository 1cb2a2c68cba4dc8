/* The stored rows, sorted into rungs by one column.  All rows of a rung get the same weight. */
#ifndef UNLEARN_MODELS_COMPLETION_LADDER_H
#define UNLEARN_MODELS_COMPLETION_LADDER_H

#include "models/completion/completion.h"

#define NULL_RUNG 0 /* the only one that may be empty; the others ascend */

typedef struct Rung
{
	double rows;
	int distinct;
	double least;
	double greatest;
} Rung;

typedef struct Ladder
{
	int count;
	Rung *rungs;
	int *rung_of; /* [rows] */
	double rows;  /* stored */
	double total; /* those and the missing ones, thinned as the stored rows are */
} Ladder;

/* For one of the table's own columns that has a scale. */
extern Ladder ladder_build(Host *host, const Model *model, int column);

#endif
