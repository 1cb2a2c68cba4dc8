/* Everything that differs between PostgreSQL versions. */
#ifndef UNLEARN_PG_COMPAT_H
#define UNLEARN_PG_COMPAT_H

#include "fmgr.h"

/* Earlier minor releases lack all_rows_selectable, the planner's test for showing statistics. */
#if PG_VERSION_NUM < 150014 || (PG_VERSION_NUM >= 160000 && PG_VERSION_NUM < 160010) ||            \
	(PG_VERSION_NUM >= 170000 && PG_VERSION_NUM < 170006)
#error "unlearn needs PostgreSQL 15.14, 16.10, 17.6 or later"
#endif

/* Changed in 16 */
#if PG_VERSION_NUM >= 160000
#include "catalog/pg_class_d.h"
#include "varatt.h"
#define backend_status_at(index) pgstat_get_local_beentry_by_index(index)
#define flatten_join_aliases(query, node) flatten_join_alias_vars(NULL, query, node)
#define init_range_table(executor, entries) ExecInitRangeTable(executor, entries, NIL)
#define owns_relation(relation, role) object_ownercheck(RelationRelationId, relation, role)
#define require_plan_privileges(plan) ExecCheckPermissions((plan)->rtable, (plan)->permInfos, true)
#define selected_columns(query, entry)                                                             \
	(getRTEPermissionInfo((query)->rteperminfos, entry)->selectedCols)
#define set_foreign_relids(scan, relids) ((scan)->fs_base_relids = (scan)->fs_relids = (relids))
#define set_trigger_firing(relation, name, firing, lock)                                           \
	EnableDisableTrigger(relation, name, InvalidOid, firing, false, true, lock)
#define view_entry_of(subquery_entry) (subquery_entry)
#else
/* The library's symbols are hidden, and this version's PGDLLEXPORT does not undo that. */
#undef PGDLLEXPORT
#define PGDLLEXPORT __attribute__((visibility("default")))
#define backend_status_at(index) pgstat_fetch_stat_local_beentry(index)
#define flatten_join_aliases(query, node) flatten_join_alias_vars(query, node)
#define init_range_table(executor, entries) ExecInitRangeTable(executor, entries)
#define owns_relation(relation, role) pg_class_ownercheck(relation, role)
#define require_plan_privileges(plan) ExecCheckRTPerms((plan)->rtable, true)
#define selected_columns(query, entry) ((entry)->selectedCols)
#define set_foreign_relids(scan, relids) ((scan)->fs_relids = (relids))
#define set_trigger_firing(relation, name, firing, lock)                                           \
	EnableDisableTrigger(relation, name, firing, false, lock)
#define view_entry_of(subquery_entry)                                                              \
	((subquery_entry)->subquery->rtable != NIL ? linitial((subquery_entry)->subquery->rtable)      \
											   : (subquery_entry))
#endif

/* Changed in 17 */
#if PG_VERSION_NUM >= 170000
#define disable_transaction_timeout()                                                              \
	SetConfigOption("transaction_timeout", "0", PGC_SUSET, PGC_S_OVERRIDE)
#define holds_lock(tag, mode) LockHeldByMe(tag, mode, false)
#define recomputes_column(command) ((command)->subtype == AT_SetExpression)
#else
#define disable_transaction_timeout() ((void) 0)
#define holds_lock(tag, mode) LockHeldByMe(tag, mode)
#define recomputes_column(command) false
#endif

/* Changed in 18 */
#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#define EXECUTOR_RUN_PARAMETERS QueryDesc *query, ScanDirection direction, uint64 count
#define EXECUTOR_RUN_ARGUMENTS query, direction, count
#define begin_index_scan(heap, index, snapshot, nkeys)                                             \
	index_beginscan(heap, index, snapshot, NULL, nkeys, 0)
#undef init_range_table
#define init_range_table(executor, entries) ExecInitRangeTable(executor, entries, NIL, NULL)
#define set_no_pruning(append) ((append)->part_prune_index = -1)
#else
#define EXECUTOR_RUN_PARAMETERS QueryDesc *query, ScanDirection direction, uint64 count, bool once
#define EXECUTOR_RUN_ARGUMENTS query, direction, count, once
#define begin_index_scan(heap, index, snapshot, nkeys)                                             \
	index_beginscan(heap, index, snapshot, nkeys, 0)
#define set_no_pruning(append) ((append)->part_prune_info = NULL)
#endif

/* postgres_fdw's FdwScanPrivateIndex, which no header declares.  Check it for each new version. */
#define POSTGRES_FDW_SCAN(sql, attnums, fetch_size) list_make3(sql, attnums, fetch_size)

/* Declares and starts a function that the install script names. */
#define SQL_FUNCTION(name)                                                                         \
	extern PGDLLEXPORT Datum name(PG_FUNCTION_ARGS);                                               \
	PG_FUNCTION_INFO_V1(name);                                                                     \
	Datum name(PG_FUNCTION_ARGS)

#endif
