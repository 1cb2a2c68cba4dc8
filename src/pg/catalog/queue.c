#include "postgres.h"

#include "pg/catalog/queue.h"

#include "access/xact.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/timestamp.h"
#include "utils/xid8.h"

#include "pg/base/compat.h"
#include "pg/base/launch.h"
#include "pg/catalog/catalog.h"
#include "pg/catalog/state.h"

enum
{
	QUEUE_MODEL,
	QUEUE_TRANSACTION,
	QUEUE_SEQUENCE,
	QUEUE_QUEUED_AT,
	QUEUE_LAYOUT,
	QUEUE_BASE,
	QUEUE_DELETED_ROWS,
	QUEUE_INSERTED_ROWS,
	QUEUE_KIND,
	QUEUE_DATA,
	QUEUE_FIELDS
};

static Datum
transaction_datum(uint64 transaction)
{
	return FullTransactionIdGetDatum(FullTransactionIdFromU64(transaction));
}

static uint64
transaction_of(const CatalogScan *scan)
{
	return U64FromFullTransactionId(DatumGetFullTransactionId(scan->values[QUEUE_TRANSACTION]));
}

void
queue_insert(int32 model, QueueItem *item)
{
	static int64 sequence;

	item->transaction = U64FromFullTransactionId(GetTopFullTransactionId());
	item->sequence = ++sequence;
	item->queued_at = GetCurrentTimestamp();

	text *data = cstring_to_text_with_len(item->data, item->size);
	bool nulls[QUEUE_FIELDS] = {0};
	Datum values[QUEUE_FIELDS] = {Int32GetDatum(model),
								  transaction_datum(item->transaction),
								  Int64GetDatum(item->sequence),
								  TimestampTzGetDatum(item->queued_at),
								  Int64GetDatum(item->layout),
								  ObjectIdGetDatum(item->base),
								  Int32GetDatum(item->deleted_rows),
								  Int32GetDatum(item->inserted_rows),
								  CharGetDatum((char) item->kind),
								  PointerGetDatum(data)};

	catalog_insert(TABLE_QUEUE, values, nulls);
	pfree(data);
	launch_at_commit();
}

QueueItem
queue_insert_note(int32 model, ItemKind kind, const char *text)
{
	QueueItem item = {.kind = kind, .data = text != NULL ? text : ""};

	item.size = (int) strlen(item.data);
	queue_insert(model, &item);
	return item;
}

static CatalogScan *
scan_range(int32 model, Snapshot snapshot, QueueRange range)
{
	ScanKeyData keys[3];

	catalog_key_model(&keys[0], model);
	ScanKeyInit(&keys[1], 2, range.and_later ? BTGreaterEqualStrategyNumber : BTEqualStrategyNumber,
				range.and_later ? F_XID8GE : F_XID8EQ, transaction_datum(range.transaction));
	ScanKeyInit(&keys[2], 3, BTGreaterStrategyNumber, F_INT8GT, Int64GetDatum(range.sequence));
	return catalog_scan(TABLE_QUEUE, snapshot, range.and_later ? 2 : 3, keys);
}

/* Returns the row versions that it passed. */
static int64
read_items(CatalogScan *scan, bool with_rows, ItemVisitor visit, void *context)
{
	const Datum *values = scan->values;

	while (catalog_next(scan))
	{
		QueueItem item = {.kind = (ItemKind) DatumGetChar(values[QUEUE_KIND]),
						  .deleted_rows = DatumGetInt32(values[QUEUE_DELETED_ROWS]),
						  .inserted_rows = DatumGetInt32(values[QUEUE_INSERTED_ROWS]),
						  .layout = DatumGetInt64(values[QUEUE_LAYOUT]),
						  .base = DatumGetObjectId(values[QUEUE_BASE]),
						  .transaction = transaction_of(scan),
						  .sequence = DatumGetInt64(values[QUEUE_SEQUENCE]),
						  .queued_at = DatumGetTimestampTz(values[QUEUE_QUEUED_AT])};
		bytea *data =
			with_rows || item.kind != ITEM_CHANGES ? DatumGetByteaPP(values[QUEUE_DATA]) : NULL;

		if (data != NULL)
		{
			item.data = VARDATA_ANY(data);
			item.size = VARSIZE_ANY_EXHDR(data);
		}
		visit(context, &item);
		if (data != NULL && PointerGetDatum(data) != values[QUEUE_DATA])
			pfree(data);
	}

	int64 versions = scan->versions;

	catalog_end(scan);
	return versions;
}

