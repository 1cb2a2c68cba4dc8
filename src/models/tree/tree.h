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
#include "models/tree/grow.h"

typedef struct Tree
{
	Host *host;
	const Encoding *encoding;
	Buckets *buckets; /* [ncolumns] */
	uint32_t nsplits;
	Split *splits;
	uint32_t ncells; /* nsplits + 1, and then the cells for new codes once training has ended */
	Cell *cells;
	uint32_t slots; /* rows that a cell may sample */
	Random random;
	int64_t trained_rows;
	int64_t changed_rows;
	size_t budget;       /* bytes that the cells may take */
	struct Index *index; /* built by questions, dropped by changes; see index.h */
} Tree;

extern const ModelKind tree_kind;

static inline bool
tree_is_training(const Tree *tree)
{
	return tree->ncells == tree->nsplits + 1;
}

/* Writes the cell of each row. */
extern void tree_route(Host *scratch, const Tree *tree, const Rows *rows, uint16_t *cells);

/* Fails if a cell cannot hold so many. */
extern void tree_check_rows(const Tree *tree, int64_t cell_rows);

/* False if a row to remove is not there. */
extern bool tree_count_rows(Tree *tree, const Rows *rows, int sign);

/* Bytes that the cells take when saved. */
extern size_t tree_size(const Tree *tree);

/* While training: joins buckets and cells until they take at most `limit`, or are one cell. */
extern void tree_shrink(Tree *tree, size_t limit);

extern void tree_tabulate(Host *scratch, const Model *model, const Question *question,
						  Partial *groups);

#endif
