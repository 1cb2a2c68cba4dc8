/* The trigger function on modelled tables.  It never fails a write for a model's sake. */
#ifndef UNLEARN_PG_CAPTURE_H
#define UNLEARN_PG_CAPTURE_H

#include "executor/tuptable.h"
#include "utils/relcache.h"

#include "pg/catalog/definition.h"

extern void capture_init(void);

/* Has every writer of the table and its partitions look up their models again. */
extern void capture_announce_table(Oid table);

/* The same for all the tables that a model follows. */
extern void capture_announce(const Definition *definition);

/* What the triggers do, for a relation that can have none.  Either row may be NULL. */
extern void capture_change(Relation table, TupleTableSlot *deleted, TupleTableSlot *inserted);
extern void capture_emptying(Relation table);

#endif
