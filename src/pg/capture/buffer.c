#include "postgres.h"

#include "pg/capture/buffer.h"

#include "access/xact.h"
#include "common/pg_prng.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "pg/base/launch.h"
#include "pg/base/locks.h"
#include "pg/base/settings.h"
#include "pg/capture/packing.h"
#include "pg/catalog/catalog.h"

/* An item of this size still fits a page.  A TOASTed one costs twice as much to write and read. */
#define ITEM_BYTES 8000

/*
 * Counting the queue is dear.  A transaction of this many rows does it; smaller ones draw lots, so
 * that between them they count it some COUNTS_PER_LIMIT times while it fills.
 */
#define UNCOUNTED_ROWS 1000
#define COUNTS_PER_LIMIT 16

/* What the transaction knows of one model's queue. */
typedef struct Account
{
	int32 model;
	int64 limit;
	int64 allowance;        /* rows that may still be queued before counting again */
	int overflow_level;     /* of the subtransaction that recorded a rebuild, or 0 */
	CommandId last_command; /* that changed a row */
} Account;

typedef struct RowBuffer
{
	Account *account;
	int level;
	int written_level; /* of a deeper subtransaction that flushed it and may yet roll back, or 0 */
	QueueItem item;
	StringInfoData rows;
} RowBuffer;

uint64 buffer_changes;
uint64 buffer_rollbacks;

/* All in TopTransactionContext. */
static List *accounts;
static List *buffers;

static Account *
find_account(const Subscriber *subscriber)
{
	int64 limit = settings_queue_limit(subscriber->ncolumns);
	ListCell *cell;

	foreach(cell, accounts)
		if (((Account *) lfirst(cell))->model == subscriber->model)
			return lfirst(cell);

	Account *account = palloc(sizeof(Account));
	int64 lot = (int64) pg_prng_uint64_range(&pg_global_prng_state, 0, limit / COUNTS_PER_LIMIT);

	*account = (Account){subscriber->model, limit, Min(lot, UNCOUNTED_ROWS), 0};
	accounts = lappend(accounts, account);
	return account;
}

static RowBuffer *
find_buffer(const Subscriber *subscriber)
{
	int level = GetCurrentTransactionNestLevel();

	for (int i = list_length(buffers) - 1; i >= 0; i--)
	{
		RowBuffer *buffer = list_nth(buffers, i);

		if (buffer->level == level && buffer->account->model == subscriber->model &&
			buffer->item.base == subscriber->base &&
			buffer->item.layout == subscriber->inputs.layout)
			return buffer;
	}

	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	RowBuffer *buffer = palloc(sizeof(RowBuffer));

	*buffer = (RowBuffer){.account = find_account(subscriber),
						  .level = level,
						  .item = {.kind = ITEM_CHANGES,
								   .layout = subscriber->inputs.layout,
								   .base = subscriber->base}};
	initStringInfo(&buffer->rows);
	buffers = lappend(buffers, buffer);
	MemoryContextSwitchTo(caller);
	return buffer;
}

/* Rows captured after this need no record: the rebuild will see them or come after them. */
static void
record_rebuild(Account *account, const char *reason)
{
	queue_insert_note(account->model, ITEM_REBUILD, reason);
	account->overflow_level = GetCurrentTransactionNestLevel();
}

static QueueItem *
item_of(RowBuffer *buffer)
{
	buffer->item.data = buffer->rows.data;
	buffer->item.size = buffer->rows.len;
	return &buffer->item;
}

