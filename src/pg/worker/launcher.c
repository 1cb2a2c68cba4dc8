#include "postgres.h"

#include "pg/worker/launcher.h"

#include "access/heapam.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/base/compat.h"
#include "pg/base/launch.h"
#include "pg/base/timing.h"

#define LAUNCHER_NAME "unlearn launcher"
#define RESTART_SECONDS 10
#define BETWEEN_TOURS_MS (5 * 60 * 1000)
#define SLOT_RETRY_MS 1000

/* Longer than an idle worker stays, so that idle databases take one slot between them. */
#define VISIT_MS (3 * LAUNCH_INTERVAL_MS)

extern PGDLLEXPORT void unlearn_launcher_main(Datum unused);

void
launcher_init(void)
{
	if (!process_shared_preload_libraries_in_progress || IsBinaryUpgrade)
		return;

	BackgroundWorker launcher = worker_description(LAUNCHER_NAME, "unlearn_launcher_main");

	launcher.bgw_restart_time = RESTART_SECONDS;
	RegisterBackgroundWorker(&launcher);
}

static List *
list_databases(void)
{
	MemoryContext caller = CurrentMemoryContext;
	List *databases = NIL;

	StartTransactionCommand();

	/* It holds back pruning of the pages that the scan reads. */
	(void) GetTransactionSnapshot();
	MemoryContextSwitchTo(caller);

	Relation catalog = table_open(DatabaseRelationId, AccessShareLock);
	TableScanDesc scan = table_beginscan_catalog(catalog, 0, NULL);

	for (HeapTuple row; (row = heap_getnext(scan, ForwardScanDirection)) != NULL;)
	{
		Form_pg_database database = (Form_pg_database) GETSTRUCT(row);

		if (database->datallowconn && !database_is_invalid_form(database))
			databases = lappend_oid(databases, database->oid);
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
	return databases;
}

/* Ends early if the worker, which may be NULL, has stopped. */
static void
pause_for(long milliseconds, BackgroundWorkerHandle *worker)
{
	TimestampTz until = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), milliseconds);
	pid_t pid;

	while (milliseconds > 0 &&
		   (worker == NULL || GetBackgroundWorkerPid(worker, &pid) != BGWH_STOPPED))
	{
		nap(milliseconds);
		CHECK_FOR_INTERRUPTS();
		milliseconds = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), until);
	}
}

/* A worker that finds another in its database, or no extension, exits at once. */
static void
visit(Oid database)
{
	BackgroundWorkerHandle *worker;

	while (!launch_in(database, &worker))
	{
		pgstat_report_activity(STATE_IDLE, "waiting for a free worker slot");
		pause_for(SLOT_RETRY_MS, NULL);
	}
	pgstat_report_activity(STATE_RUNNING, "visiting each database");
	pause_for(VISIT_MS, worker);
}

void
unlearn_launcher_main(Datum unused)
{
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();

	/* In no database, so that it keeps none from being dropped. */
	disable_transaction_timeout();
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);

	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "unlearn tour", ALLOCSET_SMALL_SIZES);

	for (;;)
	{
		MemoryContextReset(context);
		MemoryContextSwitchTo(context);

		List *databases = list_databases();
		ListCell *cell;

		foreach(cell, databases)
			visit(lfirst_oid(cell));
		pgstat_report_activity(STATE_IDLE, "waiting for the next tour");
		pause_for(BETWEEN_TOURS_MS, NULL);
	}
}
