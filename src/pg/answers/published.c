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

bool
published_needs_update(const Published *published, const Horizon *horizon)
{
	if (published->seen == NULL)
		return true;
	return !nothing_happened_since(published->seen, published->own_activity, horizon) &&
		   (published->rests_until == 0 || GetCurrentTimestamp() >= published->rests_until);
}

static const char *
object_to_model(const Published *published, const QueueSummary *queued)
{
	if (queued->rebuild_reason != NULL)
		return "must be rebuilt";
	if (published->rows == 0)
		return "holds no rows";
	if ((double) Max(queued->deleted_rows, queued->inserted_rows) >
			MAX_CHANGED_SHARE * published->rows ||
		(queued->items >= MAX_VERSIONS / 2 &&
		 TimestampDifferenceExceeds(published->at, GetCurrentTimestamp(), STALLED_MILLISECONDS)))
		return "is outdated: too many changes are pending";
	return NULL;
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
	const Subjoins *subjoins = model->subjoins;

	published->rows = subjoins != NULL ? 0 : (double) model_table(model)->rows;
	if (subjoins != NULL)
		published->parts = HOST_ARRAY(model->host, ModelView, subjoins->ntables);
	for (int i = 0; subjoins != NULL && i < subjoins->ntables; i++)
	{
		start_view(&published->parts[i], &subjoins->tables[i].model);
		published->rows += cell_table_rows(&subjoins->tables[i]);
	}
	published->subjoins = subjoins;
	start_view(&published->view, model);
}

void
published_update(Published *published, const Model *model, Snapshot snapshot,
				 const Horizon *horizon)
{
	ModelView *view = &published->view;
	QueueSummary queued = {0};
	int64 versions = queue_summarize_newest(view->definition->id, snapshot, MAX_VERSIONS, &queued);
	Horizon *earlier = published->seen;

	buffer_read(view->definition->id, queue_summary_add, &queued);
	if (view->pending == NULL)
		start_views(published, model);
	published->seen = horizon_copy(arena_context(model->host), horizon);
	if (earlier != NULL)
		pfree(earlier);
	published->own_activity = own_activity();
	published->deleted_rows = queued.deleted_rows;
	published->inserted_rows = queued.inserted_rows;
	published->objection = object_to_model(published, &queued);
	published->rests_until = versions > FEW_VERSIONS
								 ? GetCurrentTimestamp() + versions * REST_MICROSECONDS_PER_VERSION
								 : 0;
}
