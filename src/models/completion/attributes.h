/* A neighbour's columns as features: ranks of numbers, and marks for frequent values and NULL. */
#ifndef UNLEARN_MODELS_COMPLETION_ATTRIBUTES_H
#define UNLEARN_MODELS_COMPLETION_ATTRIBUTES_H

#include "models/completion/completion.h"

typedef struct Attributes
{
	Encoding *encoding;
	int nfeatures;
	int columns[MAX_FEATURES];
	uint8_t *by_code[MAX_FEATURES];
	uint8_t means[MAX_FEATURES]; /* for rows that have no such neighbour */
} Attributes;

/* At most `most` features, spread over the columns.  The encoding must be newly trained. */
extern Attributes *attributes_plan(Host *host, Encoding *encoding, const Neighbour *neighbour,
								   int most);

/* Writes a row's codes, and then its features. */
extern void attributes_encode(const Attributes *attributes, const Value *row, Code *codes,
							  uint8_t *features);

#endif
