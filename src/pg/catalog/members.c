#include "postgres.h"

#include "pg/catalog/members.h"

#include "catalog/partition.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

List *
table_lineage(Oid table)
{
	return lappend_oid(get_rel_relispartition(table) ? get_partition_ancestors(table) : NIL, table);
}

List *
table_members(Oid table, LOCKMODE mode)
{
	if (get_rel_relkind(table) != RELKIND_PARTITIONED_TABLE)
		return list_make1_oid(table);
	return find_all_inheritors(table, mode, NULL);
}

List *
model_members(const Definition *definition, LOCKMODE mode)
{
	List *tables = definition_tables(definition);
	List *members = NIL;
	ListCell *cell;

	foreach(cell, tables)
	{
		if (mode != NoLock)
			LockRelationOid(lfirst_oid(cell), mode);
		members = list_concat(members, table_members(lfirst_oid(cell), mode));
	}
	return members;
}

bool
any_is_foreign(const List *members)
{
	ListCell *cell;

	foreach(cell, members)
		if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_FOREIGN_TABLE)
			return true;
	return false;
}

const char *
members_objection(const List *members)
{
	ListCell *cell;

	foreach(cell, members)
	{
		Oid member = lfirst_oid(cell);
		char kind = get_rel_relkind(member);
		const char *name = get_rel_name(member);

		if (name == NULL)
			continue;
		if (kind == RELKIND_FOREIGN_TABLE)
			return psprintf("\"%s\" is a foreign table, whose own server must model it", name);
		if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE &&
			kind != RELKIND_MATVIEW)
			return psprintf("\"%s\" is not a table", name);
		if (get_rel_persistence(member) == RELPERSISTENCE_TEMP)
			return psprintf("\"%s\" is temporary, so no worker can read it", name);
		if (get_rel_persistence(member) == RELPERSISTENCE_UNLOGGED)
			return psprintf("\"%s\" is unlogged, so a crash would empty it unseen", name);
		if (kind == RELKIND_RELATION && find_inheritance_children(member, NoLock) != NIL)
			return psprintf("\"%s\" has inheritance children", name);
	}
	return NULL;
}
