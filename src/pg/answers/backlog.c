#include "postgres.h"

#include "pg/answers/backlog.h"

#include "tcop/pquery.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "models/origins.h"
#include "pg/base/arena.h"
#include "pg/base/settings.h"
#include "pg/capture/buffer.h"
#include "pg/catalog/catalog.h"

uint64
own_activity(void)
{
	return catalog_writes + buffer_changes + buffer_rollbacks;
}

bool
nothing_happened_since(const Horizon *seen, uint64 activity, const Horizon *now)
{
	return activity == own_activity() && horizon_includes(now, seen) && horizon_includes(seen, now);
}

bool
backlog_is_ahead_of_query(int32 model)
{
	if (!ActiveSnapshotSet() || !buffer_changed_since(model, GetActiveSnapshot()->curcid))
		return false;

	/* A trigger may see the statement that fired it, which must not fail. */
	return (ActivePortal != NULL && ActivePortal->name[0] != '\0' &&
			ActivePortal->strategy == PORTAL_ONE_SELECT) ||
		   DatumGetInt32(OidFunctionCall0(F_PG_TRIGGER_DEPTH)) == 0;
}

static void
start_afresh(Backlog *backlog, const Model *model)
{
	ModelView view = backlog->view;

	if (backlog->context != NULL)
		MemoryContextDelete(backlog->context);
	*backlog = (Backlog){.view = view};
	backlog->context = AllocSetContextCreate(arena_context(model->host), "unlearn backlog",
											 ALLOCSET_DEFAULT_SIZES);

	Host *host = arena_in(backlog->context, NULL);

	backlog->view.pending = pending_create(host, model);
	backlog->view.rankings = HOST_ARRAY(host, Ranking, view.shape->ncolumns);
}

static const char *
reason_to_rebuild(const Backlog *backlog, const QueueSummary *queued)
{
	const Shape *shape = backlog->view.shape;

	if (queued->rebuild_reason != NULL)
		return queued->rebuild_reason;
	if (!queue_has_layout(queued, shape->inputs.layout))
		return REASON_COLUMNS;
	if (shape_is_join(shape) && backlog->view.pending->model->origins == NULL &&
		queued->inserted_rows > 0)
		return "one of its tables was emptied, and rows were added since";
	return queued->stored_rows > settings_queue_limit(shape->ncolumns) ? REASON_QUEUE_LIMIT : NULL;
}

static void
add_row(void *pending, const Value *row, int sign)
{
	pending_add(pending, row, sign);
}

typedef struct PartReading
{
	Pending *pending;
	const Shape *part;
} PartReading;

static void
add_origins(void *context, const Value *row, int sign)
{
	const PartReading *reading = context;

	for (int i = 0; i < reading->part->ncolumns; i++)
		origins_add_pending(reading->pending, reading->part->places[i], &row[i], sign);
}

/* The rows of a view of one table are as good as a table's. */
static void
add_rows(Backlog *backlog, const QueueItem *item)
{
	const Shape *shape = backlog->view.shape;
	Pending *pending = backlog->view.pending;
	int nparts = shape->join != NULL ? shape->join->ntables : 1;

	if (backlog->decoders == NULL)
		backlog->decoders = palloc0(nparts * sizeof(Decoder *));
	for (int i = 0; i < nparts; i++)
	{
		const Shape *part = shape->join != NULL ? &shape->parts[i] : shape;

		if (backlog->decoders[i] == NULL)
			backlog->decoders[i] = decoder_create(part);
		if (nparts == 1)
			decode_item(backlog->decoders[i], item, 0, add_row, pending);
		else if (pending->model->origins != NULL)
			decode_item(backlog->decoders[i], item, 0, add_origins, &(PartReading){pending, part});
	}
}

typedef struct Reading
{
	Backlog *backlog;
	QueueSummary *queued;
	bool own; /* whether the current transaction's items are wanted, or all others' */
} Reading;

static void
add_item(void *context, const QueueItem *item)
{
	const Reading *reading = context;
	Backlog *backlog = reading->backlog;

	if (!reading->own && item->transaction == own_transaction())
		return;

	MemoryContext caller = MemoryContextSwitchTo(backlog->context);

	queue_summary_add(reading->queued, item);
	MemoryContextSwitchTo(caller);
	if (reading->own && reading->queued == &backlog->queued)
		backlog->own_sequence = item->sequence;
	reading->queued->mixed_layouts |= !shape_reads_item(backlog->view.shape, item);
	if (reason_to_rebuild(backlog, reading->queued) == NULL)
		add_rows(backlog, item);
	else
		backlog->skipped |= reading->queued == &backlog->queued;
}

static void
read_queue(Backlog *backlog, Snapshot snapshot, const Horizon *horizon)
{
	int32 model = backlog->view.definition->id;
	const Horizon *seen = backlog->seen;
	Reading others = {backlog, &backlog->queued, false};

	for (int i = 0; seen != NULL && i < seen->nrunning; i++)
		if (horizon_covers(horizon, seen->running[i]))
			queue_read(model, snapshot, (QueueRange){seen->running[i], 0, false}, add_item,
					   &others);
	if (seen == NULL || horizon->end > seen->end)
		queue_read(model, snapshot, (QueueRange){seen != NULL ? seen->end : 0, 0, true}, add_item,
				   &others);

	/* Rows that the snapshot sees may have left the buffer after it was taken. */
	if (own_transaction() != 0)
		queue_read(model, NULL, (QueueRange){own_transaction(), backlog->own_sequence, false},
				   add_item, &(Reading){backlog, &backlog->queued, true});
}

static bool
can_continue(const Backlog *backlog, const Horizon *horizon)
{
	if (!backlog->intact || !horizon_includes(horizon, backlog->seen))
		return false;

	/* Rows that the queue limit kept out must be read if it has been raised since. */
	if (backlog->skipped && reason_to_rebuild(backlog, &backlog->queued) == NULL)
		return false;

	/* Rolled-back rows leave their codes behind, and may have turned a dictionary into bins. */
	if (backlog->rollbacks != buffer_rollbacks &&
		backlog->view.pending->count > backlog->stored_rows)
		return false;
	return backlog->own_sequence == 0 || (backlog->own_transaction == own_transaction() &&
										  backlog->rollbacks == buffer_rollbacks);
}

void
backlog_update(Backlog *backlog, const Model *model, Snapshot snapshot, const Horizon *horizon)
{
	if (!can_continue(backlog, horizon))
		start_afresh(backlog, model);
	backlog->intact = false;
	backlog->decoders = NULL;
	pending_truncate(backlog->view.pending, backlog->stored_rows);
	origins_truncate_pending(backlog->view.pending, backlog->stored_origins);
	read_queue(backlog, snapshot, horizon);
	backlog->stored_origins = backlog->view.pending->norigin_changes;
	backlog->stored_rows = backlog->view.pending->count;

	QueueSummary all = backlog->queued;

	buffer_read(backlog->view.definition->id, add_item, &(Reading){backlog, &all, true});
	backlog->view.pending->lags = shape_is_join(backlog->view.shape) && all.base_rows > 0;
	backlog->rebuild_reason = reason_to_rebuild(backlog, &all);
	if (backlog->seen != NULL)
		pfree(backlog->seen);
	backlog->seen = horizon_copy(backlog->context, horizon);
	backlog->own_transaction = own_transaction();
	backlog->rollbacks = buffer_rollbacks;
	backlog->own_activity = own_activity();
	backlog->intact = true;
}
