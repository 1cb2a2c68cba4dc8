/*
 * True answers to training queries, with one pass over the rows for a whole family.
 *
 * The family's cuts make a grid.  The rows are summed into its cells, the sums are accumulated
 * along each axis, and a query then reads the corners of its box (a summed-area table, Crow 1984).
 */
#ifndef UNLEARN_MODELS_SKETCH_LABELS_H
#define UNLEARN_MODELS_SKETCH_LABELS_H

#include "models/sketch/families.h"

typedef struct Labeller Labeller;

/* `rows` is the table or a uniform sample of it, and must last. */
extern Labeller *labeller_start(Host *host, const Sketch *sketch, const Encoding *encoding,
								const Rows *rows);

/* Sets a Result for each member. */
extern void labeller_label(Labeller *labeller, const Family *family, Result *results);

#endif
