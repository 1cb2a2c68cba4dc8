#include "postgres.h"

#include "pg/base/names.h"
#include "pg/synthesis/lookup.h"

#include <math.h>

#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "pg/base/types.h"
#include "pg/catalog/privileges.h"

static void
free_plan(void *plan)
{
	SPI_freeplan(plan);
}

SPIPlanPtr
lookup_prepare(const char *query, int nargs, Oid *types)
{
	MemoryContextCallback *callback = palloc(sizeof(MemoryContextCallback));

	SPI_connect();

	SPIPlanPtr plan = SPI_prepare(query, nargs, types);

	if (plan == NULL || SPI_keepplan(plan) != 0)
		elog(ERROR, "could not prepare a query: %s", SPI_result_code_string(SPI_result));
	SPI_finish();
	*callback = (MemoryContextCallback){free_plan, plan};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, callback);
	return plan;
}

Found
lookup_run(SPIPlanPtr plan, Datum *arguments, const bool *nulls, int64 limit)
{
	MemoryContext caller = CurrentMemoryContext;
	char marks[INDEX_MAX_KEYS];

	for (int i = 0; i < SPI_getargcount(plan); i++)
		marks[i] = nulls != NULL && nulls[i] ? 'n' : ' ';
	SPI_connect();
	if (SPI_execute_plan(plan, arguments, marks, true, limit) != SPI_OK_SELECT)
		elog(ERROR, "could not look up a key");

	MemoryContext own = MemoryContextSwitchTo(caller);
	TupleDesc columns = SPI_tuptable->tupdesc;
	Found found = {
		(int64) SPI_processed,
		palloc_extended(SPI_processed * columns->natts * sizeof(Datum), MCXT_ALLOC_HUGE)};
	Datum *value = found.values;
	bool is_null;

	for (int64 row = 0; row < found.count; row++)
		for (int i = 0; i < columns->natts; i++)
		{
			Form_pg_attribute column = TupleDescAttr(columns, i);
			Datum datum = SPI_getbinval(SPI_tuptable->vals[row], columns, i + 1, &is_null);

			*value++ = column->attlen == -1 ? PointerGetDatum(PG_DETOAST_DATUM_COPY(datum))
											: datumCopy(datum, column->attbyval, column->attlen);
		}
	MemoryContextSwitchTo(own);
	SPI_finish();
	return found;
}

char *
lookup_from(Oid table)
{
	return psprintf("%s%s", get_rel_relkind(table) == RELKIND_RELATION ? "ONLY " : "",
					table_qualified_name(table));
}

double
lookup_greatest(Oid table, const char *column)
{
	AttrNumber attnum = get_attnum(table, column);
	ColumnType type;
	Value value;

	if (attnum <= 0 || get_rel_relkind(table) == RELKIND_VIEW ||
		!may_read_columns(table, bms_make_singleton(attnum), GetUserId()) ||
		!type_describe(get_atttype(table, attnum), -1, InvalidOid, &type) || !type.is_number)
		return -INFINITY;

	const char *name = quote_identifier(column);
	const char *query = psprintf("SELECT %s FROM %s WHERE %s IS NOT NULL ORDER BY 1 DESC LIMIT 1",
								 name, lookup_from(table), name);
	Found found = lookup_run(lookup_prepare(query, 0, NULL), NULL, NULL, 1);

	if (found.count == 0)
		return -INFINITY;
	type_to_value(type.oid, found.values[0], &value);
	return isfinite(value.number) ? value.number : -INFINITY;
}

Hasher
hasher_for(Oid type, Oid collation)
{
	return (Hasher){lookup_type_cache(getBaseType(type), TYPECACHE_HASH_EXTENDED_PROC_FINFO),
					collation};
}

uint64
hasher_hash(const Hasher *hasher, Datum value)
{
	TypeCacheEntry *type = hasher->type;

	if (!OidIsValid(type->hash_extended_proc_finfo.fn_oid))
		return datum_image_hash(value, type->typbyval, type->typlen);
	return DatumGetUInt64(FunctionCall2Coll(&type->hash_extended_proc_finfo, hasher->collation,
											value, Int64GetDatum(0)));
}
