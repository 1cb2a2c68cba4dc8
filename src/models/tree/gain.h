/* Finds the split of a cell that removes the most dependence between its columns. */
#ifndef UNLEARN_MODELS_TREE_GAIN_H
#define UNLEARN_MODELS_TREE_GAIN_H

#include "core/encoding.h"

/* A cell with fewer rows counts as a copy of them. */
#define LEAST_CELL_ROWS 5

typedef struct Cut
{
	uint32_t column;
	Code threshold;
	float gain; /* 0 if no split helps */
} Cut;

typedef struct Scorer Scorer;

extern Scorer *scorer_create(Host *scratch, const Encoding *encoding, const Rows *sample);

/* `members` are the cell's rows in the sample.  Each side keeps LEAST_CELL_ROWS of them. */
extern Cut scorer_best_cut(Scorer *scorer, const uint32_t *members, uint32_t count);

#endif
