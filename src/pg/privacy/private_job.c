#include "postgres.h"

#include "pg/privacy/private_job.h"

#include "access/table.h"
#include "access/xact.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/base/locks.h"
#include "pg/base/settings.h"
#include "pg/base/timing.h"
#include "pg/catalog/catalog.h"
#include "pg/catalog/members.h"
#include "pg/catalog/model_options.h"
#include "pg/catalog/queue.h"
#include "pg/catalog/receipt.h"
#include "pg/catalog/state.h"
#include "pg/privacy/collection.h"
#include "pg/privacy/ledger.h"
#include "pg/privacy/rules.h"
#include "pg/sources/table_source.h"
#include "pg/training/activity.h"
#include "update/stored.h"

#define REASON_COLLECTED "a new collection"

/* The right to one collection.  It outlasts a scan that gives way, since scans draw no noise. */
typedef struct Permit
{
	int32 model;
	double epsilon;
	List *members; /* that were charged */
	MemoryContext context;
	const void *plan; /* once the survey has drawn its noise */
} Permit;

/* In TopMemoryContext */
static List *permits;

/* What one step starts from, all read under one snapshot. */
typedef struct Step
{
	MemoryContext context;
	Host *host;
	TimestampTz started_at;
	const Definition *definition;
	Options options;
	const Shape *shape;
	List *members;
	State state;
	QueueSummary queued;
	Horizon *horizon;
	Snapshot snapshot;
} Step;

static Permit *
find_permit(int32 model)
{
	ListCell *cell;

	foreach(cell, permits)
		if (((Permit *) lfirst(cell))->model == model)
			return lfirst(cell);
	return NULL;
}

static void
grant_permit(int32 model, double epsilon, const List *members)
{
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "unlearn permit", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Permit *permit = palloc(sizeof(Permit));

	*permit = (Permit){model, epsilon, list_copy(members), context};
	MemoryContextSwitchTo(TopMemoryContext);
	permits = lappend(permits, permit);
	MemoryContextSwitchTo(caller);
}

static void
revoke_permit(int32 model)
{
	Permit *permit = find_permit(model);

	if (permit == NULL)
		return;
	permits = list_delete_ptr(permits, permit);
	MemoryContextDelete(permit->context);
}

static void
begin(const Step *step)
{
	activity_start_transaction();
	MemoryContextSwitchTo(step->context);
}

static void
commit(Step *step)
{
	if (step->snapshot != NULL)
	{
		PopActiveSnapshot();
		UnregisterSnapshot(step->snapshot);
		step->snapshot = NULL;
	}
	CommitTransactionCommand();
	MemoryContextSwitchTo(step->context);
}

/* Starts a transaction either way.  False if the model or its table is gone. */
static bool
start_step(Step *step, int32 model)
{
	begin(step);

	const Definition *unlocked = definition_by_id(model);
	Relation table = unlocked != NULL ? try_table_open(unlocked->source, AccessShareLock) : NULL;

	if (table == NULL)
		return false;
	step->members = table_members(unlocked->source, AccessShareLock);
	step->snapshot = catalog_latest_snapshot();
	PushActiveSnapshot(step->snapshot);
	if ((step->definition = definition_by_id(model)) != NULL)
	{
		step->options = options_parse(step->definition);
		step->shape = shape_resolve(table, step->definition);
		step->horizon = horizon_of(step->snapshot);
		step->queued = queue_summarize(model, step->snapshot);
	}
	table_close(table, NoLock);
	return step->definition != NULL && state_read(model, step->snapshot, &step->state);
}

static void
pay(Step *step)
{
	const Definition *definition = step->definition;
	const char *objection = members_objection(step->members);

	if (objection != NULL)
		ereport(
			ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("cannot collect from \"%s\": %s", get_rel_name(definition->source), objection));
	revoke_permit(definition->id);
	model_lock(definition->id);

	/* The options that count are those that stand under the lock. */
	if ((definition = definition_by_id(definition->id)) == NULL)
	{
		commit(step);
		return;
	}

	privacy_require_room(definition);

	double epsilon = ledger_pay(definition, step->members);

	queue_remove(definition->id, step->horizon, COLLECTION_ITEMS);
	queue_insert_note(definition->id, ITEM_PAID, NULL);

	/* Earlier failures must not delay this collection, or be taken for its own. */
	state_read(definition->id, NULL, &step->state);
	step->state.attempts = 1;
	step->state.error = step->state.error_hint = NULL;
	state_write(&step->state);
	commit(step);
	grant_permit(definition->id, epsilon, step->members);
}

static void
fill_strongly(void *bytes, size_t size)
{
	if (!pg_strong_random(bytes, size))
		ereport(ERROR, errcode(ERRCODE_INTERNAL_ERROR), errmsg("could not generate random noise"));
}

