/* What rows and keys are sorted by: their columns, their partners' and how many those are. */
#ifndef UNLEARN_MODELS_SUBJOIN_FEATURES_H
#define UNLEARN_MODELS_SUBJOIN_FEATURES_H

#include "models/subjoin/partition.h"
#include "models/subjoin/subjoin.h"

/* A KeyColumn with the key's values numbered from 1, and NULL as 0. */
typedef struct Side
{
	int table;
	int key;
	uint32_t *values; /* by row */
	float *rows;      /* by value; none for NULL */
	float *weights;   /* the same, with each row weighed by the joins beyond it */
} Side;

typedef struct JoinGraph
{
	Host *host;
	const JoinRows *input;
	uint32_t *nvalues; /* by key, with NULL */
	Side *sides;       /* by key column */
	float **weights;   /* by table and row: its part in the joins */
	float ***ranks;    /* by table, column and code: the share of that weight below it */
} JoinGraph;

extern JoinGraph *graph_create(Host *host, const JoinRows *input);

extern Points graph_row_points(Host *host, const JoinGraph *graph, int table);

/* For some of a key's values. */
extern Points graph_value_points(Host *host, const JoinGraph *graph, int key,
								 const uint32_t *values, uint32_t count);

#endif
