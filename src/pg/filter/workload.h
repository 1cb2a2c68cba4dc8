/* Options that list filters.  They are stored as text, spelled so that no setting changes them. */
#ifndef UNLEARN_PG_WORKLOAD_H
#define UNLEARN_PG_WORKLOAD_H

#include "core/source.h"
#include "pg/catalog/shape.h"

/* Reads the filters that a user has just given.  Raises an error if one cannot be compiled. */
extern void workload_take(Definition *definition, Jsonb *given);

/* After DDL: respells them, and drops those that now fail.  Names are as in ExpressionText. */
extern void workload_revise(Definition *definition, const char *old_name, const char *new_name);

/* As RowSource.compile. */
extern void workload_compile(const Definition *definition, Encoding *encoding, const Option *option,
							 FilterVisitor visit, void *context);

#endif
