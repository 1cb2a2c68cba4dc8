/* A view's join and its tables' queued changes as a RowSource. */
#ifndef UNLEARN_PG_JOIN_SOURCE_H
#define UNLEARN_PG_JOIN_SOURCE_H

#include "pg/sources/table_source.h"

/* `plain` is the view as if it were a table, and only orders values and finishes. */
extern RowSource *join_source_create(const SourceRequest *request, RowSource *plain);

#endif
