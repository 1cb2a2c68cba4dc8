/*
 * Keeps a loaded model's Pending equal to the queue as the caller's snapshot sees it.
 *
 * Snapshots mostly move forward, so only the items of transactions that have ended since the last
 * one are read.  Rows still in this transaction's buffer lie at the end, and are redone as needed.
 *
 * Columns are decoded as questions read them.  Items are read again for a column that has fallen
 * behind, which takes no longer than going through a copy of them would, and no memory.
 */
#ifndef UNLEARN_PG_BACKLOG_H
#define UNLEARN_PG_BACKLOG_H

#include "pg/capture/decoder.h"
#include "pg/filter/ranking.h"

/* An item whose rows are the Pending's in [first, end). */
typedef struct Placement
{
	uint64 transaction;
	int64 sequence;
	int64 first;
	int64 end;
} Placement;

typedef struct Backlog
{
	ModelView view;
	const char *rebuild_reason; /* if not NULL, the view is incomplete and must not answer */

	MemoryContext context; /* NULL until first used */
	bool intact;           /* no update was cut short */
	Horizon *seen;         /* the transactions whose items are in */
	uint64 own_activity;
	QueueSummary queued;
	int64 stored_rows;    /* of the Pending's, those from the queue */
	int64 stored_origins; /* the same of its origins' changes */
	bool skipped;         /* some of the queue was not read */

	int64 nplacements;
	Placement *placements; /* in the order of their rows */

	/* If the current transaction has items in: how far, and what would make them void */
	int64 own_sequence;
	uint64 own_transaction;
	uint64 rollbacks;
} Backlog;

/* Grows whenever the current transaction changes a queue or a model. */
extern uint64 own_activity(void);

/* Whether no transaction has ended since `seen`, and this one has not written since `activity`. */
extern bool nothing_happened_since(const Horizon *seen, uint64 activity, const Horizon *now);

/* Whether this transaction has changed rows since the running query or cursor began. */
extern bool backlog_is_ahead_of_query(int32 model);

/* Whether the columns that read any of `attnums` have the values of all rows that are in. */
extern bool backlog_covers(const Backlog *backlog, const Bitmapset *attnums);

/*
 * The view's definition and shape must be set.  It may then be asked about the columns that read
 * any of `attnums`.  A new context goes under the model's own.
 */
extern void backlog_update(Backlog *backlog, const Model *model, const Bitmapset *attnums,
						   Snapshot snapshot, const Horizon *horizon);

#endif
