#include "postgres.h"

#include "pg/training/activity.h"

#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/proc.h"
#include "storage/procarray.h"

#include "pg/base/compat.h"
#include "pg/base/launch.h"

#define ACTIVITY_FORMAT "model %d, state %lld: %d%% done"

void
activity_report(int32 model, int64 stamp, int percent)
{
	char text[128];

	snprintf(text, sizeof(text), ACTIVITY_FORMAT, model, (long long) stamp, percent);
	pgstat_report_activity(STATE_RUNNING, text);
}

void
activity_report_idle(void)
{
	pgstat_report_activity(STATE_IDLE, "waiting for work");
}

void
activity_start_transaction(void)
{
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
}

Activity
activity_read(void)
{
	Activity activity = {0};

	pgstat_clear_backend_activity_snapshot();
	for (int i = 1; i <= pgstat_fetch_stat_numbackends() && activity.model == 0; i++)
	{
		const PgBackendStatus *backend = &backend_status_at(i)->backendStatus;
		long long stamp = 0;

		if (backend->st_backendType != B_BG_WORKER || backend->st_databaseid != MyDatabaseId ||
			backend->st_userid != BOOTSTRAP_SUPERUSERID ||
			strcmp(backend->st_appname, WORKER_NAME) != 0)
			continue;
		activity.pid = backend->st_procpid;
		if (sscanf(backend->st_activity_raw, ACTIVITY_FORMAT, &activity.model, &stamp,
				   &activity.percent) != 3) /* NOLINT(cert-err34-c) */
			activity.model = 0;
		activity.stamp = stamp;
	}
	return activity;
}

void
activity_wake(const Activity *activity)
{
	PGPROC *worker = activity->model == 0 ? BackendPidGetProc(activity->pid) : NULL;

	if (worker != NULL)
		SetLatch(&worker->procLatch);
}
