/*
 * Holds a transaction's changed rows until they fill a queue item or it commits.
 *
 * Each subtransaction has its own buffer for a model and writes it before it ends, so rolling back
 * to a savepoint takes back exactly its rows, whether they were written yet or not.
 */
#ifndef UNLEARN_PG_BUFFER_H
#define UNLEARN_PG_BUFFER_H

#include "executor/tuptable.h"

#include "pg/catalog/queue.h"
#include "pg/catalog/shape.h"

/* A model, as the trigger on one table or partition needs it. */
typedef struct Subscriber
{
	int32 model;
	Oid base; /* as in a QueueItem */
	int ncolumns;
	bool readable; /* the table has all its inputs */
	Inputs inputs;
} Subscriber;

/* Counters that let caches tell that nothing happened. */
extern uint64 buffer_changes;
extern uint64 buffer_rollbacks;

extern void buffer_init(void);

/* One of the rows may be NULL. */
extern void buffer_add(const Subscriber *subscriber, TupleTableSlot *deleted,
					   TupleTableSlot *inserted);

/* Writes everything to the queue.  Call it before removing a model's queued rows. */
extern void buffer_flush(void);

/* Visits what is not yet in the queue, without writing. */
extern void buffer_read(int32 model, ItemVisitor visit, void *context);

/* Whether this transaction changed the model's rows in that command or a later one. */
extern bool buffer_changed_since(int32 model, CommandId command);

#endif
