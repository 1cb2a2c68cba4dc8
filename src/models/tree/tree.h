/*
 * The tree: rows are split into cells, within which columns count as independent.
 *
 * A row's codes alone decide its cell, so a change is undone exactly by its opposite.  Rows with a
 * code that training did not see go to cells of their own, which repeat the first few splits: new
 * rows, such as the latest timestamps, then do not take on the habits of old ones.
 */
#ifndef UNLEARN_MODELS_TREE_TREE_H
#define UNLEARN_MODELS_TREE_TREE_H

#include "core/random.h"
#include "models/model.h"
#include "models/tree/buckets.h"
#include "models/tree/cell.h"
#include "models/tree/nulls.h"

/* An answer's time grows with the cells, and doubles with a sample.  That has 29,696 rows. */
#define MOST_TRAINED_CELLS 7424
#define MOST_SAMPLED_CELLS 3456
#define MOST_SAMPLED_NEW_CELLS 256

/* The most rows that may be stored, whether sampled or nearly alone in a cell. */
#define MOST_STORED_ROWS 30000
#define MOST_STORED_SHARE 0.2

/* Split i moves the rows of `cell` whose code is at least `threshold` to the new cell i + 1. */
typedef struct Split
{
	uint32_t cell;
	uint32_t column;
	Code threshold;
} Split;

typedef struct Tree
{
	Host *host;
	const Encoding *encoding;
	Buckets *buckets; /* [ncolumns] */
	uint32_t nsplits;
	Split *splits;    /* the most useful first */
	uint32_t nstrong; /* the first splits, which synthetic rows follow; see sample.c */
	NullRules nulls;
	Links links;
	uint32_t ncells; /* nsplits + 1, and then the cells for new codes once training has ended */
	Cell *cells;
	Host *heap;     /* of the bytes that cells own */
	uint32_t slots; /* rows that a cell may sample */
	Random random;
	int64_t trained_rows;
	int64_t changed_rows;
	size_t budget;       /* for tree_size */
	struct Index *index; /* built by questions, dropped by changes; see index.h */
} Tree;

extern const ModelKind tree_kind;

static inline bool
tree_is_training(const Tree *tree)
{
	return tree->ncells == tree->nsplits + 1;
}

/* Learns the splits and the links. */
extern void tree_grow(Tree *tree, const Rows *sample, uint32_t most_splits);

/* The splits as nodes to walk, until they change. */
typedef struct Router Router;

extern const Router *tree_router(Host *host, const Tree *tree);

/* Writes the cell of each row. */
extern void tree_route(Host *scratch, const Router *router, const Rows *rows, uint16_t *cells);

/* Fails if a cell cannot hold so many. */
extern void tree_check_rows(const Tree *tree, int64_t cell_rows);

/* False if a row to remove is not there. */
extern bool tree_count_rows(Tree *tree, const Rows *rows, int sign);

/* The same for rows whose cells are known. */
extern bool tree_count_cells(Tree *tree, const Rows *rows, const uint16_t *cells, int sign);

/*
 * Makes the model a tree of at most `size` bytes, from rows that the caller has sorted into cells.
 * The splits need only name their cell, and then no other row can be added or removed.
 */
extern void tree_of_cells(Model *model, const Split *splits, uint32_t nsplits, const Rows *rows,
						  const uint16_t *cells, size_t size);

/* Bytes that it takes when saved, or a few more. */
extern size_t tree_size(const Tree *tree);

/* While training: joins buckets and cells until its size is at most `limit`, or it is one cell. */
extern void tree_shrink(Tree *tree, size_t limit);

extern void tree_tabulate(Host *scratch, const Model *model, const Question *question,
						  Partial *groups);
extern Sampler *tree_sample(Host *scratch, const Model *model, const Box *box);
extern Scorer *tree_scorer(Host *host, const Model *model);

#endif
