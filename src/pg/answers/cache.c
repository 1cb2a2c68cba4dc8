#include "postgres.h"

#include "pg/answers/cache.h"
#include "pg/answers/holds.h"
#include "pg/answers/loaded.h"

#include "access/table.h"
#include "storage/lmgr.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "pg/base/attempt.h"
#include "pg/base/launch.h"
#include "pg/capture/triggers.h"
#include "pg/catalog/catalog.h"
#include "pg/catalog/members.h"

typedef struct TableEntry
{
	TableModels models;
	Oid table;
	List *members;
	bool is_unsettled; /* it may change unannounced */
	bool current;
	MemoryContext context;
} TableEntry;

/* In CacheMemoryContext */
static List *tables;

/* Counts all invalidations, to notice those that come while an entry is being filled. */
static uint64 invalidations;

static void
forget_table(Datum argument, Oid table)
{
	ListCell *cell;

	invalidations++;
	foreach(cell, tables)
	{
		TableEntry *entry = lfirst(cell);

		entry->current &= OidIsValid(table) && !list_member_oid(entry->members, table);
	}
}

void
cache_init(void)
{
	CacheRegisterRelcacheCallback(forget_table, 0);
}

/* Says whether any table was outdated. */
static bool
drop_outdated_tables(void)
{
	bool any = false;
	ListCell *cell;

	foreach(cell, tables)
	{
		TableEntry *entry = lfirst(cell);

		if (entry->current)
			continue;
		tables = foreach_delete_current(tables, cell);
		cache_retire(entry->context);
		any = true;
	}
	return any;
}

static int
compare_models(const ListCell *left, const ListCell *right)
{
	const Definition *a = ((TableModel *) lfirst(left))->definition;
	const Definition *b = ((TableModel *) lfirst(right))->definition;

	for (const ModelKind *const *kind = model_kinds; a->kind != b->kind; kind++)
		if (*kind == a->kind || *kind == b->kind)
			return *kind == a->kind ? -1 : 1;
	if (list_length(a->columns) != list_length(b->columns))
		return list_length(a->columns) - list_length(b->columns);
	return a->id - b->id;
}

typedef struct Resolution
{
	Relation table;
	TableModel *model;
} Resolution;

static void
resolve_model(void *argument)
{
	const Resolution *resolution = argument;

	resolution->model->shape = shape_resolve(resolution->table, resolution->model->definition);
}

static void
fill_table_entry(TableEntry *entry, Relation table)
{
	List *definitions = definition_list_all_on(entry->table);
	ListCell *cell;

	entry->members = table_members(entry->table, NoLock);
	entry->models.has_foreign_partitions = any_is_foreign(entry->members);
	if (table->rd_rel->relkind != RELKIND_VIEW && definition_list_on(entry->table) != NIL)
		entry->models.gap = triggers_gap(entry->members);
	entry->is_unsettled = entry->models.gap != NULL;
	foreach(cell, definitions)
	{
		TableModel *model = palloc0(sizeof(TableModel));
		State state;

		model->definition = lfirst(cell);
		model->is_bypassed = state_read(model->definition->id, NULL, &state) &&
							 triggers_were_touched(model->definition, state.seal);
		model->generation = invalidations;
		(void) attempt(resolve_model, &(Resolution){table, model});
		if (model->definition->bases != NIL)
		{
			List *members = model_members(model->definition, NoLock);

			model->gap = triggers_gap(members);
			entry->is_unsettled |= model->gap != NULL || model->shape == NULL;
			entry->members = list_concat(entry->members, members);
		}
		entry->models.models = lappend(entry->models.models, model);
	}
	list_sort(entry->models.models, compare_models);
	definitions = definition_list_following(entry->table);
	foreach(cell, definitions)
	{
		const Definition *definition = lfirst(cell);

		if (definition_is_of_view(definition) && model_kind_plans_joins(definition->kind))
			entry->models.views = list_append_unique_oid(entry->models.views, definition->source);
	}
}

static const TableModels *
find_table(Oid table)
{
	ListCell *cell;

	foreach(cell, tables)
		if (((TableEntry *) lfirst(cell))->table == table && ((TableEntry *) lfirst(cell))->current)
			return &((TableEntry *) lfirst(cell))->models;
	return NULL;
}

