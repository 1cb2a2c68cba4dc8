/* The background worker: one for each database with work, gone again when there is none. */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/lmgr.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "core/numeric.h"
#include "pg/base/attempt.h"
#include "pg/base/compat.h"
#include "pg/base/effort.h"
#include "pg/base/launch.h"
#include "pg/base/locks.h"
#include "pg/base/settings.h"
#include "pg/base/timing.h"
#include "pg/catalog/catalog.h"
#include "pg/catalog/privileges.h"
#include "pg/catalog/queue.h"
#include "pg/catalog/receipt.h"
#include "pg/catalog/state.h"
#include "pg/manage/removal.h"
#include "pg/privacy/private_job.h"
#include "pg/training/activity.h"
#include "pg/training/job.h"
#include "pg/worker/schedule.h"

#define LINGER_MS (2 * LAUNCH_INTERVAL_MS)
#define WATCH_EVERY_MS 200

/* Giving way while it publishes loses a training, so a short transaction is let finish. */
#define SHORT_TRANSACTION_MS 300

/* Reading the queues takes at most a hundredth of the time, between naps of these lengths. */
#define NAP_FACTOR 100
#define SHORTEST_NAP_MS 200
#define LONGEST_NAP_MS 2000

/* Writers hold the alive lock for an instant when they look for the worker. */
#define ALIVE_TRIES 50

static const char *const worker_settings[][2] = {
	{"application_name", WORKER_NAME},
	{"track_activities", "on"},
	{"default_transaction_isolation", "read committed"},
	{"default_transaction_read_only", "off"},
	{"lock_timeout", "100ms"}, /* shorter than any deadlock_timeout, so that the worker gives way */
	{"exit_on_error", "off"},
	{"search_path", "pg_catalog, pg_temp"},
};

typedef struct Task
{
	int32 model;
	bool is_private;
	const char *reason;
	Attempt attempt;
	const ErrorData *error;
} Task;

typedef struct Round
{
	List *tasks;
	bool has_work;
	bool has_extension;
} Round;

static const Task *running_task;

extern PGDLLEXPORT void unlearn_worker_main(Datum database);

/* DROP DATABASE and copying it as a template lock it, and then wait a while for backends to go. */
static void
exit_if_database_is_wanted(void)
{
	LOCKTAG database;

	SET_LOCKTAG_OBJECT(database, InvalidOid, DatabaseRelationId, MyDatabaseId, 0);
	if (!lock_is_free(database, RowExclusiveLock))
		proc_exit(0);
}

static bool
is_blocked_by_me(const LockData *all, const LockInstanceData *waiter)
{
	LOCKMASK conflicts =
		GetLockTagsMethodTable(&waiter->locktag)->conflictTab[waiter->waitLockMode];

	for (int i = 0; i < all->nelements; i++)
		if (all->locks[i].pid == MyProcPid && (all->locks[i].holdMask & conflicts) != 0 &&
			memcmp(&all->locks[i].locktag, &waiter->locktag, sizeof(LOCKTAG)) == 0)
			return true;
	return false;
}

/* That includes the lock on its own transaction, for which commands run CONCURRENTLY wait. */
static bool
someone_waits_for_my_locks(void)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "unlearn locks", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	const LockData *all = GetLockStatusData();
	bool waits = false;

	for (int i = 0; i < all->nelements && !waits; i++)
		waits = all->locks[i].waitLockMode != NoLock && is_blocked_by_me(all, &all->locks[i]);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return waits;
}

static bool
model_has_moved_on(const Task *task)
{
	MemoryContext caller = CurrentMemoryContext;
	State state;

	activity_start_transaction();

	bool moved = !catalog_exists() || !state_read(task->model, NULL, &state) ||
				 state.stamp != task->attempt.stamp;

	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
	return moved;
}

/* Called from inside every long computation. */
static void
watch(double done)
{
	static TimestampTz watched_at;
	TimestampTz now = GetCurrentTimestamp();

	if (done >= 0)
		activity_report(running_task->model, running_task->attempt.stamp, (int) (100 * done));
	if (now >= watched_at && !TimestampDifferenceExceeds(watched_at, now, WATCH_EVERY_MS))
		return;
	watched_at = now;
	exit_if_database_is_wanted();
	if (IsTransactionState() ? someone_waits_for_my_locks() : model_has_moved_on(running_task))
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE), errmsg("the worker gives way"));
}

/* A private model's queue is short, and giving way at the wrong moment would lose its spend. */
static void
watch_catalog(void)
{
	if ((running_task == NULL || !running_task->is_private) &&
		TimestampDifferenceExceeds(GetCurrentTransactionStartTimestamp(), GetCurrentTimestamp(),
								   SHORT_TRANSACTION_MS))
		watch(-1);
}

