/*
 * Pairs of columns that still rise or fall together inside the cells, as an id does with a time.
 *
 * No number of splits makes such a pair independent.  So each cell keeps the pair's rank
 * correlation, and that share of its rows is taken to be in the same order in both columns.
 */
#ifndef UNLEARN_MODELS_TREE_LINKS_H
#define UNLEARN_MODELS_TREE_LINKS_H

#include "models/tree/affinity.h"
#include "models/tree/gain.h"

#define MOST_LINKS 32

/* A correlation of 1, which none reaches, so that no row is ever held impossible. */
#define FULL_STRENGTH 128

typedef struct Link
{
	int columns[2];
	int8_t *strengths; /* by trained cell; negative if one falls as the other rises */
} Link;

typedef struct Links
{
	int count;
	Link items[MOST_LINKS]; /* strongest first */
	Affinities affinities;  /* of the other pairs */
} Links;

extern void links_learn(Host *host, Links *links, Scorer *const *scorers, const Division *division);

/* Cell `gone`, with that share of their rows, joins cell `kept`. */
extern void links_join_cells(Links *links, uint32_t kept, uint32_t gone, double share);

extern void links_save(const Links *links, uint32_t ncells, Writer *writer);
extern void links_load(Host *host, Links *links, int ncolumns, uint32_t ncells, Reader *reader);

#endif