const TableModels *
cache_table(Relation table)
{
	loaded_trim(drop_outdated_tables());

	const TableModels *known = find_table(RelationGetRelid(table));

	if (known != NULL)
		return known;

	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "unlearn table", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	TableEntry *entry = palloc(sizeof(TableEntry));
	uint64 before = invalidations;

	*entry = (TableEntry){.table = RelationGetRelid(table), .context = context};
	fill_table_entry(entry, table);
	MemoryContextSwitchTo(caller);

	/* A gap can close unannounced, as when an inheritance child is dropped. */
	entry->current = invalidations == before && !entry->is_unsettled;
	tables = cache_keep(tables, entry, context);
	return &entry->models;
}

typedef struct ViewReading
{
	Oid view;
	const TableModels *models;
} ViewReading;

static void
read_view(void *argument)
{
	ViewReading *reading = argument;
	List *definitions = definition_list_on(reading->view);
	List *relations = list_make1_oid(reading->view);
	ListCell *cell;

	foreach(cell, definitions)
		relations = list_concat(relations, definition_tables(lfirst(cell)));
	foreach(cell, relations)
		if (!ConditionalLockRelationOid(lfirst_oid(cell), AccessShareLock))
			return;

	Relation view = table_open(reading->view, NoLock);

	reading->models = cache_table(view);
	table_close(view, NoLock);
}

const TableModels *
cache_view_models(Oid view)
{
	ViewReading reading = {view, find_table(view)};

	if (reading.models == NULL)
		(void) attempt_and_unlock(read_view, &reading);
	return reading.models;
}

static bool
is_up_to_date(const Backlog *backlog, const Bitmapset *attnums, const Horizon *horizon)
{
	return backlog->intact && backlog->rebuild_reason == NULL &&
		   nothing_happened_since(backlog->seen, backlog->own_activity, horizon) &&
		   backlog_covers(backlog, attnums);
}

static Refusal
not_ready(const char *name, const char *why)
{
	return (Refusal){ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
					 psprintf("model \"%s\" %s", name, why),
					 "CALL unlearn.wait() returns when it is ready."};
}

/* The entry of the version that the snapshot sees, or NULL.  `entry` is the one in hand, if any. */
static LoadedModel *
visible_version(LoadedModel *entry, const TableModel *model, Snapshot snapshot, Refusal *refusal)
{
	const char *name = model->definition->name;
	State state;

	state_read(model->definition->id, snapshot, &state);
	if (entry != NULL && entry->stamp != state.stamp)
	{
		loaded_drop(entry);
		entry = NULL;
	}
	if (state.content == CONTENT_NONE || state.layout != model->shape->inputs.layout)
	{
		*refusal =
			not_ready(name, state.error != NULL ? psprintf("failed to train: %s", state.error)
												: "is not trained yet");
		return NULL;
	}
	if (entry == NULL)
		entry = loaded_add(model->definition, model->shape, &state, snapshot);
	if (entry->model == NULL)
	{
		*refusal = (Refusal){ERRCODE_DATA_CORRUPTED, psprintf("model \"%s\" is damaged", name),
							 "Retrain it with unlearn.refresh(name, 'retrain')."};
		return NULL;
	}
	entry->backlog.view.version = entry->published.view.version = state.version;
	entry->published.at = state.published_at;
	return entry;
}

static void
name_view(ModelView *view, const TableModel *model)
{
	view->definition = model->definition;
	view->shape = model->shape;
	view->generation = model->generation;
}

static bool
fits_table(const TableModel *model, Refusal *refusal)
{
	if (model->shape == NULL)
		*refusal =
			(Refusal){ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
					  psprintf("model \"%s\" no longer fits its table", model->definition->name),
					  "unlearn.refresh says why."};
	else if (model->gap != NULL)
		*refusal = (Refusal){
			ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
			psprintf("model \"%s\" cannot follow changes: %s", model->definition->name, model->gap),
			"Undo that, and it is rebuilt."};
	else if (model->is_bypassed)
	{
		*refusal = not_ready(model->definition->name, "must be rebuilt, because " REASON_TRIGGERS);
		(void) launch_if_absent();
	}
	return model->shape != NULL && model->gap == NULL && !model->is_bypassed;
}

