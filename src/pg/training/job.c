#include "postgres.h"

#include "pg/training/job.h"

#include <math.h>

#include "access/table.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/base/effort.h"
#include "pg/base/settings.h"
#include "pg/base/timing.h"
#include "pg/capture/buffer.h"
#include "pg/capture/triggers.h"
#include "pg/catalog/catalog.h"
#include "pg/catalog/members.h"
#include "pg/catalog/model_options.h"
#include "pg/catalog/privileges.h"
#include "pg/catalog/receipt.h"
#include "pg/catalog/state.h"
#include "pg/catalog/stored_model.h"
#include "pg/neighbours/complete.h"
#include "pg/neighbours/sources.h"
#include "pg/sources/subjoin_source.h"
#include "pg/sources/table_source.h"
#include "pg/training/activity.h"
#include "update/stored.h"
#include "update/update.h"

#define NOTICE_EVERY_MS 2000

/* A finished training is worth waiting for longer than a table is. */
#define PUBLISH_LOCK_TIMEOUT "3s"

typedef struct Job
{
	int32 model;
	bool in_worker;
	const char *method; /* asked for, or NULL */
	const char *reason;
	const char *retrain_reason; /* found by an earlier try */
	ProgressHook hook;
	TimestampTz started_at;

	/* One try's, in its context */
	MemoryContext context;
	Host *host;
	Definition *definition;
	Options options;
	Shape *shape;
	State state;
	QueueSummary queued;
	int64 seal;
	Horizon *horizon;
	Snapshot snapshot; /* NULL once reading has ended */
	Oid caller;
	int caller_security;
} Job;

static void
start_transaction(const Job *job)
{
	if (job->in_worker)
		activity_start_transaction();
	MemoryContextSwitchTo(job->context);
}

static void
commit_transaction(const Job *job)
{
	if (job->in_worker)
		CommitTransactionCommand();
	else
		CommandCounterIncrement();
	MemoryContextSwitchTo(job->context);
}

static void
end_reading(void *context)
{
	Job *job = context;

	if (job->snapshot == NULL)
		return;
	SetUserIdAndSecContext(job->caller, job->caller_security);
	PopActiveSnapshot();
	UnregisterSnapshot(job->snapshot);
	job->snapshot = NULL;
	commit_transaction(job);
}

/* NULL if the model or its table is gone. */
static RowSource *
start_reading(Job *job)
{
	start_transaction(job);

	const Definition *unlocked = definition_by_id(job->model);
	Relation table = unlocked != NULL ? try_table_open(unlocked->source, AccessShareLock) : NULL;

	if (table == NULL)
	{
		commit_transaction(job);
		return NULL;
	}
	job->seal = triggers_seal(model_members(unlocked, AccessShareLock));
	job->snapshot = catalog_latest_snapshot();
	PushActiveSnapshot(job->snapshot);
	GetUserIdAndSecContext(&job->caller, &job->caller_security);
	SetUserIdAndSecContext(table_owner(unlocked->source),
						   job->caller_security | SECURITY_RESTRICTED_OPERATION);

	/* All is read after the snapshot: a change in between leaves an item that it does not see. */
	if ((job->definition = definition_by_id(job->model)) == NULL)
	{
		table_close(table, NoLock);
		end_reading(job);
		return NULL;
	}

	List *members = table_members(job->definition->source, AccessShareLock);
	const char *gap = triggers_gap(model_members(job->definition, AccessShareLock));

	if (gap != NULL)
		triggers_report_gap(job->definition->source, gap);
	job->horizon = horizon_of(job->snapshot);
	job->options = options_parse(job->definition);
	job->shape = shape_resolve(table, job->definition);
	job->queued = queue_summarize(job->model, job->snapshot);
	state_read(job->model, job->snapshot, &job->state);
	table_close(table, NoLock);

	SourceRequest request = {job->host,     job->definition, job->shape, &job->options,   members,
							 job->snapshot, end_reading,     job,        .may_skim = true};
	RowSource *source = table_source_create(&request);

	if (job->shape->join == NULL && job->shape->filter == NULL)
		source->least_changes = job->queued.deleted_rows + job->queued.inserted_rows;
	if (definition_has_neighbours(job->definition))
		neighbours_attach(source, &request);
	return source;
}

/* Why the model must be trained anew whatever the method, or NULL. */
static const char *
reason_to_retrain(const Job *job)
{
	const QueueSummary *queued = &job->queued;

	if (job->retrain_reason != NULL)
		return job->retrain_reason;
	if (queued->retrain_reason != NULL)
		return queued->retrain_reason;
	if (job->state.content != CONTENT_STORED)
		return job->state.version == 0 ? "created" : "restored";
	if (queued->rebuild_reason != NULL)
		return queued->rebuild_reason;
	if (triggers_were_touched(job->definition, job->state.seal))
		return REASON_TRIGGERS;
	if (job->state.layout != job->shape->inputs.layout ||
		!queue_has_layout(queued, job->state.layout))
		return REASON_COLUMNS;
	if (queued->stored_rows > settings_queue_limit(job->shape->ncolumns))
		return REASON_QUEUE_LIMIT;
	if (queued->base_rows > 0 && job->shape->join == NULL)
		return "a table that it reads changed";
	if (job->state.error != NULL && job->method == NULL)
		return "the last update failed";
	return NULL;
}

