/*
 * For a model of a join: how many rows of the table that each column comes from hold each code,
 * whether they join or not.  One table's changes cannot say how the join changes, but they can say
 * that a value has gone from it.
 */
#ifndef UNLEARN_MODELS_ORIGINS_H
#define UNLEARN_MODELS_ORIGINS_H

#include "core/source.h"
#include "models/pending.h"

/* `source` has `scan_tables`. */
extern Counts origins_count(Host *host, Encoding *encoding, RowSource *source);

/* A row of a column's table came (sign 1) or went.  Codes that lose their last row count 0. */
extern void origins_add_pending(Pending *pending, int column, const Value *value, int sign);

/* Takes back all but the first `count` of those. */
extern void origins_truncate_pending(Pending *pending, int64_t count);

#endif
