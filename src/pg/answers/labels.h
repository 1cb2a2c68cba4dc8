/*
 * The values that an expression of one column takes, as labels of that column's codes.
 *
 * Expressions read range table entry 1, and are evaluated only where the filter may let a row
 * through.  Values that SQL holds equal share a label, and labels are in SQL's order, NULL last.
 */
#ifndef UNLEARN_PG_LABELS_H
#define UNLEARN_PG_LABELS_H

#include "models/crosstab.h"
#include "pg/filter/compile.h"

typedef struct Label
{
	Datum value; /* unless it is NULL or a bin */
	bool is_null;
	bool is_bin;
	Code code;   /* its first */
	double held; /* rows of its codes */
} Label;

typedef struct Labels
{
	Labelling labelling;
	Label *items;
	Oid type;
} Labels;

/* Whether labels_of can take each of the expressions, short of evaluating them. */
extern bool labels_can_group(const ModelView *view, const List *expressions, Refusal *refusal);

/* Raises an error if bins cannot tell the values. */
extern Labels *labels_of(Host *scratch, const ModelView *view, Filter filter, Node *expression);

/* For a column as it is, in which each bin is a label. */
extern Labels *labels_of_column(Host *scratch, const ModelView *view, Filter filter, int column);

#endif