/* Takes the model's lock, and says whether the model is still what the job started from. */
static bool
start_publishing(Job *job)
{
	start_transaction(job);
	if (job->in_worker)
		settings_override("lock_timeout", PUBLISH_LOCK_TIMEOUT, GUC_ACTION_LOCAL);
	if (!state_lock_if_current(&job->state))
		return false;
	if (job->in_worker)
		queue_remove(job->model, job->horizon, ONLY_WAITS);
	return true;
}

static void
publish(Job *job, const Model *model, const char *method, const char *reason)
{
	State *state = &job->state;
	Writer bytes = model_save(job->host, model);

	if (start_publishing(job))
	{
		state->version++;
		state->row_count = model_table(model)->rows;
		state->layout = job->shape->inputs.layout;
		state->seal = job->seal;
		state->binned = NIL;
		for (int i = 0; i < model->encoding->ncolumns; i++)
			if (model->encoding->columns[i].binned)
				state->binned = lappend_int(state->binned, i);
		queue_remove(job->model, job->horizon, ALL_BUT_WAITS);
		state->seconds = seconds_since(job->started_at);
		state_publish(job->definition, state, CONTENT_STORED, &bytes);
		receipt_write(job->definition,
					  &(Receipt){state->version, method, reason, job->queued.deleted_rows,
								 job->queued.inserted_rows, job->horizon, job->started_at});
	}
	commit_transaction(job);
}

/* With nothing to take in there is no new version, but waiters must hear so. */
static void
publish_nothing(Job *job)
{
	end_reading(job);
	if (!job->in_worker)
		return;
	if (start_publishing(job))
	{
		job->state.attempts = 0;
		state_write(&job->state);
	}
	commit_transaction(job);
}

/* False if it must be tried again, to train anew. */
static bool
try_job(Job *job)
{
	RowSource *source = start_reading(job);

	if (source == NULL)
		return true;

	const char *named = job->in_worker ? job->queued.method : job->method;
	const Method *method = options_method(job->definition, &job->options, named, false);
	bool asked = named != NULL;
	const char *reason = reason_to_retrain(job);
	Model *model;

	if (reason == NULL && job->queued.stored_rows == 0 &&
		!(asked && method->style == METHOD_RETRAINS))
	{
		publish_nothing(job);
		return true;
	}
	if (job->shape->join != NULL && model_kind_plans_joins(job->definition->kind))
		subjoin_source_read(job->host, source, job->shape, &job->options, job->snapshot);
	if (reason == NULL && method->style != METHOD_RETRAINS &&
		method->wrap != options_method(job->definition, &job->options, NULL, true)->wrap)
		reason = psprintf("the model was not trained for method %s", method->name);
	if (reason != NULL || method->style == METHOD_RETRAINS)
	{
		model = update_train(job->host, job->definition->kind, &job->options, source);
		if (job->state.version == 0 && definition_has_neighbours(job->definition))
			neighbours_require_total(&job->options, model);
		publish(job, model, job->state.version == 0 ? "train" : "retrain",
				reason != NULL ? reason : job->reason);
		return true;
	}
	if ((model = stored_model_load(job->host, job->definition, job->shape, &job->state,
								   job->snapshot, USE_TO_CHANGE)) == NULL)
		job->retrain_reason = "the stored model was damaged";
	else
	{
		Outcome outcome = update_apply(model, method, &job->options, source);

		/* Whoever names a method gets that method, even if the check would have retrained. */
		if (outcome == OUTCOME_UPDATED || (asked && outcome_has_model(outcome)))
		{
			publish(job, model, method->name, job->reason);
			return true;
		}
		job->retrain_reason = outcome_reason(outcome);
	}
	end_reading(job);
	return false;
}

static void
run_job(Job *job)
{
	MemoryContext caller = CurrentMemoryContext;
	bool done = false;

	job->started_at = GetCurrentTimestamp();
	while (!done)
	{
		job->context = AllocSetContextCreate(caller, "unlearn job", ALLOCSET_DEFAULT_SIZES);
		job->host = arena_in(job->context, job->hook);
		done = try_job(job);
		MemoryContextSwitchTo(caller);
		MemoryContextDelete(job->context);
	}
}

static TimestampTz noticed_at;

static void
notice_progress(double done)
{
	if (done < 0 || !TimestampDifferenceExceeds(noticed_at, GetCurrentTimestamp(), NOTICE_EVERY_MS))
		return;
	noticed_at = GetCurrentTimestamp();
	ereport(NOTICE, errmsg("training is %d%% done", (int) (100 * done)));
}

int64
job_run_here(const Definition *definition, const char *method)
{
	Job job = {
		.model = definition->id, .method = method, .reason = "refresh", .hook = notice_progress};
	Effort unlimited = {INFINITY}; /* or each row's expressions would start and stop the timer */

	noticed_at = GetCurrentTimestamp();
	buffer_flush();
	CommandCounterIncrement();
	WITHIN_EFFORT(&unlimited, run_job(&job));
	return job.state.version;
}

void
job_run_in_worker(int32 model, const char *reason, ProgressHook hook)
{
	run_job(&(Job){.model = model, .in_worker = true, .reason = reason, .hook = hook});
}