void
queue_read(int32 model, Snapshot snapshot, QueueRange range, ItemVisitor visit, void *context)
{
	read_items(scan_range(model, snapshot, range), true, visit, context);
}

void
queue_summary_add(void *context, const QueueItem *item)
{
	QueueSummary *summary = context;

	if (summary->items++ == 0 || item->queued_at < summary->oldest)
		summary->oldest = item->queued_at;
	summary->deleted_rows += item->deleted_rows;
	summary->inserted_rows += item->inserted_rows;
	if (item->kind == ITEM_CHANGES)
	{
		int64 rows = (int64) item->deleted_rows + item->inserted_rows;

		if (OidIsValid(item->base))
			summary->base_rows += rows;
		else
		{
			summary->mixed_layouts = !queue_has_layout(summary, item->layout);
			summary->layout = item->layout;
		}
		summary->stored_rows += rows;
	}
	summary->wants_collection |= item->kind == ITEM_COLLECT;
	summary->is_paid |= item->kind == ITEM_PAID;
	if (item->kind == ITEM_WAIT)
		summary->newest_wait = Max(summary->newest_wait, item->queued_at);
	if (item->kind == ITEM_REBUILD || item->kind == ITEM_RETRAIN)
	{
		char **reason =
			item->kind == ITEM_REBUILD ? &summary->rebuild_reason : &summary->retrain_reason;

		summary->newest_training = Max(summary->newest_training, item->queued_at);
		if (*reason == NULL)
			*reason = pnstrdup(item->data, item->size);
	}

	/* Retraining does all that any other method would. */
	if (item->kind == ITEM_WAIT && item->size > 0 &&
		(summary->method == NULL || pg_strcasecmp(summary->method, "retrain") != 0))
		summary->method = pnstrdup(item->data, item->size);
}

QueueSummary
queue_summarize(int32 model, Snapshot snapshot)
{
	QueueSummary summary = {0};

	read_items(catalog_scan_model(TABLE_QUEUE, snapshot, model), false, queue_summary_add,
			   &summary);
	return summary;
}

int64
queue_skim_newest(int32 model, Snapshot snapshot, int64 versions, ItemVisitor visit, void *context)
{
	CatalogScan *scan = catalog_scan_model(TABLE_QUEUE, snapshot, model);

	scan->last_versions = versions;
	return read_items(scan, false, visit, context);
}

bool
queue_holds(int32 model, const QueueItem *item)
{
	CatalogScan *scan =
		scan_range(model, NULL, (QueueRange){item->transaction, item->sequence - 1, false});
	bool held = catalog_next(scan) && DatumGetInt64(scan->values[QUEUE_SEQUENCE]) == item->sequence;

	catalog_end(scan);
	return held;
}

void
queue_remove(int32 model, const Horizon *horizon, const char *kinds)
{
	CatalogScan *scan = catalog_scan_model(TABLE_QUEUE, NULL, model);

	while (catalog_next(scan))
	{
		uint64 transaction = transaction_of(scan);

		if (strchr(kinds, DatumGetChar(scan->values[QUEUE_KIND])) != NULL &&
			(horizon == NULL || transaction == own_transaction() ||
			 horizon_covers(horizon, transaction)))
			catalog_delete(scan);
	}
	catalog_end(scan);
}

/* 0 if no later model has anything queued. */
static int32
next_queued_model(int32 model)
{
	ScanKeyData key;

	ScanKeyInit(&key, 1, BTGreaterStrategyNumber, F_INT4GT, Int32GetDatum(model));

	CatalogScan *scan = catalog_scan(TABLE_QUEUE, NULL, 1, &key);
	int32 next = catalog_next(scan) ? DatumGetInt32(scan->values[QUEUE_MODEL]) : 0;

	catalog_end(scan);
	return next;
}

void
queue_sweep(void)
{
	State state;

	for (int32 model = 0; catalog_exists() && (model = next_queued_model(model)) != 0;)
		if (!state_read(model, NULL, &state))
			catalog_delete_model(TABLE_QUEUE, model);
}

void
queue_collapse(int32 model)
{
	queue_remove(model, NULL, ALL_BUT_WAITS);
	queue_insert_note(model, ITEM_REBUILD, REASON_QUEUE_LIMIT);
}
