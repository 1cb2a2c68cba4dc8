/* unlearn.populate: ordinary INSERTs, a batch at a time, so triggers and privileges apply. */
#include "postgres.h"

#include "access/genam.h"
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
#include "pg/base/names.h"
#include "pg/base/text_list.h"
#include "pg/synthesis/generator.h"
#include "pg/synthesis/invent.h"
#include "pg/synthesis/lookup.h"

#define BATCH_BYTES ((size_t) 1 << 20)

/* After so many rows in a row that an exclusion constraint refuses, the table counts as full. */
#define MOST_REFUSED_ROWS 5000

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

/*
 * Only the index can tell which rows an exclusion constraint refuses.  Returns the names of those
 * that ON CONFLICT can be left to deal with: none if a skipped row might be a later one's parent.
 */
static List *
skippable_constraints(Relation table)
{
	List *names = NIL;
	bool can_skip = !table->rd_rel->relhasrules;
	ListCell *cell;

	foreach(cell, RelationGetFKeyList(table))
		can_skip &= ((ForeignKeyCacheInfo *) lfirst(cell))->confrelid != RelationGetRelid(table);
	foreach(cell, RelationGetIndexList(table))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		can_skip &= index->rd_index->indimmediate;
		if (index->rd_index->indisexclusion)
			names = lappend(names, psprintf("\"%s\"", RelationGetRelationName(index)));
		index_close(index, NoLock);
	}
	return can_skip ? names : NIL;
}

static SPIPlanPtr
prepare_insert(Oid target, TupleDesc columns, bool skips_conflicts)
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
		psprintf(
			"INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM pg_catalog.unnest($1)%s",
			table_qualified_name(target), text_list_join(names), text_list_join(names),
			skips_conflicts ? " ON CONFLICT DO NOTHING" : ""),
		1, &type);
}

/* Makes up to `*left` rows, and returns how many went in: a trigger may hold some back. */
static int64
insert_batch(Generator *generator, SPIPlanPtr insert, TupleDesc columns, int64 *left)
{
	ArrayBuildState *rows = initArrayResult(columns->tdtypeid, CurrentMemoryContext, false);

	for (size_t bytes = 0; *left > 0 && bytes < BATCH_BYTES; --*left)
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
	List *exclusions = skippable_constraints(table);
	int64 inserted = 0;
	int64 refused = 0;

	order.table = RelationGetRelid(table);
	order.ask.source = PG_GETARG_OID(2);
	order.is_inserted = true;
	order.skips_conflicts = exclusions != NIL;
	see_latest_rows();

	Generator *generator = generator_open(&order);
	SPIPlanPtr insert = prepare_insert(order.table, columns, order.skips_conflicts);

	for (int64 left = order.rows; left > 0; MemoryContextReset(batch))
	{
		MemoryContextSwitchTo(batch);

		int64 before = left;
		int64 taken = insert_batch(generator, insert, columns, &left);

		inserted += taken;
		if (!order.skips_conflicts)
			continue;
		refused = taken > 0 ? 0 : refused + before - left;
		left = order.rows - inserted;
		if (refused >= MOST_REFUSED_ROWS)
			generator_report(generator,
							 psprintf("exclusion constraint %s", text_list_join(exclusions)));
	}
	PopActiveSnapshot();
	advance_sequences(&generator->draft);
	relation_close(table, NoLock);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(whole);
	PG_RETURN_INT64(inserted);
}
