/* Chooses and checks a model's columns. */
#ifndef UNLEARN_PG_COLUMNS_H
#define UNLEARN_PG_COLUMNS_H

#include "utils/relcache.h"

#include "pg/catalog/shape.h"

/* Sets the definition's columns and inputs from what a user wrote. */
extern void columns_take(Definition *definition, Relation table, const List *texts);

/* Checks a column and appends it, with its inputs.  Returns its spelling.  `join` may be NULL. */
extern char *columns_append(Definition *definition, const ViewJoin *join, Expr *expression);

/* The names of those worth modelling.  A NOTICE names the others. */
extern List *columns_worth_modelling(Relation table);

#endif
