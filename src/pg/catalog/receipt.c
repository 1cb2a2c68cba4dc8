#include "postgres.h"

#include "pg/catalog/receipt.h"

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "pg/base/compat.h"
#include "pg/base/names.h"
#include "pg/base/settings.h"
#include "pg/catalog/catalog.h"
#include "pg/catalog/privileges.h"

void
receipt_write(const Definition *definition, const Receipt *receipt)
{
	Oid source = definition->source;
	char *source_name = table_qualified_name(source);
	bool is_private = definition->kind->privacy != NULL;
	bool nulls[RECEIPT_FIELDS] = {[RECEIPT_DELETED_ROWS] = is_private,
								  [RECEIPT_INSERTED_ROWS] = is_private,
								  [RECEIPT_RESTORED_BY] = true};
	Datum values[RECEIPT_FIELDS] = {TimestampTzGetDatum(GetCurrentTimestamp()),
									Int64GetDatum(catalog_next_id()),
									CStringGetTextDatum(definition->name),
									ObjectIdGetDatum(source),
									CStringGetTextDatum(source_name),
									ObjectIdGetDatum(table_owner(source)),
									Int64GetDatum(receipt->version),
									CStringGetTextDatum(receipt->method),
									CStringGetTextDatum(receipt->reason),
									Int64GetDatum(receipt->deleted_rows),
									Int64GetDatum(receipt->inserted_rows),
									is_private ? receipt->collected_under
											   : horizon_to_pg_snapshot(receipt->horizon),
									TimestampTzGetDatum(receipt->started_at)};

	catalog_insert(TABLE_RECEIPT, values, nulls);
}

static bool
is_same_receipt(const CatalogScan *scan, const Datum *values)
{
	return DatumGetInt64(scan->values[RECEIPT_VERSION]) == DatumGetInt64(values[RECEIPT_VERSION]) &&
		   DatumGetObjectId(scan->values[RECEIPT_OWNER]) ==
			   DatumGetObjectId(values[RECEIPT_OWNER]) &&
		   strcmp(catalog_get_text(scan, RECEIPT_MODEL),
				  TextDatumGetCString(values[RECEIPT_MODEL])) == 0;
}

void
receipt_restore(Datum *values, bool *nulls)
{
	bool is_known = false;
	ScanKeyData key;

	ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_TIMESTAMPTZ_EQ, values[RECEIPT_FINISHED_AT]);

	CatalogScan *scan = catalog_scan(TABLE_RECEIPT, NULL, 1, &key);

	while (!is_known && catalog_next(scan))
		is_known = is_same_receipt(scan, values);
	catalog_end(scan);
	if (is_known)
		return;
	values[RECEIPT_ID] = Int64GetDatum(catalog_next_id());
	nulls[RECEIPT_ID] = false;
	catalog_insert(TABLE_RECEIPT, values, nulls);
}

void
receipt_prune(void)
{
	ScanKeyData key;

	ScanKeyInit(
		&key, 1, BTLessStrategyNumber, F_TIMESTAMPTZ_LT,
		TimestampTzGetDatum(GetCurrentTimestamp() - setting_history_retention * USECS_PER_MINUTE));

	CatalogScan *scan = catalog_scan(TABLE_RECEIPT, NULL, 1, &key);

	while (catalog_next(scan))
		catalog_delete(scan);
	catalog_end(scan);
}

/* Row counts are for those who could count the table; a dropped table's are for its last owner. */
SQL_FUNCTION(unlearn_visible_receipts)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	InitMaterializedSRF(fcinfo, 0);

	CatalogScan *scan = catalog_scan(TABLE_RECEIPT, GetActiveSnapshot(), 0, NULL);

	while (catalog_next(scan))
	{
		Oid source = DatumGetObjectId(scan->values[RECEIPT_SOURCE]);
		Oid owner = DatumGetObjectId(scan->values[RECEIPT_OWNER]);
		bool *nulls = scan->nulls;

		nulls[RECEIPT_SOURCE] |= !OidIsValid(table_owner(source));
		nulls[RECEIPT_OWNER] |= !SearchSysCacheExists1(AUTHOID, ObjectIdGetDatum(owner));
		if (nulls[RECEIPT_SOURCE])
		{
			if (!superuser() && (nulls[RECEIPT_OWNER] || !has_privs_of_role(GetUserId(), owner)))
				continue;
		}
		else if (!may_count_changes(source, GetUserId()))
		{
			if (!owns_relation(source, GetUserId()) && !may_read_columns(source, NULL, GetUserId()))
				continue;
			nulls[RECEIPT_DELETED_ROWS] = nulls[RECEIPT_INSERTED_ROWS] = true;
		}
		tuplestore_putvalues(result->setResult, result->setDesc, scan->values, nulls);
	}
	catalog_end(scan);
	return 0;
}
