/* Finds the split of a cell that removes the most dependence between its columns. */
#ifndef UNLEARN_MODELS_TREE_GAIN_H
#define UNLEARN_MODELS_TREE_GAIN_H

#include "core/encoding.h"

/* A cell with fewer rows counts as a copy of them. */
#define LEAST_CELL_ROWS 5

/* A larger cell is judged by this many of its rows. */
#define SCORED_ROWS 1024

/* A cell's rows in the sample. */
typedef struct Members
{
	uint32_t *rows;
	uint32_t count;
} Members;

typedef struct CellCut
{
	uint32_t column;
	Code threshold;
	float gain; /* 0 if no split helps */
} CellCut;

typedef struct Scorer Scorer;

/* One for each of the host's threads.  They give the same results. */
extern Scorer **scorers_create(Host *scratch, const Encoding *encoding, const Rows *sample);

/* Each side keeps LEAST_CELL_ROWS of the members. */
extern CellCut scorer_best_cut(Scorer *scorer, const Members *members);

/* Writes [rows][width] ranks, whose columns' dot products are correlations.  Returns the rows. */
extern int scorer_ranks(Scorer *scorer, const Members *members, float *ranks, size_t width);

#endif
