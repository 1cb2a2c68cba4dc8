#include "postgres.h"

#include "pg/answers/published.h"

#include "utils/timestamp.h"

#include "models/subjoin/subjoin.h"
#include "pg/answers/backlog.h"
#include "pg/base/arena.h"
#include "pg/capture/buffer.h"

/* A model is outdated once this share of its rows has been deleted, or as many inserted. */
#define MAX_CHANGED_SHARE 0.2

/* Of the queue's row versions: the most that are counted, and those that earn no rest */
#define MAX_VERSIONS 4096
#define FEW_VERSIONS 32

/* About a hundred times what counting one costs */
#define REST_MICROSECONDS_PER_VERSION 50

/* A queue too long to count is that of a busy table, until no version has come for this long. */
#define STALLED_MILLISECONDS (10 * 60 * 1000)

#define OUTDATED "is outdated: too many changes are pending"

typedef struct QueueTally
{
	QueueSummary queued;
	int nparts;
	const Shape *shapes;
	PublishedPart *parts;
} QueueTally;

bool
published_needs_update(const Published *published, const Horizon *horizon)
{
	if (published->seen == NULL)
		return true;
	return !nothing_happened_since(published->seen, published->own_activity, horizon) &&
		   (published->rests_until == 0 || GetCurrentTimestamp() >= published->rests_until);
}

static const char *
object_to_changes(double rows, int64 deleted, int64 inserted)
{
	if (rows == 0)
		return "holds no rows";
	return (double) Max(deleted, inserted) > MAX_CHANGED_SHARE * rows ? OUTDATED : NULL;
}

/* A view's tables are judged one by one, since a small one may change wholly beside a large one. */
static const char *
object_to_model(const Published *published, const Model *model, const QueueSummary *queued)
{
	if (queued->rebuild_reason != NULL)
		return "must be rebuilt";
	if (queued->items >= MAX_VERSIONS / 2 &&
		TimestampDifferenceExceeds(published->at, GetCurrentTimestamp(), STALLED_MILLISECONDS))
		return OUTDATED;
	return model->subjoins != NULL ? NULL
								   : object_to_changes((double) model->encoding->rows,
													   queued->deleted_rows, queued->inserted_rows);
}

static void
start_view(ModelView *view, const Model *model)
{
	view->for_planning = true;
	view->rankings = HOST_ARRAY(model->host, Ranking, model->encoding->ncolumns);
	view->pending = pending_create(model->host, model);
}

static void
start_views(Published *published, const Model *model)
{
	const Subjoins *subjoins = published->subjoins = model->subjoins;

	if (subjoins != NULL)
		published->parts = HOST_ARRAY(model->host, PublishedPart, subjoins->ntables);
	for (int i = 0; subjoins != NULL && i < subjoins->ntables; i++)
		start_view(&published->parts[i].view, &subjoins->tables[i].model);
	start_view(&published->view, model);
}

static void
tally_item(void *context, const QueueItem *item)
{
	QueueTally *tally = context;

	queue_summary_add(&tally->queued, item);
	for (int i = 0; i < tally->nparts; i++)
		if (tally->shapes[i].base == item->base)
		{
			tally->parts[i].deleted_rows += item->deleted_rows;
			tally->parts[i].inserted_rows += item->inserted_rows;
		}
}

/* Returns the row versions that it passed. */
static int64
tally_queue(Published *published, const Model *model, Snapshot snapshot)
{
	const Shape *shape = published->view.shape;
	const Subjoins *subjoins = model->subjoins;
	int nparts = subjoins != NULL ? Min(subjoins->ntables, shape->join->ntables) : 0;
	QueueTally tally = {{0}, nparts, shape->parts, palloc0(nparts * sizeof(PublishedPart))};
	int32 id = published->view.definition->id;
	int64 versions = queue_skim_newest(id, snapshot, MAX_VERSIONS, tally_item, &tally);

	buffer_read(id, tally_item, &tally);
	for (int i = 0; i < nparts; i++)
	{
		PublishedPart *part = &tally.parts[i];

		part->view = published->parts[i].view;
		part->objection = object_to_changes(cell_table_rows(&subjoins->tables[i]),
											part->deleted_rows, part->inserted_rows);
		published->parts[i] = *part;
	}
	published->deleted_rows = tally.queued.deleted_rows;
	published->inserted_rows = tally.queued.inserted_rows;
	published->objection = object_to_model(published, model, &tally.queued);
	return versions;
}

void
published_update(Published *published, const Model *model, Snapshot snapshot,
				 const Horizon *horizon)
{
	if (published->view.pending == NULL)
		start_views(published, model);

	int64 versions = tally_queue(published, model, snapshot);
	Horizon *earlier = published->seen;

	published->seen = horizon_copy(arena_context(model->host), horizon);
	if (earlier != NULL)
		pfree(earlier);
	published->own_activity = own_activity();
	published->rests_until = versions > FEW_VERSIONS
								 ? GetCurrentTimestamp() + versions * REST_MICROSECONDS_PER_VERSION
								 : 0;
}
