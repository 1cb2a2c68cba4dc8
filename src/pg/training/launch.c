#include "postgres.h"

#include "pg/training/launch.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "utils/timestamp.h"

#include "pg/base/compat.h"
#include "pg/base/locks.h"
#include "pg/catalog/catalog.h"

static bool leaves_work;

void
launch_at_commit(void)
{
	leaves_work = true;
}

void
launch_before_commit(void)
{
	if (!leaves_work)
		return;

	LOCKTAG coming = lock_tag(LOCK_WORK_COMING, 0);

	leaves_work = false;

	/* The worker takes this lock only for an instant, which must not trip anyone's lock_timeout. */
	while (LockAcquire(&coming, ShareLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
		pg_usleep(100);
	(void) launch_if_absent();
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
	BackgroundWorker worker = {.bgw_name = WORKER_NAME,
							   .bgw_type = WORKER_NAME,
							   .bgw_flags =
								   BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
							   .bgw_start_time = BgWorkerStart_RecoveryFinished,
							   .bgw_restart_time = BGW_NEVER_RESTART,
							   .bgw_library_name = "$libdir/" EXTENSION_NAME,
							   .bgw_function_name = "unlearn_worker_main",
							   .bgw_main_arg = ObjectIdGetDatum(MyDatabaseId)};

	if (now < launched_at || TimestampDifferenceExceeds(launched_at, now, LAUNCH_INTERVAL_MS))
	{
		launched_at = now;
		launched = RegisterDynamicBackgroundWorker(&worker, NULL);
	}
	return launched;
}
