/* unlearn.populate: ordinary INSERTs, a batch at a time, so triggers and privileges apply. */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/xact.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "pg/base/compat.h"
#include "pg/base/text_list.h"
#include "pg/synthesis/generator.h"
#include "pg/synthesis/invent.h"
#include "pg/synthesis/lookup.h"

#define BATCH_BYTES ((size_t) 1 << 20)

/* Before any work, and before a sequence is touched. */
static Relation
open_target(Oid target)
{
	if (get_rel_relkind(target) != RELKIND_RELATION &&
		get_rel_relkind(target) != RELKIND_PARTITIONED_TABLE)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE), errmsg("the target must be a table"),
				errhint("For a view or a foreign table, use INSERT with unlearn.synthesize."));
	if (pg_class_aclcheck(target, GetUserId(), ACL_INSERT) != ACLCHECK_OK &&
		pg_attribute_aclcheck_all(target, GetUserId(), ACL_INSERT, ACLMASK_ALL) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(target));

	Relation table = relation_open(target, RowExclusiveLock);

	if (!table->rd_islocaltemp)
		PreventCommandIfReadOnly("unlearn.populate()");
	return table;
}

static SPIPlanPtr
prepare_insert(Oid target, TupleDesc columns)
{
	Oid type = get_array_type(columns->tdtypeid);
	List *names = NIL;

	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);

		if (!column->attisdropped && !column->attgenerated)
			names = lappend(names, unconstify(char *, quote_identifier(NameStr(column->attname))));
	}
	if (names == NIL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("table \"%s\" has no column to fill", get_rel_name(target)));
	return lookup_prepare(
		psprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM pg_catalog.unnest($1)",
				 lookup_name(target), text_list_join(names), text_list_join(names)),
		1, &type);
}

/* Makes up to `*left` rows, and returns how many went in: a trigger may hold some back. */
static int64
insert_batch(Generator *generator, SPIPlanPtr insert, TupleDesc columns, int64 *left)
{
	ArrayBuildState *rows = initArrayResult(columns->tdtypeid, CurrentMemoryContext, false);

	for (size_t bytes = 0; bytes<BATCH_BYTES && * left> 0; --*left)
	{
		generator_next(generator);

		HeapTuple row = heap_form_tuple(columns, generator->draft.values, generator->draft.nulls);

		accumArrayResult(rows, HeapTupleGetDatum(row), false, columns->tdtypeid,
						 CurrentMemoryContext);
		bytes += row->t_len;
	}

	Datum batch = makeArrayResult(rows, CurrentMemoryContext);

	SPI_connect();
	if (SPI_execute_plan(insert, &batch, NULL, false, 0) < 0)
		elog(ERROR, "could not insert synthetic rows");

	int64 inserted = (int64) SPI_processed;

	SPI_finish();
	return inserted;
}

/* As a statement of a volatile function would; until PopActiveSnapshot. */
static void
see_latest_rows(void)
{
	CommandCounterIncrement();
	PushActiveSnapshot(GetTransactionSnapshot());
}

/* Those that gave no values here, because the filter or a parent did. */
static void
advance_sequences(const Draft *draft)
{
	see_latest_rows();
	for (const Field *field = draft->fields; field < draft->fields + draft->nfields; field++)
		if (OidIsValid(field->sequence) && !field->is_fresh)
			invent_advance_sequence(draft, field);
	PopActiveSnapshot();
}

SQL_FUNCTION(unlearn_populate)
{
	for (int i = 0; i <= 3; i++)
		if (PG_ARGISNULL(i))
			PG_RETURN_NULL();

	MemoryContext whole =
		AllocSetContextCreate(CurrentMemoryContext, "unlearn populate", ALLOCSET_DEFAULT_SIZES);
	MemoryContext batch = AllocSetContextCreate(whole, "unlearn batch", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(whole);
	Order order = order_from_arguments(fcinfo, 3);
	Relation table = open_target(PG_GETARG_OID(0));
	TupleDesc columns = CreateTupleDescCopyConstr(RelationGetDescr(table));
	int64 inserted = 0;

	order.table = RelationGetRelid(table);
	order.ask.source = PG_GETARG_OID(2);
	order.is_inserted = true;
	see_latest_rows();

	Generator *generator = generator_open(&order);
	SPIPlanPtr insert = prepare_insert(order.table, columns);

	for (int64 left = order.rows; left > 0; MemoryContextReset(batch))
	{
		MemoryContextSwitchTo(batch);
		inserted += insert_batch(generator, insert, columns, &left);
	}
	PopActiveSnapshot();
	advance_sequences(&generator->draft);
	relation_close(table, NoLock);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(whole);
	PG_RETURN_INT64(inserted);
}
