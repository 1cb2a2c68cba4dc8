/*
 * postgres_fdw has no call for running a query, so this hands it the plan of a pushed-down one.
 * The shards are thus asked in the caller's remote transactions, under its user mappings and
 * postgres_fdw's rules for passwords.
 */
#include "postgres.h"

#include "pg/shards/fetch.h"

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "executor/executor.h"
#include "executor/spi.h"
#include "foreign/foreign.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "pg/base/compat.h"

#define FETCH_ROWS 10000

static List *
target_list(TupleDesc shape, int varno)
{
	List *targets = NIL;

	for (AttrNumber attnum = 1; attnum <= (AttrNumber) shape->natts; attnum++)
	{
		Form_pg_attribute column = TupleDescAttr(shape, attnum - 1);
		Var *var = makeVar(varno, attnum, column->atttypid, -1, column->attcollation, 0);

		targets = lappend(targets, makeTargetEntry((Expr *) var, attnum, NULL, false));
	}
	return targets;
}

static Oid
server_of(Oid table)
{
	const ForeignServer *server = GetForeignServer(GetForeignTable(table)->serverid);
	Oid handler = GetForeignDataWrapper(server->fdwid)->fdwhandler;
	char *library = NULL;
	char *symbol = NULL;

	if (OidIsValid(handler))
		fmgr_symbol(handler, &library, &symbol);
	if (symbol == NULL || strcmp(symbol, "postgres_fdw_handler") != 0)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("foreign table \"%s\" does not use postgres_fdw", get_rel_name(table)),
				errhint("Only PostgreSQL servers with the extension can answer from models."));
	return server->serverid;
}

static Plan *
plan_scan(const ShardQuery *query, TupleDesc shape, List **range_table)
{
	RangeTblEntry *entry = makeNode(RangeTblEntry);
	ForeignScan *scan = makeNode(ForeignScan);
	List *attnums = NIL;
	List *columns = NIL;

	entry->rtekind = RTE_RELATION;
	entry->relid = query->table;
	entry->relkind = RELKIND_FOREIGN_TABLE;
	entry->rellockmode = AccessShareLock;
	*range_table = lappend(*range_table, entry);
	for (AttrNumber attnum = 1; attnum <= (AttrNumber) shape->natts; attnum++)
	{
		Const *stand_in = makeNullConst(TupleDescAttr(shape, attnum - 1)->atttypid, -1, InvalidOid);

		attnums = lappend_int(attnums, attnum);
		columns = lappend(columns, makeTargetEntry((Expr *) stand_in, attnum, NULL, false));
	}
	scan->scan.plan.targetlist = target_list(shape, INDEX_VAR);
	scan->scan.plan.async_capable = true;
	scan->operation = CMD_SELECT;
	scan->fs_server = server_of(query->table);
	scan->fdw_scan_tlist = columns;
	scan->fdw_private = POSTGRES_FDW_SCAN(makeString(query->sql), attnums, makeInteger(FETCH_ROWS));
	set_foreign_relids(scan, bms_make_singleton(list_length(*range_table)));
	return (Plan *) scan;
}

static List *
fetch_remote(const List *queries, TupleDesc shape, List *rows)
{
	Append *append = makeNode(Append);
	List *range_table = NIL;
	ListCell *cell;

	foreach(cell, queries)
		append->appendplans =
			lappend(append->appendplans, plan_scan(lfirst(cell), shape, &range_table));
	append->plan.targetlist = target_list(shape, OUTER_VAR);
	append->nasyncplans = append->first_partial_plan = list_length(queries);
	set_no_pruning(append);

	EState *executor = CreateExecutorState();
	MemoryContext caller = MemoryContextSwitchTo(executor->es_query_cxt);

	executor->es_snapshot = GetActiveSnapshot();
	init_range_table(executor, range_table);

	PlanState *state = ExecInitNode((Plan *) append, executor, 0);

	for (TupleTableSlot *slot = ExecProcNode(state); !TupIsNull(slot); slot = ExecProcNode(state))
	{
		MemoryContextSwitchTo(caller);
		rows = lappend(rows, ExecCopySlotHeapTuple(slot));
		MemoryContextSwitchTo(executor->es_query_cxt);
	}
	ExecEndNode(state);
	ExecResetTupleTable(executor->es_tupleTable, false);
	MemoryContextSwitchTo(caller);
	FreeExecutorState(executor);
	return rows;
}

static List *
fetch_local(const ShardQuery *query, List *rows)
{
	MemoryContext caller = CurrentMemoryContext;

	SPI_connect();
	if (SPI_execute(query->sql, true, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not ask partition \"%s\"", get_rel_name(query->table));
	MemoryContextSwitchTo(caller);
	for (uint64 i = 0; i < SPI_processed; i++)
		rows = lappend(rows, heap_copytuple(SPI_tuptable->vals[i]));
	SPI_finish();
	return rows;
}

List *
shards_fetch(const List *queries, TupleDesc shape)
{
	List *remote = NIL;
	List *rows = NIL;
	ListCell *cell;

	foreach(cell, queries)
	{
		ShardQuery *query = lfirst(cell);

		if (get_rel_relkind(query->table) == RELKIND_FOREIGN_TABLE)
			remote = lappend(remote, query);
		else
			rows = fetch_local(query, rows);
	}
	return remote != NIL ? fetch_remote(remote, shape, rows) : rows;
}
