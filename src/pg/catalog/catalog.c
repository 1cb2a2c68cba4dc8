#include "postgres.h"

#include "pg/catalog/catalog.h"

#include "access/heapam.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/index.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "commands/extension.h"
#include "commands/sequence.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "pg/base/compat.h"
#include "pg/base/locks.h"
#include "pg/base/names.h"

#define VERSIONS_PER_WATCH 256

static const char *const table_names[CATALOG_TABLES] = {"definition", "state", "part",      "queue",
														"receipt",    "spend", "collection"};

uint64 catalog_writes;
void (*catalog_watch)(void);

static struct
{
	bool known;
	Oid sequence;
	Oid model_sequence;
	Oid capture_function;
	Oid tables[CATALOG_TABLES];
	Oid indexes[CATALOG_TABLES];
} found;

static void
forget_schema(Datum argument, int cache, uint32 hash)
{
	found.known = false;
}

static void
forget_relation(Datum argument, Oid relation)
{
	for (int i = 0; i < CATALOG_TABLES; i++)
		found.known &=
			OidIsValid(relation) && relation != found.tables[i] && relation != found.indexes[i];
}

void
catalog_init(void)
{
	CacheRegisterSyscacheCallback(NAMESPACEOID, forget_schema, 0);
	CacheRegisterRelcacheCallback(forget_relation, 0);
}

bool
catalog_exists(void)
{
	if (found.known)
		return true;

	/* Where the extension is absent, anyone might have made a schema of its name. */
	Oid schema = get_namespace_oid(EXTENSION_NAME, true);
	Oid extension = OidIsValid(schema) ? get_extension_oid(EXTENSION_NAME, true) : InvalidOid;

	if (!OidIsValid(extension) || getExtensionOfObject(NamespaceRelationId, schema) != extension)
		return false;
	for (int i = 0; i < CATALOG_TABLES; i++)
	{
		char key[NAMEDATALEN];

		snprintf(key, sizeof(key), "%s_pkey", table_names[i]);
		found.tables[i] = get_relname_relid(table_names[i], schema);
		found.indexes[i] = get_relname_relid(key, schema);
		if (!OidIsValid(found.tables[i]) || !OidIsValid(found.indexes[i]))
			return false;
	}
	found.model_sequence = get_relname_relid("next_model", schema);
	found.sequence = get_relname_relid("next_id", schema);
	found.capture_function =
		GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum("capture"),
						PointerGetDatum(buildoidvector(NULL, 0)), ObjectIdGetDatum(schema));
	found.known = true;
	return true;
}

static void
require_catalog(void)
{
	if (!catalog_exists())
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("extension \"%s\" is not installed in this database", EXTENSION_NAME));
}

/* Takes the lock that opening the relation needs, or with patience leaves that to the opening. */
static LOCKMODE
lock_still_needed(Oid relation, LOCKMODE mode)
{
	if (!locks_are_impatient)
		return mode;
	if (!ConditionalLockRelationOid(relation, mode))
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("a table that extension \"%s\" reads is locked", EXTENSION_NAME));
	return NoLock;
}

Relation
catalog_open_base(Oid table, LOCKMODE mode)
{
	return table_open(table, lock_still_needed(table, mode));
}

static Relation
open_table(CatalogTable table, LOCKMODE mode)
{
	Relation heap = NULL;

	/* Waiting for the lock may reveal that the extension was dropped, or an index rebuilt. */
	while (heap == NULL || !found.known)
	{
		if (heap != NULL)
			table_close(heap, mode);
		require_catalog();
		heap = try_table_open(found.tables[table], lock_still_needed(found.tables[table], mode));
		found.known &= heap != NULL;
	}
	return heap;
}

bool
catalog_includes(Oid relation)
{
	for (int i = 0; i < CATALOG_TABLES && catalog_exists(); i++)
		if (found.tables[i] == relation)
			return true;
	return false;
}

Oid
catalog_capture_function(void)
{
	return catalog_exists() ? found.capture_function : InvalidOid;
}

int64
catalog_next_id(void)
{
	require_catalog();
	return nextval_internal(found.sequence, false);
}

int32
catalog_next_model(void)
{
	require_catalog();
	return (int32) nextval_internal(found.model_sequence, false);
}

/* Unlike GetLatestSnapshot, this works during a parallel query.  It is fresh for any user table. */
Snapshot
catalog_latest_snapshot(void)
{
	require_catalog();
	return RegisterSnapshot(GetCatalogSnapshot(found.tables[TABLE_STATE]));
}

/*
 * The index scan runs under a snapshot that is not MVCC, for which PostgreSQL tracks no conflicts,
 * and catalog_next then applies the real one.
 */
CatalogScan *
catalog_scan(CatalogTable table, Snapshot snapshot, int nkeys, ScanKey keys)
{
	CatalogScan *scan = palloc0(sizeof(CatalogScan));

	scan->heap = open_table(table, AccessShareLock);
	scan->index =
		index_open(found.indexes[table], lock_still_needed(found.indexes[table], AccessShareLock));
	if (snapshot == NULL)
		snapshot = scan->registered = catalog_latest_snapshot();
	scan->view = *snapshot;
	scan->view.curcid = InvalidCommandId;
	InitNonVacuumableSnapshot(scan->unvacuumed, GlobalVisTestFor(scan->heap));
	scan->slot = table_slot_create(scan->heap, NULL);
	scan->values = scan->slot->tts_values;
	scan->nulls = scan->slot->tts_isnull;
	scan->scan = begin_index_scan(scan->heap, scan->index, &scan->unvacuumed, nkeys);
	index_rescan(scan->scan, keys, nkeys, NULL, 0);
	return scan;
}

