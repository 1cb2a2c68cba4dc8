#include "postgres.h"

#include "pg/capture/refresh.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "pg/capture/capture.h"

/* The latest REFRESH to start.  One that runs inside another takes its place. */
static const RefreshMatViewStmt *started;
static CommandId first_command;

void
refresh_starts(const RefreshMatViewStmt *statement)
{
	CommandCounterIncrement();
	started = statement;
	first_command = GetCurrentCommandId(false);
}

/* The rows that one snapshot sees, and that the other, unless it is NULL, does not. */
static void
capture_difference(Relation view, Snapshot seeing, Snapshot blind, bool are_inserted)
{
	TupleTableSlot *row = table_slot_create(view, NULL);
	TableScanDesc scan = table_beginscan(view, seeing, 0, NULL);

	while (table_scan_getnextslot(scan, ForwardScanDirection, row))
	{
		CHECK_FOR_INTERRUPTS();
		if (blind == NULL || !table_tuple_satisfies_snapshot(view, row, blind))
			capture_change(view, are_inserted ? NULL : row, are_inserted ? row : NULL);
	}
	table_endscan(scan);
	ExecDropSingleTupleTableSlot(row);
}

/* CONCURRENTLY deletes and inserts the rows that differ; without it, all are replaced. */
void
refresh_ends(const RefreshMatViewStmt *statement)
{
	Oid oid = RangeVarGetRelid(statement->relation, NoLock, true);

	if (!OidIsValid(oid) || definition_list_reading(oid) == NIL)
		return;

	Relation view = table_open(oid, AccessShareLock);
	Snapshot after = RegisterSnapshot(GetLatestSnapshot());
	SnapshotData before = *after;
	bool is_partial = statement->concurrent && statement == started;

	before.curcid = first_command;
	if (is_partial)
		capture_difference(view, &before, after, false);
	else
		capture_emptying(view);
	capture_difference(view, after, is_partial ? &before : NULL, true);
	UnregisterSnapshot(after);
	table_close(view, NoLock);
}
