/* unlearn.queue: what each model has yet to take in.  Rows share their writer's fate. */
#ifndef UNLEARN_PG_QUEUE_H
#define UNLEARN_PG_QUEUE_H

#include "datatype/timestamp.h"

#include "pg/base/horizon.h"

typedef enum ItemKind
{
	ITEM_CHANGES = 'c', /* data: packed rows (capture/packing.h) */
	ITEM_REBUILD = 'r', /* changes went unrecorded, so the model cannot answer; data: why */
	ITEM_RETRAIN = 'o', /* the model can answer, but must be trained anew; data: why */
	ITEM_COLLECT = 'p', /* the owner asks for a private model's collection */
	ITEM_PAID = 'd',    /* one has been paid for, and is not stored yet */
	ITEM_WAIT = 'w'     /* someone waits for all that came before; data: a method, or nothing */
} ItemKind;

typedef struct QueueItem
{
	ItemKind kind;
	int32 deleted_rows;
	int32 inserted_rows;
	int64 layout;
	Oid base; /* whose rows these are, or InvalidOid for the source's own */
	const char *data;
	int size;

	/* Set when it is stored */
	uint64 transaction;
	int64 sequence; /* grows within a transaction */
	TimestampTz queued_at;
} QueueItem;

typedef void (*ItemVisitor)(void *context, const QueueItem *item);

/* Where a read starts: at a transaction's items past `sequence`, and maybe all later ones'. */
typedef struct QueueRange
{
	uint64 transaction;
	int64 sequence;
	bool and_later;
} QueueRange;

#define REASON_QUEUE_LIMIT "the queue limit was passed"
#define REASON_TRIGGERS "its triggers were off for a time"
#define REASON_COLUMNS "the table's columns changed"

#define WHOLE_QUEUE ((QueueRange){0, 0, true})

typedef struct QueueSummary
{
	int64 items;
	int64 deleted_rows;
	int64 inserted_rows;
	int64 stored_rows; /* those that count toward the queue limit */
	int64 base_rows;   /* those of them that are bases' */
	int64 layout;      /* of the others */
	bool mixed_layouts;
	TimestampTz oldest;
	TimestampTz newest_training; /* of the items that call for one */
	char *rebuild_reason;        /* or NULL */
	char *retrain_reason;
	TimestampTz newest_wait; /* 0 if nobody waits */
	char *method;            /* that a waiter asked for, or NULL */
	bool wants_collection;
	bool is_paid;
} QueueSummary;

static inline bool
queue_has_layout(const QueueSummary *summary, int64 layout)
{
	return !summary->mixed_layouts &&
		   (summary->stored_rows == summary->base_rows || summary->layout == layout);
}

/* Stores the item, and has the worker told when the transaction commits. */
extern void queue_insert(int32 model, QueueItem *item);

/* The same for an item that is not changes.  `text` may be NULL. */
extern QueueItem queue_insert_note(int32 model, ItemKind kind, const char *text);

/* A NULL snapshot is the latest. */
extern void queue_read(int32 model, Snapshot snapshot, QueueRange range, ItemVisitor visit,
					   void *context);
extern QueueSummary queue_summarize(int32 model, Snapshot snapshot);

/* Visits the newest row versions, dead ones counted, without rows.  Returns how many it passed. */
extern int64 queue_skim_newest(int32 model, Snapshot snapshot, int64 versions, ItemVisitor visit,
							   void *context);

/* An ItemVisitor whose context is a QueueSummary. */
extern void queue_summary_add(void *context, const QueueItem *item);

extern bool queue_holds(int32 model, const QueueItem *item);

/*
 * Deletes the items of the listed kinds, a string of ItemKinds, that the current transaction wrote
 * or the horizon covers; with a NULL horizon, all that are committed.  Needs the model's lock.
 */
extern void queue_remove(int32 model, const Horizon *horizon, const char *kinds);

/* Deletes what writers who were under way left for models that have since gone. */
extern void queue_sweep(void);

/* Replaces all that is queued with the record that a rebuild is due.  Needs the model's lock. */
extern void queue_collapse(int32 model);

#define ALL_BUT_WAITS ((const char[]){ITEM_CHANGES, ITEM_REBUILD, ITEM_RETRAIN, 0})
#define COLLECTION_ITEMS ((const char[]){ITEM_COLLECT, ITEM_PAID, 0})
#define ONLY_PAID ((const char[]){ITEM_PAID, 0})
#define ONLY_WAITS ((const char[]){ITEM_WAIT, 0})

#endif