/* What a caller wants of a model. */
typedef struct Use
{
	const TableModel *model;
	const Bitmapset *attnums;
	Snapshot snapshot;
} Use;

/* Readies the entry in hand, if any, for one use.  Returns the entry to use, or NULL. */
typedef LoadedModel *(*Readier)(LoadedModel *entry, const Use *use, Refusal *refusal);

static LoadedModel *
ready_entry(const TableModel *model, const Bitmapset *attnums, Readier ready, Refusal *refusal)
{
	if (!fits_table(model, refusal))
		return NULL;

	Use use = {model, attnums, state_snapshot(model->definition->id)};
	LoadedModel *entry = ready(loaded_find(model->definition->id), &use, refusal);

	UnregisterSnapshot(use.snapshot);
	return entry;
}

static LoadedModel *
with_backlog(LoadedModel *entry, const Use *use, Refusal *refusal)
{
	const TableModel *model = use->model;

	if (backlog_is_ahead_of_query(model->definition->id))
	{
		*refusal =
			(Refusal){ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
					  psprintf("model \"%s\" cannot answer a cursor or query that began before "
							   "this transaction changed its rows",
							   model->definition->name),
					  "Fetch the answers before the change, or ask in a new statement after it."};
		return NULL;
	}

	Horizon *horizon = horizon_of(use->snapshot);

	if (entry != NULL)
		name_view(&entry->backlog.view, model);
	if (entry != NULL && is_up_to_date(&entry->backlog, use->attnums, horizon))
		return entry;
	if ((entry = visible_version(entry, model, use->snapshot, refusal)) != NULL)
	{
		name_view(&entry->backlog.view, model);
		backlog_update(&entry->backlog, entry->model, use->attnums, use->snapshot, horizon);
	}
	if (entry != NULL && entry->backlog.rebuild_reason != NULL)
	{
		*refusal = not_ready(model->definition->name, psprintf("must be rebuilt, because %s",
															   entry->backlog.rebuild_reason));
		entry = NULL;
	}

	/* Work that a restart or a lack of slots left behind resumes on the next use. */
	if (entry == NULL ? refusal->code != ERRCODE_DATA_CORRUPTED : entry->backlog.queued.items > 0)
		(void) launch_if_absent();
	return entry;
}

const ModelView *
cache_view(const TableModel *model, const Bitmapset *attnums, Refusal *refusal)
{
	LoadedModel *entry = ready_entry(model, attnums, with_backlog, refusal);

	return entry != NULL ? &entry->backlog.view : NULL;
}

static LoadedModel *
without_queue(LoadedModel *entry, const Use *use, Refusal *refusal)
{
	if ((entry = visible_version(entry, use->model, use->snapshot, refusal)) == NULL)
		(void) launch_if_absent();
	return entry;
}

const Model *
cache_model(const TableModel *model, Refusal *refusal)
{
	const LoadedModel *entry = ready_entry(model, NULL, without_queue, refusal);

	return entry != NULL ? entry->model : NULL;
}

static LoadedModel *
with_tally(LoadedModel *entry, const Use *use, Refusal *refusal)
{
	const TableModel *model = use->model;
	Horizon *horizon = horizon_of(use->snapshot);

	if (entry != NULL && entry->generation == model->generation &&
		!published_needs_update(&entry->published, horizon))
		return entry;
	if ((entry = visible_version(entry, model, use->snapshot, refusal)) == NULL)
		return NULL;
	name_view(&entry->published.view, model);
	published_update(&entry->published, entry->model, use->snapshot, horizon);
	entry->generation = model->generation;
	return entry;
}

const Published *
cache_published(const TableModel *model, Refusal *refusal)
{
	LoadedModel *entry = ready_entry(model, NULL, with_tally, refusal);

	if (entry == NULL)
		return NULL;
	name_view(&entry->published.view, model);
	if (entry->published.objection == NULL)
		return &entry->published;
	*refusal = not_ready(model->definition->name, entry->published.objection);
	(void) launch_if_absent();
	return NULL;
}
