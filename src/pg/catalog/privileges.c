#include "postgres.h"

#include "pg/catalog/privileges.h"

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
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

bool
may_read_columns(Oid table, const Bitmapset *attnums, Oid role)
{
	return has_select(table, attnums, role) && check_enable_rls(table, role, true) != RLS_ENABLED;
}

void
require_readable(Oid table, const Bitmapset *attnums)
{
	if (may_read_columns(table, attnums, GetUserId()))
		return;
	if (!has_select(table, attnums, GetUserId()))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for table %s", get_rel_name(table)),
				errhint("A model answers only roles that have SELECT on the columns used."));
	ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("models of table \"%s\" cannot answer under row-level security",
				   get_rel_name(table)),
			errdetail("A model covers all rows, including those that the policies hide."),
			errhint("Run the exact query instead."));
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
