/*
 * Reading and writing the extension's tables, without SQL.
 *
 * Reads take no predicate locks, so they cause no serialization failures, and they see all of the
 * current transaction's own changes whatever the snapshot's command.
 */
#ifndef UNLEARN_PG_CATALOG_H
#define UNLEARN_PG_CATALOG_H

#include "access/genam.h"
#include "executor/tuptable.h"
#include "utils/snapshot.h"

typedef enum CatalogTable
{
	TABLE_DEFINITION,
	TABLE_STATE,
	TABLE_PART,
	TABLE_QUEUE,
	TABLE_RECEIPT,
	TABLE_SPEND,
	TABLE_COLLECTION,
	CATALOG_TABLES
} CatalogTable;

typedef struct CatalogScan
{
	Datum *values; /* of the current row, until the next */
	bool *nulls;
	ItemPointerData row;

	/* If set before the first row, the scan runs backward and ends after so many row versions. */
	int64 last_versions;
	int64 versions; /* passed so far, visible or not */

	Relation heap;
	Relation index;
	IndexScanDesc scan;
	TupleTableSlot *slot;
	Snapshot registered;
	SnapshotData view;
	SnapshotData unvacuumed;
} CatalogScan;

/* Counts this backend's writes to the tables, so that caches can tell that there were none. */
extern uint64 catalog_writes;

/* If set, long scans call this now and then.  It may raise an error. */
extern void (*catalog_watch)(void);

extern void catalog_init(void);

/* Opens a table whose changes a model follows, as patiently as a scan.  Close it with this mode. */
extern Relation catalog_open_base(Oid table, LOCKMODE mode);

/* False where the extension is not installed, though its library may be loaded. */
extern bool catalog_exists(void);

/* Whether it is one of the tables above. */
extern bool catalog_includes(Oid relation);

/* The function of the triggers on modelled tables. */
extern Oid catalog_capture_function(void);

/* A number that no rollback gives out again. */
extern int64 catalog_next_id(void);
extern int32 catalog_next_model(void);

/* A snapshot of this moment, whatever the isolation level.  The caller unregisters it. */
extern Snapshot catalog_latest_snapshot(void);

/* Scans in primary key order.  A NULL snapshot is the latest. */
extern CatalogScan *catalog_scan(CatalogTable table, Snapshot snapshot, int nkeys, ScanKey keys);
extern CatalogScan *catalog_scan_model(CatalogTable table, Snapshot snapshot, int32 model);
extern bool catalog_next(CatalogScan *scan);
extern void catalog_end(CatalogScan *scan);

extern void catalog_key_model(ScanKey key, int32 model);

/* A scan sees rows that are written while it runs, so collect their places first. */
extern void catalog_insert(CatalogTable table, Datum *values, bool *nulls);
extern void catalog_update(CatalogTable table, ItemPointer row, Datum *values, bool *nulls);

/* Deletes the scan's current row. */
extern void catalog_delete(CatalogScan *scan);
extern void catalog_delete_model(CatalogTable table, int32 model);

/* Updates the model's one row, or inserts it. */
extern void catalog_put(CatalogTable table, int32 model, Datum *values, bool *nulls);

/* Sets a nullable text column. */
extern void catalog_set_text(Datum *values, bool *nulls, int column, const char *text);
extern char *catalog_get_text(const CatalogScan *scan, int column);

#endif
