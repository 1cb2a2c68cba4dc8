/* Reads a view's tables one by one, for the planner's summary of them. */
#ifndef UNLEARN_PG_SUBJOIN_SOURCE_H
#define UNLEARN_PG_SUBJOIN_SOURCE_H

#include "utils/snapshot.h"

#include "core/source.h"
#include "pg/catalog/shape.h"

/* Sets view->subjoins, unless they would not fit in the option max_size.  The tables are locked. */
extern void subjoin_source_read(Host *host, RowSource *view, const Shape *shape,
								const Options *options, Snapshot snapshot);

#endif
