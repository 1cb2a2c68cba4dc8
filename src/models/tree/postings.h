/*
 * One column's counts listed bucket by bucket, with every lane's running total marked now and then.
 * A range of any width costs two marks and the few postings between them and its ends.
 */
#ifndef UNLEARN_MODELS_TREE_POSTINGS_H
#define UNLEARN_MODELS_TREE_POSTINGS_H

#include "models/tree/index.h"

typedef struct Postings Postings;

/* Sets the postings of `count` columns, or NULL where the index has no room for them. */
extern void postings_build(Index *index, int first, int count);

/* Those that another process has built, or NULL. */
extern Postings *postings_recall(Index *index, int column);

/* Adds each live lane's weighted rows in the range to `counts`. */
extern void postings_add(const Postings *postings, const BucketRange *range, const Live *live,
						 uint32_t *counts);

#endif
