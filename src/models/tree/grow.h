/* Learns from a sample where to split a table into cells. */
#ifndef UNLEARN_MODELS_TREE_GROW_H
#define UNLEARN_MODELS_TREE_GROW_H

#include "core/encoding.h"

/* Split i moves the rows of `cell` whose code is at least `threshold` to the new cell i + 1. */
typedef struct Split
{
	uint32_t cell;
	uint32_t column;
	Code threshold;
} Split;

/* Writes at most `most` splits, the most useful first, and returns how many. */
extern uint32_t grow_splits(Host *host, const Encoding *encoding, const Rows *sample, uint32_t most,
							Split *splits);

#endif
