#include "postgres.h"

#include "pg/catalog/privileges.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "parser/parse_relation.h"
#include "rewrite/rewriteHandler.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/rls.h"
#include "utils/syscache.h"

#include "pg/base/compat.h"

Oid
table_owner(Oid table)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(table));

	if (!HeapTupleIsValid(tuple))
		return InvalidOid;

	Oid owner = ((Form_pg_class) GETSTRUCT(tuple))->relowner;

	ReleaseSysCache(tuple);
	return owner;
}

static bool
has_select(Oid table, const Bitmapset *attnums, Oid role)
{
	if (pg_class_aclcheck(table, role, ACL_SELECT) == ACLCHECK_OK)
		return true;
	for (int attnum = -1; (attnum = bms_next_member(attnums, attnum)) >= 0;)
		if (pg_attribute_aclcheck(table, (AttrNumber) attnum, role, ACL_SELECT) != ACLCHECK_OK)
			return false;
	return pg_attribute_aclcheck_all(table, role, ACL_SELECT, ACLMASK_ANY) == ACLCHECK_OK;
}

static bool
may_read_own_columns(Oid table, const Bitmapset *attnums, Oid role)
{
	return has_select(table, attnums, role) && check_enable_rls(table, role, true) != RLS_ENABLED;
}

/* The first that the role cannot read, or NULL. */
static const Base *
hidden_base(const List *bases, Oid role)
{
	ListCell *cell;

	foreach(cell, bases)
	{
		const Base *base = lfirst(cell);

		if (!may_read_own_columns(base->table, base->attnums, role))
			return base;
	}
	return NULL;
}

/* A whole row needs every column. */
static Bitmapset *
selected_attnums(Oid table, const Bitmapset *selected)
{
	Bitmapset *attnums = NULL;

	for (int member = -1; (member = bms_next_member(selected, member)) >= 0;)
	{
		int attnum = member + FirstLowInvalidHeapAttributeNumber;

		if (attnum > 0)
			attnums = bms_add_member(attnums, attnum);
		for (int i = 1; attnum == 0 && get_attname(table, (AttrNumber) i, true) != NULL; i++)
			if (SearchSysCacheExistsAttName(table, get_attname(table, (AttrNumber) i, true)))
				attnums = bms_add_member(attnums, i);
	}
	return attnums;
}

/* All that a view selects, and for `reader` whose rights it does that with.  NIL for a table. */
static List *
view_reads(Oid relation, Oid *reader)
{
	Relation view = get_rel_relkind(relation) == RELKIND_VIEW
						? try_table_open(relation, AccessShareLock)
						: NULL;
	List *bases = NIL;
	ListCell *cell;

	if (view == NULL)
		return NIL;

	const Query *query = get_view_query(view);

	foreach(cell, query->rtable)
	{
		RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind == RTE_RELATION && entry->relid != relation)
			bases = bases_add(bases, entry->relid,
							  selected_attnums(entry->relid, selected_columns(query, entry)));
	}
	if (reader != NULL && !RelationHasSecurityInvoker(view))
		*reader = view->rd_rel->relowner;
	table_close(view, AccessShareLock);
	return bases;
}

bool
may_read_columns(Oid table, const Bitmapset *attnums, Oid role)
{
	if (!may_read_own_columns(table, attnums, role))
		return false;

	List *bases = view_reads(table, &role);

	return hidden_base(bases, role) == NULL;
}

bool
may_count_changes(Oid relation, Oid role)
{
	return may_read_columns(relation, NULL, role) &&
		   hidden_base(view_reads(relation, NULL), role) == NULL;
}

bool
may_read_bases(const Definition *definition, Oid role)
{
	return hidden_base(definition->bases, role) == NULL;
}

bool
may_add_triggers(Oid table)
{
	return owns_relation(table, GetUserId()) ||
		   pg_class_aclcheck(table, GetUserId(), ACL_TRIGGER) == ACLCHECK_OK;
}

static void
require_bases(const List *bases, Oid role)
{
	const Base *base = hidden_base(bases, role);

	if (base == NULL)
		return;
	if (!has_select(base->table, base->attnums, role))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for %s %s",
					   get_rel_relkind(base->table) == RELKIND_VIEW ? "view" : "table",
					   get_rel_name(base->table)),
				errhint("A model answers only roles that have SELECT on the columns used."));
	ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("models of table \"%s\" cannot answer under row-level security",
				   get_rel_name(base->table)),
			errdetail("A model covers all rows, including those that the policies hide."),
			errhint("Run the exact query instead."));
}

void
require_readable(Oid table, const Bitmapset *attnums)
{
	Oid reader = GetUserId();
	List *bases = view_reads(table, &reader);

	require_bases(bases_add(NIL, table, attnums), GetUserId());
	require_bases(bases, reader);
}

void
require_bases_readable(const Definition *definition)
{
	require_bases(definition->bases, GetUserId());
}

void
require_owner(Oid table)
{
	if (!OidIsValid(table_owner(table)))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation with OID %u does not exist", table));
	if (!owns_relation(table, GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, get_rel_name(table));
}
