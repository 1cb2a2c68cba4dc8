/* Reads every row of a table, whatever the privileges and policies. */
#ifndef UNLEARN_PG_TABLE_SCAN_H
#define UNLEARN_PG_TABLE_SCAN_H

#include "executor/tuptable.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

#include "core/host.h"

/* The row has the columns of the table asked for, even if it comes from a partition. */
typedef void (*TableVisitor)(void *context, TupleTableSlot *row);

/* Opens a member of a table for reading, with no new lock.  NULL if it has no rows of its own. */
extern Relation table_open_leaf(Oid member);

/* The order is the same each time.  The table and its partitions must be locked. */
extern void table_scan_rows(Host *host, Oid table, Snapshot snapshot, TableVisitor visit,
							void *context);

#endif
