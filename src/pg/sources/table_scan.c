#include "postgres.h"

#include "pg/sources/table_scan.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/tupconvert.h"
#include "commands/trigger.h"
#include "utils/lsyscache.h"

#include "pg/catalog/members.h"

#define ROWS_PER_CHECK 256

Relation
table_open_leaf(Oid member)
{
	if (!RELKIND_HAS_STORAGE(get_rel_relkind(member)))
		return NULL;

	/* The table would show changes that the triggers have yet to queue. */
	if (AfterTriggerPendingOnRel(member))
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("cannot train on \"%s\" because it has pending trigger events",
					   get_rel_name(member)),
				errhint("Do it in a statement of its own, after SET CONSTRAINTS ALL IMMEDIATE."));
	return table_open(member, NoLock);
}

void
table_scan_rows(Host *host, Oid table, Snapshot snapshot, TableVisitor visit, void *context)
{
	Relation root = table_open(table, NoLock);
	TupleTableSlot *reordered = MakeSingleTupleTableSlot(RelationGetDescr(root), &TTSOpsVirtual);
	List *members = table_members(table, NoLock);
	int64 rows = 0;
	ListCell *cell;

	foreach(cell, members)
	{
		Relation leaf = table_open_leaf(lfirst_oid(cell));

		if (leaf == NULL)
			continue;

		TupleConversionMap *map =
			convert_tuples_by_name(RelationGetDescr(leaf), RelationGetDescr(root));
		TupleTableSlot *slot = table_slot_create(leaf, NULL);
		TableScanDesc scan = table_beginscan_strat(leaf, snapshot, 0, NULL, true, false);

		while (table_scan_getnextslot(scan, ForwardScanDirection, slot))
		{
			visit(context,
				  map != NULL ? execute_attr_map_slot(map->attrMap, slot, reordered) : slot);
			if (++rows % ROWS_PER_CHECK == 0)
				host_check(host);
		}
		table_endscan(scan);
		ExecDropSingleTupleTableSlot(slot);
		table_close(leaf, NoLock);
	}
	ExecDropSingleTupleTableSlot(reordered);
	table_close(root, NoLock);
}
