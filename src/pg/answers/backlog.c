#include "postgres.h"

#include "pg/answers/backlog.h"

#include "tcop/pquery.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "core/numeric.h"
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
	backlog->columns = HOST_ARRAY(host, int, view.shape->ncolumns);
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

/* Gives some columns their values in a run of the Pending's rows, which may pass its end. */
typedef struct Filling
{
	Pending *pending;
	const int *columns;
	int ncolumns;
	int64 row;
	const bool *repeats;
} Filling;

static void
fill_row(void *context, const Value *row, int sign)
{
	Filling *filling = context;

	if (filling->row == filling->pending->count)
		(void) pending_append(filling->pending, sign);
	for (const int *column = filling->columns; column < filling->columns + filling->ncolumns;
		 column++)
		if (filling->repeats[*column])
			pending_repeat(filling->pending, filling->row, *column);
		else
			pending_set(filling->pending, filling->row, *column, &row[*column]);
	filling->row++;
}

static void
fill_item(Filling *filling, Decoder *decoder, const QueueItem *item)
{
	filling->repeats = decoder_repeats(decoder);
	decode_item(decoder, item, 0, fill_row, filling);
}

/* The rows of a view of one table are as good as a table's. */
static Decoder *
decoder_for(const Shape *shape, const Filling *filling)
{
	Decoder *decoder = decoder_create(shape->join != NULL ? shape->parts : shape);

	decoder_restrict(decoder, filling->columns, filling->ncolumns);
	return decoder;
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

static void
add_rows(Backlog *backlog, const QueueItem *item)
{
	const Shape *shape = backlog->view.shape;
	Pending *pending = backlog->view.pending;
	int nparts = shape->join != NULL ? shape->join->ntables : 1;
	Filling filling = {pending, backlog->columns, backlog->ncolumns, pending->count};

	if (backlog->decoders == NULL)
	{
		backlog->decoders = palloc(nparts * sizeof(Decoder *));
		for (int i = 0; i < nparts; i++)
			backlog->decoders[i] =
				nparts == 1 ? decoder_for(shape, &filling) : decoder_create(&shape->parts[i]);
	}
	if (nparts == 1)
		fill_item(&filling, backlog->decoders[0], item);
	else if (pending->model->origins != NULL)
		for (int i = 0; i < nparts; i++)
			decode_item(backlog->decoders[i], item, 0, add_origins,
						&(PartReading){pending, &shape->parts[i]});
}

static void
place_item(Backlog *backlog, const QueueItem *item, int64 first)
{
	const Pending *pending = backlog->view.pending;
	size_t count = (size_t) backlog->nplacements;

	if ((count & (count - 1)) == 0)
		backlog->placements =
			host_grow(pending->host, backlog->placements, count, 2 * count + 1, sizeof(Placement));
	backlog->placements[backlog->nplacements++] =
		(Placement){item->transaction, item->sequence, first, pending->count};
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
	bool is_stored = reading->queued == &backlog->queued;
	int64 first = backlog->view.pending->count;

	if (!reading->own && item->transaction == own_transaction())
		return;

	MemoryContext caller = MemoryContextSwitchTo(backlog->context);

	queue_summary_add(reading->queued, item);
	MemoryContextSwitchTo(caller);
	if (reading->own && is_stored)
		backlog->own_sequence = item->sequence;
	reading->queued->mixed_layouts |= !shape_reads_item(backlog->view.shape, item);
	if (reason_to_rebuild(backlog, reading->queued) == NULL)
		add_rows(backlog, item);
	else
		backlog->skipped |= is_stored;
	if (is_stored && backlog->view.pending->count > first)
		place_item(backlog, item, first);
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

/* In the order of the queue's index. */
static int
compare_placements(const void *left, const void *right)
{
	const Placement *a = left;
	const Placement *b = right;

	return a->transaction != b->transaction ? COMPARE(a->transaction, b->transaction)
											: COMPARE(a->sequence, b->sequence);
}

typedef struct Rereading
{
	Filling filling;
	Decoder *decoder;
	const Placement *next;
	const Placement *end;
} Rereading;

static void
reread_item(void *context, const QueueItem *item)
{
	Rereading *rereading = context;
	const Placement *next = rereading->next;

	if (next == rereading->end || next->transaction != item->transaction ||
		next->sequence != item->sequence)
		return;
	rereading->filling.row = next->first;
	fill_item(&rereading->filling, rereading->decoder, item);
	rereading->next += rereading->filling.row == next->end;
}

/* Decodes more columns of the rows that are in.  False if the queue no longer has them all. */
static bool
widen(Backlog *backlog, const Bitmapset *attnums, Snapshot snapshot)
{
	const Shape *shape = backlog->view.shape;
	int known = backlog->ncolumns;

	if (bms_is_subset(attnums, backlog->attnums))
		return true;
	for (int i = 0; i < shape->ncolumns; i++)
		if (bms_overlap(shape->columns[i].attnums, attnums) &&
			!bms_overlap(shape->columns[i].attnums, backlog->attnums))
			backlog->columns[backlog->ncolumns++] = i;

	MemoryContext caller = MemoryContextSwitchTo(backlog->context);

	backlog->attnums = bms_add_members(backlog->attnums, attnums);
	MemoryContextSwitchTo(caller);
	if (backlog->nplacements == 0 || backlog->ncolumns == known)
		return true;

	Filling filling = {backlog->view.pending, backlog->columns + known, backlog->ncolumns - known};
	Rereading rereading = {filling, decoder_for(shape, &filling), backlog->placements,
						   backlog->placements + backlog->nplacements};

	qsort(backlog->placements, backlog->nplacements, sizeof(Placement), compare_placements);
	queue_read(backlog->view.definition->id, snapshot, WHOLE_QUEUE, reread_item, &rereading);
	return rereading.next == rereading.end;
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
backlog_update(Backlog *backlog, const Model *model, const Bitmapset *attnums, Snapshot snapshot,
			   const Horizon *horizon)
{
	if (!can_continue(backlog, horizon))
		start_afresh(backlog, model);
	backlog->intact = false;
	backlog->decoders = NULL;
	pending_truncate(backlog->view.pending, backlog->stored_rows);
	origins_truncate_pending(backlog->view.pending, backlog->stored_origins);
	while (!widen(backlog, attnums, snapshot))
		start_afresh(backlog, model);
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
