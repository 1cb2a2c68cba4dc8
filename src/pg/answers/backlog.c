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

/*
 * Reading a small item costs more than decoding it, so an update also decodes so many values of
 * columns that earlier questions have read.  Computed ones wait, since they may raise an error.
 */
#define UNASKED_VALUES 10000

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

/* Gives some columns their values in a run of the Pending's rows, which may pass its end. */
typedef struct Filling
{
	Pending *pending;
	int ncolumns;
	int *columns;
	int64 *firsts;    /* [ncolumns] the first row that each lacked */
	Decoder *decoder; /* made when first needed */
	const bool *repeats;
	int64 row;
} Filling;

static Filling
filling_start(Pending *pending)
{
	int most = pending->encoding->ncolumns;

	return (Filling){pending, 0, palloc(most * sizeof(int)), palloc(most * sizeof(int64))};
}

static void
filling_add(Filling *filling, int column)
{
	filling->firsts[filling->ncolumns] = filling->pending->given[column];
	filling->columns[filling->ncolumns++] = column;
}

static void
fill_row(void *context, const Value *row, int sign)
{
	Filling *filling = context;

	if (filling->row == filling->pending->count)
		(void) pending_append(filling->pending, sign);
	for (int i = 0; i < filling->ncolumns; i++)
	{
		int column = filling->columns[i];

		if (filling->row < filling->firsts[i])
			continue;
		if (filling->repeats[column])
			pending_repeat(filling->pending, filling->row, column);
		else
			pending_set(filling->pending, filling->row, column, &row[column]);
	}
	filling->row++;
}

/* The rows of a view of one table are as good as a table's. */
static const Shape *
queued_shape(const Shape *shape)
{
	return shape->join != NULL ? shape->parts : shape;
}

