/* The columns of a kind that models one number given some categories. */
#ifndef UNLEARN_PG_MEASURE_H
#define UNLEARN_PG_MEASURE_H

#include "utils/relcache.h"

#include "pg/catalog/definition.h"

/* Raises an error if the kind needs a measure, and the options do not name one numeric column. */
extern void measure_require(const Definition *definition);

/* Of the definition's columns, the measure and the likely categories.  A NOTICE names the rest. */
extern List *measure_and_categories(Relation table, const Definition *definition);

#endif