static void
write_buffer(RowBuffer *buffer)
{
	Account *account = buffer->account;
	int64 rows = (int64) buffer->item.deleted_rows + buffer->item.inserted_rows;

	if (rows == 0 || account->overflow_level != 0 || !catalog_exists())
		return;

	MemoryContext scratch =
		AllocSetContextCreate(TopTransactionContext, "unlearn capture", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	if (rows > account->allowance)
		account->allowance = account->limit - queue_summarize(account->model, NULL).stored_rows;
	account->allowance -= rows;
	if (account->allowance < 0)
		record_rebuild(account, REASON_QUEUE_LIMIT);
	else
		queue_insert(account->model, item_of(buffer));
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

/* Writes the rows that have been counted, which take `size` bytes, and keeps the rest. */
static void
write_front(RowBuffer *buffer, int size)
{
	int rest = buffer->rows.len - size;

	buffer->rows.len = size;
	write_buffer(buffer);
	memmove(buffer->rows.data, buffer->rows.data + size, rest);
	buffer->rows.len = rest;
	buffer->item.deleted_rows = buffer->item.inserted_rows = 0;
}

void
buffer_add(const Subscriber *subscriber, TupleTableSlot *deleted, TupleTableSlot *inserted)
{
	const Inputs *inputs = &subscriber->inputs;

	if (subscriber->readable && deleted != NULL && inserted != NULL &&
		inputs_are_equal(inputs, deleted, inserted))
		return;

	RowBuffer *buffer = find_buffer(subscriber);
	int start = buffer->rows.len;

	/* Triggers that ran before this one may have moved the current command on. */
	CommandId command =
		ActiveSnapshotSet() ? GetActiveSnapshot()->curcid : GetCurrentCommandId(false);

	buffer->account->last_command = Max(buffer->account->last_command, command);
	if (buffer->account->overflow_level != 0)
		return;
	buffer_changes++;
	if (!subscriber->readable ||
		!(deleted == NULL    ? pack_row(&buffer->rows, inputs, inserted, 1)
		  : inserted == NULL ? pack_row(&buffer->rows, inputs, deleted, -1)
							 : pack_update(&buffer->rows, inputs, deleted, inserted)))
	{
		record_rebuild(buffer->account, subscriber->readable
											? "a changed row was too large to queue"
											: REASON_COLUMNS);
		return;
	}
	if (buffer->rows.len > ITEM_BYTES && start > 0)
		write_front(buffer, start);
	buffer->item.deleted_rows += deleted != NULL;
	buffer->item.inserted_rows += inserted != NULL;
}

static void
drop_buffers_from(int level)
{
	while (buffers != NIL && ((RowBuffer *) llast(buffers))->level >= level)
	{
		RowBuffer *buffer = llast(buffers);

		buffers = list_delete_last(buffers);
		pfree(buffer->rows.data);
		pfree(buffer);
	}
}

/* Writes the buffers of subtransactions from `level` down. */
static void
write_buffers_from(int level)
{
	int current = GetCurrentTransactionNestLevel();
	ListCell *cell;

	foreach(cell, buffers)
	{
		RowBuffer *buffer = lfirst(cell);

		if (buffer->level < level || buffer->written_level != 0)
			continue;
		write_buffer(buffer);
		buffer->written_level = current;
	}
	drop_buffers_from(current);
}

void
buffer_flush(void)
{
	ListCell *cell;

	write_buffers_from(1);
	buffer_changes++;

	/* The caller may take in the record of a rebuild, and later rows then need their own. */
	foreach(cell, accounts)
		((Account *) lfirst(cell))->overflow_level = 0;
}

void
buffer_read(int32 model, ItemVisitor visit, void *context)
{
	ListCell *cell;

	foreach(cell, buffers)
	{
		RowBuffer *buffer = lfirst(cell);

		if (buffer->account->model == model && buffer->written_level == 0 && buffer->rows.len > 0)
			visit(context, item_of(buffer));
	}
}

bool
buffer_changed_since(int32 model, CommandId command)
{
	ListCell *cell;

	foreach(cell, accounts)
		if (((Account *) lfirst(cell))->model == model)
			return ((Account *) lfirst(cell))->last_command >= command;
	return false;
}

/* What a subtransaction did now belongs to its parent, or was never done. */
static void
end_level(int *done_at, int level, bool committed)
{
	if (*done_at >= level)
		*done_at = committed ? level - 1 : 0;
}

static void
on_subtransaction(SubXactEvent event, SubTransactionId own, SubTransactionId parent, void *argument)
{
	int level = GetCurrentTransactionNestLevel();
	bool committed = event == SUBXACT_EVENT_COMMIT_SUB;
	ListCell *cell;

	if (event == SUBXACT_EVENT_PRE_COMMIT_SUB)
		write_buffers_from(level);
	if (!committed && event != SUBXACT_EVENT_ABORT_SUB)
		return;
	buffer_rollbacks += !committed;
	drop_buffers_from(level);
	foreach(cell, accounts)
		end_level(&((Account *) lfirst(cell))->overflow_level, level, committed);
	foreach(cell, buffers)
	{
		RowBuffer *buffer = lfirst(cell);

		end_level(&buffer->written_level, level, committed);
		if (buffer->written_level == buffer->level)
			buffer->item.deleted_rows = buffer->item.inserted_rows = buffer->rows.len =
				buffer->written_level = 0;
	}
}

/* A rebuild needs none of the queued rows, and there may be no worker to remove them. */
static void
collapse_full_queues(void)
{
	ListCell *cell;

	foreach(cell, accounts)
	{
		const Account *account = lfirst(cell);

		if (account->overflow_level != 0 && account->allowance < 0 &&
			model_try_lock(account->model) && catalog_exists())
			queue_collapse(account->model);
	}
}

static void
on_transaction(XactEvent event, void *argument)
{
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
	{
		write_buffers_from(1);
		if (event == XACT_EVENT_PRE_COMMIT)
			collapse_full_queues();
		launch_before_commit();
		return;
	}
	buffer_rollbacks += event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE;
	accounts = buffers = NIL;
}

void
buffer_init(void)
{
	RegisterXactCallback(on_transaction, NULL);
	RegisterSubXactCallback(on_subtransaction, NULL);
}