static void
fill_item(Filling *filling, const Shape *shape, const QueueItem *item, int64 first)
{
	if (filling->decoder == NULL)
	{
		filling->decoder = decoder_create(queued_shape(shape));
		filling->repeats = decoder_repeats(filling->decoder);
		decoder_restrict(filling->decoder, filling->columns, filling->ncolumns);
	}
	filling->row = first;
	decode_item(filling->decoder, item, 0, fill_row, filling);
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

/* One update's reading of new items. */
typedef struct Reading
{
	Backlog *backlog;
	QueueSummary *queued;
	bool own; /* whether the current transaction's items are wanted, or all others' */
	Filling filling;
	int nasked;         /* of its columns, the first so many */
	int64 spare_values; /* left for the others */
	Decoder **parts;    /* of a join, made when first needed */
} Reading;

static void
add_join_rows(Reading *reading, const QueueItem *item)
{
	const Shape *shape = reading->backlog->view.shape;

	if (reading->parts == NULL)
		reading->parts = palloc0(shape->join->ntables * sizeof(Decoder *));
	for (int i = 0; i < shape->join->ntables; i++)
	{
		if (reading->parts[i] == NULL)
			reading->parts[i] = decoder_create(&shape->parts[i]);
		decode_item(reading->parts[i], item, 0, add_origins,
					&(PartReading){reading->filling.pending, &shape->parts[i]});
	}
}

static void
add_rows(Reading *reading, const QueueItem *item)
{
	const Shape *shape = reading->backlog->view.shape;
	Filling *filling = &reading->filling;

	reading->spare_values -=
		((int64) item->deleted_rows + item->inserted_rows) * (filling->ncolumns - reading->nasked);
	if (reading->spare_values < 0 && filling->ncolumns > reading->nasked)
	{
		filling->ncolumns = reading->nasked;
		filling->decoder = NULL;
	}
	if (!shape_is_join(shape))
		fill_item(filling, shape, item, filling->pending->count);
	else if (filling->pending->model->origins != NULL)
		add_join_rows(reading, item);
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

static void
add_item(void *context, const QueueItem *item)
{
	Reading *reading = context;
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
		add_rows(reading, item);
	else
		backlog->skipped |= is_stored;
	if (is_stored && backlog->view.pending->count > first)
		place_item(backlog, item, first);
}

static Reading
start_reading(Backlog *backlog, const Bitmapset *attnums)
{
	const Shape *shape = backlog->view.shape;
	Pending *pending = backlog->view.pending;
	Reading reading = {backlog, &backlog->queued, false, filling_start(pending), 0, UNASKED_VALUES};

	for (int i = 0; i < shape->ncolumns; i++)
		if (bms_overlap(shape->columns[i].attnums, attnums))
			filling_add(&reading.filling, i);
	reading.nasked = reading.filling.ncolumns;
	for (int i = 0; i < shape->ncolumns && pending->count > 0; i++)
		if (pending->given[i] == pending->count && queued_shape(shape)->columns[i].input >= 0 &&
			!bms_overlap(shape->columns[i].attnums, attnums))
			filling_add(&reading.filling, i);
	return reading;
}

static void
read_queue(Reading *reading, Snapshot snapshot, const Horizon *horizon)
{
	const Backlog *backlog = reading->backlog;
	int32 model = backlog->view.definition->id;
	const Horizon *seen = backlog->seen;

	for (int i = 0; seen != NULL && i < seen->nrunning; i++)
		if (horizon_covers(horizon, seen->running[i]))
			queue_read(model, snapshot, (QueueRange){seen->running[i], 0, false}, add_item,
					   reading);
	if (seen == NULL || horizon->end > seen->end)
		queue_read(model, snapshot, (QueueRange){seen != NULL ? seen->end : 0, 0, true}, add_item,
				   reading);
	reading->own = true;

	/* Rows that the snapshot sees may have left the buffer after it was taken. */
	if (own_transaction() != 0)
		queue_read(model, NULL, (QueueRange){own_transaction(), backlog->own_sequence, false},
				   add_item, reading);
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
	const Shape *shape;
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
	fill_item(&rereading->filling, rereading->shape, item, next->first);
	rereading->next += rereading->filling.row == next->end;
}

static bool
is_behind(const Backlog *backlog, int column, const Bitmapset *attnums)
{
	return backlog->view.pending->given[column] < backlog->view.pending->count &&
		   bms_overlap(backlog->view.shape->columns[column].attnums, attnums);
}

bool
backlog_covers(const Backlog *backlog, const Bitmapset *attnums)
{
	for (int i = 0; backlog->view.pending->count > 0 && i < backlog->view.shape->ncolumns; i++)
		if (is_behind(backlog, i, attnums))
			return false;
	return true;
}

/* Reads items again for the columns that are behind.  False if the queue no longer has them all. */
static bool
catch_up(Backlog *backlog, const Bitmapset *attnums, Snapshot snapshot)
{
	if (backlog_covers(backlog, attnums))
		return true;

	Pending *pending = backlog->view.pending;
	Rereading rereading = {filling_start(pending), backlog->view.shape};
	const Placement *end = backlog->placements + backlog->nplacements;
	int64 first_row = pending->count;
	int64 count = 0;

	for (int i = 0; i < backlog->view.shape->ncolumns; i++)
		if (is_behind(backlog, i, attnums))
		{
			filling_add(&rereading.filling, i);
			first_row = Min(first_row, pending->given[i]);
		}
	while (count < backlog->nplacements && end[-count - 1].end > first_row)
		count++;

	Placement *wanted = palloc_extended(count * sizeof(Placement), MCXT_ALLOC_HUGE);

	memcpy(wanted, end - count, count * sizeof(Placement));
	qsort(wanted, count, sizeof(Placement), compare_placements);
	rereading.next = wanted;
	rereading.end = wanted + count;
	queue_read(backlog->view.definition->id, snapshot, (QueueRange){wanted->transaction, 0, true},
			   reread_item, &rereading);

	bool is_whole = rereading.next == rereading.end;

	pfree(wanted);
	return is_whole;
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
	pending_truncate(backlog->view.pending, backlog->stored_rows);
	origins_truncate_pending(backlog->view.pending, backlog->stored_origins);
	if (!catch_up(backlog, attnums, snapshot))
		start_afresh(backlog, model);

	Reading reading = start_reading(backlog, attnums);

	read_queue(&reading, snapshot, horizon);
	backlog->stored_origins = backlog->view.pending->norigin_changes;
	backlog->stored_rows = backlog->view.pending->count;

	QueueSummary all = backlog->queued;

	reading.queued = &all;
	buffer_read(backlog->view.definition->id, add_item, &reading);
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
