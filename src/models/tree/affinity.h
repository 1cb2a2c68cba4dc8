/*
 * The weak dependence that remains between all pairs of a wide table's columns.
 *
 * There are far too many such pairs to split on or to link, but each is much the same in every
 * cell.  So a pair keeps one rank correlation, the mean of the cells'.  A cell of a wide table is
 * narrow in few columns, so the whole table's ranks can stand in for its own; where cells are
 * narrow in a column, its correlations are lessened.
 */
#ifndef UNLEARN_MODELS_TREE_AFFINITY_H
#define UNLEARN_MODELS_TREE_AFFINITY_H

#include "core/box.h"
#include "models/tree/gain.h"

/* The sample's rows in their cells. */
typedef struct Division
{
	const Encoding *encoding;
	const Rows *sample;
	const Members *cells;
	uint32_t ncells;
} Division;

/* A zeroed one has none. */
typedef struct Affinities
{
	int ncolumns;
	const uint8_t *spreads;     /* [ncolumns] of the ranks, which ties lessen; in fixed point */
	const int8_t *correlations; /* by pair, in fixed point */
} Affinities;

/* Whether a tree of so many cells should have them. */
extern bool affinities_are_wanted(int ncolumns, uint32_t ncells);

/* From the [ncolumns][width] mean correlations in the cells, of which ascending pairs count. */
extern Affinities affinities_create(Host *host, const Division *division, const float *correlations,
									size_t width);

/* The mean rank of the rows that pass, in standard deviations.  `below` is as in index.h. */
extern double affinities_rank(const Affinities *affinities, const ColumnFilter *filter,
							  const int64_t *below, Code ncodes);

/* Of two different columns. */
extern double affinities_correlation(const Affinities *affinities, int a, int b);

extern size_t affinities_size(const Affinities *affinities);
extern void affinities_save(const Affinities *affinities, Writer *writer);
extern Affinities affinities_load(int ncolumns, Reader *reader);

#endif
