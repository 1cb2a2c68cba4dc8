#include "postgres.h"

#include "pg/synthesis/occupancy.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/ruleutils.h"
#include "utils/typcache.h"

#include "pg/catalog/privileges.h"
#include "pg/catalog/shape.h"
#include "pg/synthesis/lookup.h"

/*
 * For a plain column the query finds the next key that is taken.  Fresh values ascend, so the gap
 * before that key answers for many rows.
 */
struct Occupancy
{
	SPIPlanPtr plan;
	SortSupport order; /* NULL if the query only tests for equal keys */
	const TypeCacheEntry *type;
	MemoryContext gap_context;
	bool knows_gap;
	Datum gap_start;
	Found gap_end;
};

static bool
has_plain_order(const KeyPart *part, ColumnType *type)
{
	const Node *column = (Node *) part->expression;

	return IsA(column, Var) && type_describe(exprType(column), -1, part->collation, type) &&
		   !type->is_enum && part->collation == exprCollation(column) &&
		   part->equality == lookup_type_cache(type->oid, TYPECACHE_EQ_OPR)->eq_opr;
}

static void
append_match(StringInfo query, const char *column, const KeyPart *part, int number,
			 bool nulls_are_equal)
{
	Oid type = getBaseType(exprType((Node *) part->expression));
	const char *collation = OidIsValid(part->collation)
								? psprintf(" COLLATE %s", generate_collation_name(part->collation))
								: "";

	appendStringInfoString(query, " AND (");
	generate_operator_clause(query, psprintf("((%s)%s)", column, collation),
							 exprType((Node *) part->expression), part->equality,
							 psprintf("$%d", number), type);
	if (nulls_are_equal)
		appendStringInfo(query, " OR ($%d IS NULL AND (%s) IS NULL)", number, column);
	appendStringInfoChar(query, ')');
}

Occupancy *
occupancy_create(Oid table, const KeyPart *parts, int nparts, Expr *predicate, bool nulls_are_equal)
{
	List *read = list_make1(predicate);
	const char *any_row = psprintf("SELECT true FROM %s WHERE true", lookup_from(table));
	Oid types[INDEX_MAX_KEYS];

	for (int i = 0; i < nparts; i++)
	{
		read = lappend(read, parts[i].expression);
		types[i] = getBaseType(exprType((Node *) parts[i].expression));
	}
	if (!may_read_columns(table, shape_attnums((Node *) read), GetUserId()) ||
		lookup_run(lookup_prepare(any_row, 0, NULL), NULL, NULL, 1).count == 0)
		return NULL;

	Occupancy *occupancy = palloc0(sizeof(Occupancy));
	List *names = deparse_context_for(get_rel_name(table), table);
	StringInfo query = makeStringInfo();
	ColumnType type;

	if (nparts == 1 && predicate == NULL && !nulls_are_equal && has_plain_order(parts, &type))
	{
		const char *column = deparse_expression((Node *) parts->expression, names, false, false);

		appendStringInfo(query, "SELECT %s FROM %s WHERE %s OPERATOR(pg_catalog.>=) $1 ORDER BY 1",
						 column, lookup_from(table), column);
		occupancy->order = type_order(&type);
		occupancy->type = lookup_type_cache(type.oid, 0);
		occupancy->gap_context =
			AllocSetContextCreate(CurrentMemoryContext, "unlearn key gap", ALLOCSET_SMALL_SIZES);
	}
	else
	{
		appendStringInfoString(query, any_row);
		for (int i = 0; i < nparts; i++)
			append_match(query,
						 deparse_expression((Node *) parts[i].expression, names, false, false),
						 &parts[i], i + 1, nulls_are_equal);
		if (predicate != NULL)
			appendStringInfo(query, " AND (%s)",
							 deparse_expression((Node *) predicate, names, false, false));
	}
	appendStringInfoString(query, " LIMIT 1");
	occupancy->plan = lookup_prepare(query->data, nparts, types);
	return occupancy;
}

static int
compare(const Occupancy *occupancy, Datum a, Datum b)
{
	return ApplySortComparator(a, false, b, false, occupancy->order);
}

bool
occupancy_has(Occupancy *occupancy, Datum *values, const bool *nulls)
{
	Found *end = &occupancy->gap_end;

	if (occupancy->order == NULL)
		return lookup_run(occupancy->plan, values, nulls, 1).count > 0;
	if (!occupancy->knows_gap || compare(occupancy, values[0], occupancy->gap_start) < 0 ||
		(end->count > 0 && compare(occupancy, values[0], end->values[0]) > 0))
	{
		MemoryContextReset(occupancy->gap_context);

		MemoryContext caller = MemoryContextSwitchTo(occupancy->gap_context);

		occupancy->gap_start =
			datumCopy(values[0], occupancy->type->typbyval, occupancy->type->typlen);
		*end = lookup_run(occupancy->plan, values, NULL, 1);
		occupancy->knows_gap = true;
		MemoryContextSwitchTo(caller);
	}
	return end->count > 0 && compare(occupancy, values[0], end->values[0]) == 0;
}