/* Returns what the call raised, or NULL.  Either way no transaction is open afterwards. */
static ErrorData *
contain(void (*call)(void *argument), void *argument)
{
	MemoryContext context = CurrentMemoryContext;
	ErrorData *volatile error = NULL;

	PG_TRY();
	{
		call(argument);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		AbortOutOfAnyTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(context);
	return error;
}

static void
plan_round(void *argument)
{
	MemoryContext context = CurrentMemoryContext;
	Round *round = argument;
	ListCell *cell;

	activity_start_transaction();
	MemoryContextSwitchTo(context);

	List *definitions = definition_list();

	foreach(cell, definitions)
	{
		const Definition *definition = lfirst(cell);
		Due due = schedule_check(definition);

		/* Its table went while event triggers were off. */
		if (!OidIsValid(table_owner(definition->source)))
		{
			model_remove(definition);
			continue;
		}
		round->has_work |= due.has_work;
		if (due.reason == NULL)
			continue;

		Task *task = palloc(sizeof(Task));

		*task = (Task){.model = definition->id,
					   .is_private = definition->kind->privacy != NULL,
					   .reason = due.reason};
		round->tasks = lappend(round->tasks, task);
	}
	queue_sweep();
	round->has_extension = catalog_exists();
	CommitTransactionCommand();
}

static void
run_task(void *argument)
{
	MemoryContext context = CurrentMemoryContext;
	Task *task = argument;

	activity_start_transaction();
	MemoryContextSwitchTo(context);
	if (schedule_record_attempt(task->model, &task->attempt))
		receipt_prune();
	CommitTransactionCommand();
	MemoryContextSwitchTo(context);
	if (task->attempt.stamp == 0)
		return;
	running_task = task;
	activity_report(task->model, task->attempt.stamp, 0);
	if (task->is_private)
		private_job_run(task->model, watch);
	else
		job_run_in_worker(task->model, task->reason, watch);
}

static void
run_task_in_time(void *task)
{
	Effort effort = {setting_training_time, "the job",
					 "Lower the option \"epochs\", or raise unlearn.training_time.", watch};

	WITHIN_EFFORT(&effort, run_task(task));
}

static void
record_failure(void *argument)
{
	const Task *task = argument;

	activity_start_transaction();
	schedule_record_failure(task->model, &task->attempt, task->error);
	CommitTransactionCommand();
}

/* Whether the task came to an end, so that there may be more to do at once. */
static bool
perform(Task *task)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "unlearn task", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	task->error = contain(run_task_in_time, task);
	if (task->error != NULL && !is_contention(task->error->sqlerrcode))
		(void) contain(record_failure, task);
	running_task = NULL;
	activity_report_idle();
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return task->attempt.stamp != 0 && task->error == NULL;
}

static Round
next_round(void)
{
	Round round = {0};
	const ErrorData *error = contain(plan_round, &round);

	if (error != NULL && !is_contention(error->sqlerrcode))
	{
		ereport(LOG, errcode(error->sqlerrcode),
				errmsg("%s stops: %s", WORKER_NAME, error->message));
		proc_exit(0);
	}
	round.has_work |= error != NULL;
	return round;
}

static void
become_the_worker(void)
{
	LOCKTAG alive = lock_tag(LOCK_WORKER_ALIVE, 0);

	for (int tries = 0; LockAcquire(&alive, ExclusiveLock, true, true) == LOCKACQUIRE_NOT_AVAIL;
		 tries++)
	{
		if (tries == ALIVE_TRIES)
			proc_exit(0);
		pg_usleep(1000);
	}
}

/* See launch.h for the order. */
static void
exit_unless_work_is_coming(void)
{
	LOCKTAG alive = lock_tag(LOCK_WORKER_ALIVE, 0);

	LockRelease(&alive, ExclusiveLock, true);
	if (lock_is_free(lock_tag(LOCK_WORK_COMING, 0), ExclusiveLock) && !next_round().has_work)
		proc_exit(0);
	become_the_worker();
}

void
unlearn_worker_main(Datum database)
{
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	disable_transaction_timeout();
	BackgroundWorkerInitializeConnectionByOid(DatumGetObjectId(database), InvalidOid, 0);
	become_the_worker();
	for (size_t i = 0; i < lengthof(worker_settings); i++)
		SetConfigOption(worker_settings[i][0], worker_settings[i][1], PGC_SUSET, PGC_S_OVERRIDE);
	catalog_watch = watch_catalog;
	activity_report_idle();

	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "unlearn round", ALLOCSET_DEFAULT_SIZES);
	TimestampTz worked_at = GetCurrentTimestamp();

	for (;;)
	{
		MemoryContextReset(context);
		MemoryContextSwitchTo(context);
		CHECK_FOR_INTERRUPTS();
		exit_if_database_is_wanted();
		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
		}

		TimestampTz started_at = GetCurrentTimestamp();
		Round round = next_round();
		long nap_ms = (long) ((GetCurrentTimestamp() - started_at) * NAP_FACTOR / 1000);
		bool progressed = false;
		ListCell *cell;

		foreach(cell, round.tasks)
			progressed |= perform(lfirst(cell));
		if (round.has_work)
			worked_at = GetCurrentTimestamp();
		else if (!round.has_extension ||
				 TimestampDifferenceExceeds(worked_at, started_at, LINGER_MS))
			exit_unless_work_is_coming();
		if (!progressed)
		{
			pgstat_report_stat(false);
			nap(CLAMP(nap_ms, SHORTEST_NAP_MS, LONGEST_NAP_MS));
		}
	}
}
