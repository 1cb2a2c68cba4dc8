/* What a kind's abilities need of a definition: a measure, a target, or coordinates. */
#ifndef UNLEARN_PG_NEEDS_H
#define UNLEARN_PG_NEEDS_H

#include "utils/relcache.h"

#include "pg/catalog/definition.h"

/* Raises an error unless the columns and options provide it. */
extern void needs_require(const Definition *definition);

/* What one that has lost columns now lacks, for a message: "target". */
extern const char *needs_describe(const Definition *definition);

/* Of the definition's columns, the measure and the likely categories.  A NOTICE names the rest. */
extern List *needs_measure_and_categories(Relation table, const Definition *definition);

#endif
