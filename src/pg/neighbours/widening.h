/* A model's table widened by its parents' columns, so that one filter can name both. */
#ifndef UNLEARN_PG_NEIGHBOURS_WIDENING_H
#define UNLEARN_PG_NEIGHBOURS_WIDENING_H

#include "pg/base/expression.h"
#include "pg/filter/ranking.h"

typedef struct Widening
{
	OuterColumns columns; /* for parsing */
	ModelView view;       /* only for compiling filters */
} Widening;

/* Raises an error if the model is untrained, or does not fit the parents. */
extern Widening *widening_create(Host *scratch, const ModelView *view);

#endif
