#include "postgres.h"

#include "pg/approximate/domains.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "fmgr.h"
#include "utils/fmgroids.h"
#include "utils/syscache.h"

#include "pg/base/settings.h"

static needs_fmgr_hook_type next_needs_hook;
static fmgr_hook_type next_hook;

/* Of hooked calls: how many are under way, and which is the outermost check, or 0 */
static int depth;
static int check_depth;

static bool
is_of_domain(Oid constraint)
{
	HeapTuple row = SearchSysCache1(CONSTROID, ObjectIdGetDatum(constraint));

	if (!HeapTupleIsValid(row))
		return false;

	Oid domain = ((Form_pg_constraint) GETSTRUCT(row))->contypid;

	ReleaseSysCache(row);
	return OidIsValid(domain);
}

static bool
is_named_by_domain(Oid catalog, Oid object)
{
	Relation dependencies = table_open(DependRelationId, AccessShareLock);
	ScanKeyData keys[2];
	bool found = false;

	ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(catalog));
	ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(object));

	SysScanDesc scan =
		systable_beginscan(dependencies, DependReferenceIndexId, true, NULL, lengthof(keys), keys);

	for (HeapTuple row; !found && (row = systable_getnext(scan)) != NULL;)
	{
		Form_pg_depend user = (Form_pg_depend) GETSTRUCT(row);

		found = user->classid == OperatorRelationId
					? is_named_by_domain(OperatorRelationId, user->objid)
					: user->classid == ConstraintRelationId && is_of_domain(user->objid);
	}
	systable_endscan(scan);
	table_close(dependencies, AccessShareLock);
	return found;
}

static bool
is_check(Oid function)
{
	return setting_approximate && is_named_by_domain(ProcedureRelationId, function);
}

static bool
needs_hook(Oid function)
{
	return (next_needs_hook != NULL && next_needs_hook(function)) || is_check(function);
}

/* A call during which the library was loaded ends without having started. */
static void
on_call(FmgrHookEventType event, FmgrInfo *function, Datum *private)
{
	bool starts_check = event == FHET_START && check_depth == 0 && is_check(function->fn_oid);

	if (next_hook != NULL)
		next_hook(event, function, private);
	if (event != FHET_START && check_depth == depth)
		check_depth = 0;
	depth = event == FHET_START ? depth + 1 : Max(depth - 1, 0);
	if (starts_check)
		check_depth = depth;
}

bool
domain_check_may_be_running(void)
{
	return check_depth != 0;
}

void
domains_init(void)
{
	next_needs_hook = needs_fmgr_hook;
	needs_fmgr_hook = needs_hook;
	next_hook = fmgr_hook;
	fmgr_hook = on_call;
}