void
catalog_key_model(ScanKey key, int32 model)
{
	ScanKeyInit(key, 1, BTEqualStrategyNumber, F_INT4EQ, Int32GetDatum(model));
}

CatalogScan *
catalog_scan_model(CatalogTable table, Snapshot snapshot, int32 model)
{
	ScanKeyData key;

	catalog_key_model(&key, model);
	return catalog_scan(table, snapshot, 1, &key);
}

bool
catalog_next(CatalogScan *scan)
{
	bool bounded = scan->last_versions > 0;

	while ((!bounded || scan->versions < scan->last_versions) &&
		   index_getnext_slot(scan->scan, bounded ? BackwardScanDirection : ForwardScanDirection,
							  scan->slot))
	{
		BufferHeapTupleTableSlot *slot = (BufferHeapTupleTableSlot *) scan->slot;

		if (++scan->versions % VERSIONS_PER_WATCH == 0 && catalog_watch != NULL)
			catalog_watch();
		CHECK_FOR_INTERRUPTS();
		LockBuffer(slot->buffer, BUFFER_LOCK_SHARE);

		bool visible = HeapTupleSatisfiesVisibility(slot->base.tuple, &scan->view, slot->buffer);

		LockBuffer(slot->buffer, BUFFER_LOCK_UNLOCK);
		if (!visible)
			continue;
		slot_getallattrs(scan->slot);
		scan->row = scan->slot->tts_tid;
		return true;
	}
	return false;
}

void
catalog_end(CatalogScan *scan)
{
	index_endscan(scan->scan);
	ExecDropSingleTupleTableSlot(scan->slot);
	index_close(scan->index, AccessShareLock);
	table_close(scan->heap, AccessShareLock);
	UnregisterSnapshot(scan->registered);
	pfree(scan);
}

/*
 * Keeps a row from output plugins that know no publications.  `key` is the only index, on the
 * first columns.
 */
static void
insert_undecoded(Relation heap, Oid key, HeapTuple tuple, Datum *values, bool *nulls)
{
	Relation index = index_open(key, RowExclusiveLock);

	heap_insert(heap, tuple, GetCurrentCommandId(true), HEAP_INSERT_NO_LOGICAL, NULL);
	index_insert(index, values, nulls, &tuple->t_self, heap, UNIQUE_CHECK_YES, false,
				 BuildIndexInfo(index));
	index_close(index, RowExclusiveLock);
}

/* Inserts if `row` is NULL. */
static void
write_row(CatalogTable table, ItemPointer row, Datum *values, bool *nulls)
{
	Relation heap = open_table(table, RowExclusiveLock);
	HeapTuple tuple = heap_form_tuple(RelationGetDescr(heap), values, nulls);

	catalog_writes++;
	if (row == NULL && table == TABLE_QUEUE && XLogLogicalInfoActive() &&
		list_length(RelationGetIndexList(heap)) == 1)
		insert_undecoded(heap, found.indexes[table], tuple, values, nulls);
	else if (row == NULL)
		CatalogTupleInsert(heap, tuple);
	else
		CatalogTupleUpdate(heap, row, tuple);
	heap_freetuple(tuple);
	table_close(heap, NoLock);
}

void
catalog_insert(CatalogTable table, Datum *values, bool *nulls)
{
	write_row(table, NULL, values, nulls);
}

void
catalog_update(CatalogTable table, ItemPointer row, Datum *values, bool *nulls)
{
	write_row(table, row, values, nulls);
}

/* A command cannot change a row that it wrote itself. */
static void
pass_own_write(const CatalogScan *scan)
{
	HeapTupleHeader header = ((BufferHeapTupleTableSlot *) scan->slot)->base.tuple->t_data;

	if (TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(header)) &&
		HeapTupleHeaderGetCmin(header) == GetCurrentCommandId(false))
		CommandCounterIncrement();
}

void
catalog_delete(CatalogScan *scan)
{
	catalog_writes++;
	pass_own_write(scan);
	LockRelationOid(RelationGetRelid(scan->heap), RowExclusiveLock);
	CatalogTupleDelete(scan->heap, &scan->row);
}

void
catalog_delete_model(CatalogTable table, int32 model)
{
	CatalogScan *scan = catalog_scan_model(table, NULL, model);

	while (catalog_next(scan))
		catalog_delete(scan);
	catalog_end(scan);
}

void
catalog_put(CatalogTable table, int32 model, Datum *values, bool *nulls)
{
	CatalogScan *scan = catalog_scan_model(table, NULL, model);
	bool exists = catalog_next(scan);

	if (exists)
		pass_own_write(scan);
	write_row(table, exists ? &scan->row : NULL, values, nulls);
	catalog_end(scan);
}

void
catalog_set_text(Datum *values, bool *nulls, int column, const char *text)
{
	nulls[column] = text == NULL;
	values[column] = text == NULL ? 0 : CStringGetTextDatum(text);
}

char *
catalog_get_text(const CatalogScan *scan, int column)
{
	return scan->nulls[column] ? NULL : TextDatumGetCString(scan->values[column]);
}