static void
collect(Step *step, Permit *permit)
{
	const Privacy *privacy = step->definition->kind->privacy;
	int32 model = permit->model;
	Entropy entropy = {.fill = fill_strongly};

	/* These partitions were attached since the payment. */
	List *uncharged = list_difference_oid(step->members, permit->members);

	privacy_require_fit(step->definition);

	RowSource *source = table_source_create(
		&(SourceRequest){.host = step->host,
						 .definition = step->definition,
						 .shape = step->shape,
						 .options = &step->options,
						 .members = list_difference_oid(step->members, uncharged),
						 .snapshot = step->snapshot});

	if (permit->plan == NULL)
	{
		/* An earlier survey may have given way, and left its counts behind. */
		MemoryContextDeleteChildren(permit->context);
		permit->plan = privacy->survey(arena_in(permit->context, NULL), &step->options, source,
									   permit->epsilon, &entropy);
	}

	const void *counts = privacy->count(step->host, permit->plan, source);

	commit(step);
	revoke_permit(model);

	/* Giving way from here on would lose the spend, so there is no hook and no lock timeout. */
	Writer content = writer_start(arena_in(step->context, NULL));

	privacy->release(counts, &entropy, &content);
	begin(step);
	settings_override("lock_timeout", "0", GUC_ACTION_LOCAL);
	model_lock(model);
	if (definition_by_id(model) != NULL)
	{
		collection_store(model, horizon_to_pg_snapshot(step->horizon), &content);
		queue_remove(model, step->horizon, COLLECTION_ITEMS);
		queue_remove(model, NULL, ALL_BUT_WAITS);
		queue_insert_note(model, ITEM_RETRAIN, REASON_COLLECTED);
		ForceSyncCommit();
	}
	commit(step);
}

static Writer
fit_collection(const Step *step, Collection *collection)
{
	Model model = {.host = step->host,
				   .kind = step->definition->kind,
				   .encoding = encoding_create(step->host, shape_specs(step->shape, &step->options),
											   step->shape->ncolumns)};

	if (!model.kind->privacy->fit(&model, &step->options, &collection->content))
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED), errmsg("its collection is damaged"),
				errhint(HINT_COLLECT));
	return model_save(step->host, &model);
}

static void
fit(Step *step)
{
	State *state = &step->state;
	const char *reason = step->queued.retrain_reason;
	bool is_fresh = reason != NULL && strcmp(reason, REASON_COLLECTED) == 0;
	Collection collection;

	if (!collection_read(state->model, &collection))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("it has no collection"), errhint(HINT_COLLECT));
	commit(step);

	Writer bytes = fit_collection(step, &collection);

	begin(step);
	if (state_lock_if_current(&step->state))
	{
		state->version++;
		state->layout = step->shape->inputs.layout;
		state->seconds = seconds_since(step->started_at);
		queue_remove(state->model, step->horizon, ALL_BUT_WAITS);
		queue_remove(state->model, step->horizon, ONLY_WAITS);
		state_publish(step->definition, state, CONTENT_STORED, &bytes);
		receipt_write(step->definition, &(Receipt){.version = state->version,
												   .method = !is_fresh             ? "refit"
															 : state->version == 1 ? "train"
																				   : "retrain",
												   .reason = reason != NULL ? reason : "restored",
												   .started_at = step->started_at,
												   .collected_under = collection.snapshot});
	}
	commit(step);
}

static void
answer_waiters(Step *step)
{
	if (state_lock_if_current(&step->state))
	{
		queue_remove(step->state.model, step->horizon, ONLY_WAITS);
		step->state.attempts = 0;
		state_write(&step->state);
	}
	commit(step);
}

/* Ends the step's transaction, and says whether another step follows. */
static bool
take_step(Step *step)
{
	const QueueSummary *queued = &step->queued;
	Permit *permit = find_permit(step->definition->id);

	if (queued->is_paid && permit != NULL)
		collect(step, permit);
	else if (queued->wants_collection)
		pay(step);
	else if (queued->is_paid)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("its collection was interrupted, and the epsilon stays spent"),
				errhint(HINT_COLLECT));
	else if (queued->retrain_reason != NULL || step->state.content != CONTENT_STORED)
		fit(step);
	else
		answer_waiters(step);
	return queued->is_paid || queued->wants_collection;
}

void
private_job_run(int32 model, ProgressHook hook)
{
	MemoryContext caller = CurrentMemoryContext;
	TimestampTz started_at = GetCurrentTimestamp();

	for (bool goes_on = true; goes_on;)
	{
		MemoryContext context =
			AllocSetContextCreate(caller, "unlearn private job", ALLOCSET_DEFAULT_SIZES);
		Step step = {context, arena_in(context, hook), started_at};

		goes_on = start_step(&step, model);
		if (goes_on)
			goes_on = take_step(&step);
		else
			commit(&step);
		MemoryContextSwitchTo(caller);
		MemoryContextDelete(context);
	}
}
