#include "postgres.h"

#include "pg/base/launch.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "utils/timestamp.h"

#include "pg/base/compat.h"
#include "pg/base/locks.h"
#include "pg/base/names.h"

#define LOG_EVERY_MS 60000

static bool leaves_work;
static bool warns;

void
launch_at_commit(void)
{
	leaves_work = true;
}

void
launch_at_commit_or_warn(void)
{
	leaves_work = warns = true;
}

void
report_no_slot(int level)
{
	ereport(
		level, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED), errmsg(NO_SLOT),
		errdetail("The work on models stays queued."),
		errhint(
			"Raise max_worker_processes, or do the work in this session with unlearn.refresh."));
}

void
launch_before_commit(void)
{
	static TimestampTz reported_at;
	int level = warns ? WARNING : LOG_SERVER_ONLY;

	if (!leaves_work)
		return;

	LOCKTAG coming = lock_tag(LOCK_WORK_COMING, 0);

	leaves_work = warns = false;

	/* The worker takes this lock only for an instant, which must not trip anyone's lock_timeout. */
	while (LockAcquire(&coming, ShareLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
		pg_usleep(100);
	if (launch_if_absent() || IsBinaryUpgrade)
		return;
	if (level == WARNING ||
		TimestampDifferenceExceeds(reported_at, GetCurrentTimestamp(), LOG_EVERY_MS))
	{
		reported_at = GetCurrentTimestamp();
		report_no_slot(level);
	}
}

BackgroundWorker
worker_description(const char *name, const char *function)
{
	BackgroundWorker worker = {.bgw_flags =
								   BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
							   .bgw_start_time = BgWorkerStart_RecoveryFinished,
							   .bgw_restart_time = BGW_NEVER_RESTART,
							   .bgw_library_name = "$libdir/" EXTENSION_NAME};

	strlcpy(worker.bgw_name, name, sizeof(worker.bgw_name));
	strlcpy(worker.bgw_type, name, sizeof(worker.bgw_type));
	strlcpy(worker.bgw_function_name, function, sizeof(worker.bgw_function_name));
	return worker;
}

bool
launch_in(Oid database, BackgroundWorkerHandle **handle)
{
	BackgroundWorker worker = worker_description(WORKER_NAME, "unlearn_worker_main");

	worker.bgw_main_arg = ObjectIdGetDatum(database);
	worker.bgw_notify_pid = handle != NULL ? MyProcPid : 0;
	return RegisterDynamicBackgroundWorker(&worker, handle);
}

bool
launch_if_absent(void)
{
	static TimestampTz launched_at;
	static bool launched;
	LOCKTAG alive = lock_tag(LOCK_WORKER_ALIVE, 0);

	if (RecoveryInProgress() || IsBinaryUpgrade)
		return false;
	if (holds_lock(&alive, ExclusiveLock) || !lock_is_free(alive, ShareLock))
		return true;

	TimestampTz now = GetCurrentTimestamp();

	if (now < launched_at || TimestampDifferenceExceeds(launched_at, now, LAUNCH_INTERVAL_MS))
	{
		launched_at = now;
		launched = launch_in(MyDatabaseId, NULL);
	}
	return launched;
}
