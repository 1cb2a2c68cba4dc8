/* Evaluates constants, and expressions of one column of a model at values of our choosing. */
#ifndef UNLEARN_PG_PROBE_H
#define UNLEARN_PG_PROBE_H

#include "pg/filter/ranking.h"

typedef struct Probe Probe;

/* `expression` reads only one column of the model, of range table entry `varno`. */
extern Probe *probe_create(const Shape *shape, Node *expression, int varno);

/* The result lasts until the next call. */
extern Datum probe_at(Probe *probe, Datum value, bool value_is_null, bool *is_null);

/* For an expression that reads no column. */
extern Datum evaluate_constant(Node *expression, bool *is_null);

/* The model's column that an expression is, apart from relabelling; or -1. */
extern int plain_column(const Shape *shape, Node *expression, int varno);

/* Of a FuncExpr or an OpExpr. */
extern const List *call_arguments(Node *call, Oid *function);

/* The argument that a monotone function grows with, or -1. */
extern int growing_argument(Oid function, const List *arguments);

/*
 * Whether the expression is a column, or never decreases as the one column that it reads grows,
 * except where clocks change.
 */
extern bool expression_is_monotone(const Shape *shape, Node *expression, int varno);

/* Whether a text argument is a constant in the list, which ends with NULL.  Ignores case. */
extern bool names_one_of(const Node *argument, const char *const *names);

#endif
