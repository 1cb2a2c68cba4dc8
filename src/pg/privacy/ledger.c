#include "postgres.h"

#include "pg/privacy/ledger.h"

#include <math.h>

#include "access/xact.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/base/compat.h"
#include "pg/catalog/catalog.h"
#include "pg/catalog/members.h"
#include "pg/catalog/model_options.h"
#include "pg/privacy/rules.h"

/* Three times 0.1 is more than 0.3 in binary. */
#define ROUNDING 1e-12

/*
 * A row may have been collected through the table, one of its partitions, or a table above it.
 * A collection counts once, at its dearest row, so that no restored row can lower the sum.
 */
static double
spent_on(Oid table)
{
	List *relatives = list_concat(table_members(table, NoLock), table_lineage(table));
	CatalogScan *scan = catalog_scan(TABLE_SPEND, NULL, 0, NULL);
	int64 last_counted = 0;
	double counted = 0;
	double spent = 0;

	while (catalog_next(scan))
	{
		int64 collection = DatumGetInt64(scan->values[SPEND_COLLECTION]);

		if (!list_member_oid(relatives, DatumGetObjectId(scan->values[SPEND_SOURCE])))
			continue;
		if (collection != last_counted)
		{
			spent += counted;
			counted = 0;
		}
		counted = Max(counted, DatumGetFloat8(scan->values[SPEND_EPSILON]));
		last_counted = collection;
	}
	catalog_end(scan);
	return spent + counted;
}

static double
affordable_epsilon(const Definition *definition)
{
	Options options = options_parse(definition);
	double epsilon = option_number(&options, "epsilon", 0);
	double budget = option_number(&options, "budget", epsilon);
	double spent = spent_on(definition->source);

	if (!(spent + epsilon <= budget * (1 + ROUNDING)))
		ereport(
			ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
			errmsg("the privacy budget of model \"%s\" does not allow a collection",
				   definition->name),
			errdetail("Table \"%s\" has spent %g of %g, and a collection costs %g.",
					  get_rel_name(definition->source), spent, budget, epsilon),
			errhint("Set the option \"budget\" to %.12g if its rows may lose that much privacy.",
					spent + epsilon));
	return epsilon;
}

void
ledger_require_budget(const Definition *definition)
{
	(void) affordable_epsilon(definition);
}

/* Each partition has a row of its own, so that it keeps the charge if it is detached. */
double
ledger_pay(const Definition *definition, const List *members)
{
	double epsilon = affordable_epsilon(definition);
	bool nulls[SPEND_FIELDS] = {0};
	Datum values[SPEND_FIELDS] = {Int64GetDatum(catalog_next_id()), 0,
								  CStringGetTextDatum(definition->name), Float8GetDatum(epsilon),
								  TimestampTzGetDatum(GetCurrentTimestamp())};
	ListCell *cell;

	foreach(cell, members)
	{
		values[SPEND_SOURCE] = ObjectIdGetDatum(lfirst_oid(cell));
		catalog_insert(TABLE_SPEND, values, nulls);
	}

	/* Whatever synchronous_commit says, no crash may undo this once noise has been drawn. */
	ForceSyncCommit();
	return epsilon;
}

void
ledger_restore(Datum *values, bool *nulls)
{
	double epsilon = DatumGetFloat8(values[SPEND_EPSILON]);
	ScanKeyData keys[2];

	if (!(epsilon > 0 && isfinite(epsilon)))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a spend's epsilon must be a positive number"));
	ScanKeyInit(&keys[0], 1, BTEqualStrategyNumber, F_INT8EQ, values[SPEND_COLLECTION]);
	ScanKeyInit(&keys[1], 2, BTEqualStrategyNumber, F_OIDEQ, values[SPEND_SOURCE]);

	CatalogScan *scan = catalog_scan(TABLE_SPEND, NULL, lengthof(keys), keys);

	if (!catalog_next(scan))
		catalog_insert(TABLE_SPEND, values, nulls);
	else if (DatumGetFloat8(scan->values[SPEND_EPSILON]) < epsilon)
	{
		catalog_delete(scan);
		catalog_insert(TABLE_SPEND, values, nulls);
	}
	catalog_end(scan);
}

SQL_FUNCTION(unlearn_visible_spends)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	InitMaterializedSRF(fcinfo, 0);

	CatalogScan *scan = catalog_scan(TABLE_SPEND, GetActiveSnapshot(), 0, NULL);

	while (catalog_next(scan))
		if (privacy_is_insider(DatumGetObjectId(scan->values[SPEND_SOURCE]), NULL))
			tuplestore_putvalues(result->setResult, result->setDesc, scan->values, scan->nulls);
	catalog_end(scan);
	return 0;
}
