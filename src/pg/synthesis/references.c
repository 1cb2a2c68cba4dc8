#include "postgres.h"

#include "pg/synthesis/references.h"

#include "access/htup_details.h"
#include "catalog/pg_constraint.h"
#include "miscadmin.h"
#include "nodes/parsenodes.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "core/numeric.h"
#include "pg/synthesis/lookup.h"

/* Of a larger table only the first so many are handed out, though any is kept if it was drawn. */
#define MOST_PARENTS 100000

/* A table that refers to itself takes parents from its latest synthetic rows. */
#define MOST_OWN_PARENTS 4096

#define LEAST_PICKS 64

typedef struct Parents
{
	ForeignKeyCacheInfo key;
	bool is_full_match;
	bool is_own;
	Bitmapset *shared; /* fields that a row has in common with its parent in the same table */
	Hasher hashers[INDEX_MAX_KEYS];
	bool is_loaded;
	int64 count;
	int64 recorded; /* of a table's own */
	int64 walked;
	Datum *values;     /* [count][nkeys] */
	uint64 *hashes;    /* [count][nkeys] */
	uint64 *sorted;    /* [count] hashes of whole keys */
	SPIPlanPtr others; /* finds a parent that was not loaded; NULL if all were */
} Parents;

static Field *
key_field(const Draft *draft, const Parents *parents, int i)
{
	return &draft->fields[parents->key.conkey[i] - 1];
}

static FormData_pg_constraint
read_constraint(Oid oid)
{
	HeapTuple tuple = SearchSysCache1(CONSTROID, ObjectIdGetDatum(oid));
	FormData_pg_constraint constraint;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for constraint %u", oid);
	memcpy(&constraint, GETSTRUCT(tuple), offsetof(FormData_pg_constraint, connoinherit));
	ReleaseSysCache(tuple);
	return constraint;
}

/* The widest first, but a table's own keys last: they make do with whatever the others settle. */
static int
compare_keys(const ListCell *left, const ListCell *right)
{
	const ForeignKeyCacheInfo *a = lfirst(left);
	const ForeignKeyCacheInfo *b = lfirst(right);
	int own = (a->confrelid == a->conrelid) - (b->confrelid == b->conrelid);

	if (own != 0)
		return own;
	return a->nkeys != b->nkeys ? b->nkeys - a->nkeys : COMPARE(a->conoid, b->conoid);
}

List *
references_read(Draft *draft, Relation table)
{
	List *keys = copyObject(RelationGetFKeyList(table));
	List *references = NIL;
	ListCell *cell;

	list_sort(keys, compare_keys);
	foreach(cell, keys)
	{
		const ForeignKeyCacheInfo *key = lfirst(cell);
		FormData_pg_constraint constraint = read_constraint(key->conoid);

		/* A key to a partitioned table is repeated for each partition. */
		if (OidIsValid(constraint.conparentid) &&
			read_constraint(constraint.conparentid).conrelid == key->conrelid)
			continue;

		Reference *reference = palloc0(sizeof(Reference));
		Parents *parents = reference->parents = palloc(sizeof(Parents));

		reference->name = psprintf("foreign key constraint \"%s\"", NameStr(constraint.conname));
		*parents = (Parents){*key, constraint.confmatchtype == FKCONSTR_MATCH_FULL,
							 key->confrelid == key->conrelid};
		for (int i = 0; i < key->nkeys; i++)
		{
			Field *field = key_field(draft, parents, i);

			if (key->confrelid == key->conrelid && key->conkey[i] == key->confkey[i])
				parents->shared = bms_add_member(parents->shared, field->index);
			else
			{
				field->is_reference = true;
				parents->is_own &= !field->is_filtered;
			}
			parents->hashers[i] = hasher_for(field->type.oid, field->type.collation);
			reference->fields = bms_add_member(reference->fields, field->index);
		}
		references = lappend(references, reference);
	}
	return references;
}

static uint64
combine_hashes(const uint64 *hashes, int count)
{
	uint64 hash = 0;

	for (int i = 0; i < count; i++)
		hash = hash_word(hash + hashes[i]);
	return hash;
}

static int
compare_hashes(const void *a, const void *b)
{
	return COMPARE(*(const uint64 *) a, *(const uint64 *) b);
}

static const char *
parent_column(const Parents *parents, int i)
{
	return quote_identifier(get_attname(parents->key.confrelid, parents->key.confkey[i], false));
}

static SPIPlanPtr
prepare_search(const Draft *draft, const Parents *parents)
{
	const ForeignKeyCacheInfo *key = &parents->key;
	StringInfo query = makeStringInfo();
	Oid types[INDEX_MAX_KEYS];

	appendStringInfo(query, "SELECT true FROM %s WHERE true", lookup_from(key->confrelid));
	for (int i = 0; i < key->nkeys; i++)
	{
		types[i] = key_field(draft, parents, i)->type.oid;
		appendStringInfoString(query, " AND ");
		generate_operator_clause(query, parent_column(parents, i),
								 get_atttype(key->confrelid, key->confkey[i]), key->conpfeqop[i],
								 psprintf("$%d", i + 1), types[i]);
	}
	return lookup_prepare(query->data, key->nkeys, types);
}

/* In the key's order, so that a seed gives the same rows wherever the parents lie on disk. */
static Found
select_parents(const Draft *draft, const Parents *parents, int64 limit)
{
	StringInfo columns = makeStringInfo();
	StringInfo present = makeStringInfo();
	StringInfo order = makeStringInfo();

	for (int i = 0; i < parents->key.nkeys; i++)
	{
		const ColumnType *type = &key_field(draft, parents, i)->type;
		const char *name = parent_column(parents, i);

		appendStringInfo(
			columns, "%sp.%s::%s", i > 0 ? ", " : "", name,
			format_type_extended(type->oid, type->typmod,
								 FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY));
		appendStringInfo(present, "%sp.%s IS NOT NULL", i > 0 ? " AND " : "", name);
		appendStringInfo(order, "%sp.%s", i > 0 ? ", " : "", name);
	}

	const char *query =
		psprintf("SELECT %s FROM %s p WHERE %s ORDER BY %s LIMIT " INT64_FORMAT, columns->data,
				 lookup_from(parents->key.confrelid), present->data, order->data, limit);

	return lookup_run(lookup_prepare(query, 0, NULL), NULL, NULL, 0);
}

static Parents *
parents_of(const Draft *draft, const Reference *reference)
{
	Parents *parents = reference->parents;
	int nkeys = parents->key.nkeys;

	if (parents->is_loaded)
		return parents;

	MemoryContext caller = MemoryContextSwitchTo(draft->context);
	int64 limit = MOST_PARENTS + (reference->is_unique ? 2 * Min(draft->rows, PG_INT32_MAX) : 0);
	Found found = parents->is_own ? (Found){0, palloc0(sizeof(Datum) * MOST_OWN_PARENTS * nkeys)}
								  : select_parents(draft, parents, limit);
	size_t room = parents->is_own ? MOST_OWN_PARENTS : found.count;

	parents->count = found.count;
	parents->values = found.values;
	parents->hashes = palloc_extended(room * nkeys * sizeof(uint64), MCXT_ALLOC_HUGE);
	parents->sorted = palloc_extended(room * sizeof(uint64), MCXT_ALLOC_HUGE);
	for (int64 row = 0; row < found.count; row++)
	{
		uint64 *hashes = parents->hashes + row * nkeys;

		for (int i = 0; i < nkeys; i++)
			hashes[i] = hasher_hash(&parents->hashers[i], found.values[row * nkeys + i]);
		parents->sorted[row] = combine_hashes(hashes, nkeys);
	}
	qsort(parents->sorted, found.count, sizeof(uint64), compare_hashes);
	if (found.count == limit)
		parents->others = prepare_search(draft, parents);
	parents->is_loaded = true;
	MemoryContextSwitchTo(caller);
	return parents;
}

static bool
has_parent(const Draft *draft, const Parents *parents, uint64 hash)
{
	Datum arguments[INDEX_MAX_KEYS];

	if (parents->is_own)
		return false;
	if (bsearch(&hash, parents->sorted, parents->count, sizeof(uint64), compare_hashes) != NULL)
		return true;
	for (int i = 0; i < parents->key.nkeys; i++)
		arguments[i] = draft->values[key_field(draft, parents, i)->index];
	return parents->others != NULL && lookup_run(parents->others, arguments, NULL, 1).count > 0;
}

/* False if the parent's key is one that the model must not show. */
static bool
adopt(Draft *draft, const Parents *parents, int64 row)
{
	bool is_allowed = true;

	for (int i = 0; i < parents->key.nkeys; i++)
	{
		Field *field = key_field(draft, parents, i);

		field_set(draft, field, parents->values[row * parents->key.nkeys + i], false,
				  ORIGIN_PARENT);
		is_allowed &= !field_is_forbidden(draft, field);
	}
	return is_allowed;
}

/* Picks a parent that agrees with the fields that earlier keys have settled. */
static bool
pick(Draft *draft, const Parents *parents, const Bitmapset *settled, const uint64 *hashes,
	 Random *random)
{
	int nkeys = parents->key.nkeys;

	for (int64 tries = 0; parents->count > 0 && tries < LEAST_PICKS + 4 * parents->count; tries++)
	{
		int64 row = random_below(random, parents->count);
		bool agrees = true;

		for (int i = 0; i < nkeys && agrees; i++)
			agrees = hashes[i] == parents->hashes[row * nkeys + i] ||
					 !bms_is_member(parents->key.conkey[i] - 1, settled);
		if (agrees && adopt(draft, parents, row))
			return true;
	}
	return false;
}

/* Without a parent the key must be NULL or, for the first of a table's own rows, the row's own. */
static bool
do_without(Draft *draft, const Parents *parents, const Bitmapset *settled)
{
	const ForeignKeyCacheInfo *key = &parents->key;
	int nulls = 0;

	for (int i = 0; i < key->nkeys; i++)
	{
		Field *field = key_field(draft, parents, i);

		if (field->not_null || bms_is_member(field->index, settled))
			continue;
		field_set(draft, field, 0, true, ORIGIN_PARENT);
		nulls++;
	}
	if (nulls >= (parents->is_full_match ? key->nkeys : 1))
		return true;
	for (int i = 0; i < key->nkeys && parents->is_own; i++)
		field_set(draft, key_field(draft, parents, i), draft->values[key->confkey[i] - 1],
				  draft->nulls[key->confkey[i] - 1], ORIGIN_PARENT);
	return parents->is_own;
}

static bool
settle(Draft *draft, const Reference *reference, const Bitmapset *settled)
{
	const Parents *parents = reference->parents;
	int nkeys = parents->key.nkeys;
	uint64 hashes[INDEX_MAX_KEYS] = {0};
	int origins[ORIGIN_PARENT + 1] = {0};
	int nulls = 0;

	for (int i = 0; i < nkeys; i++)
	{
		const Field *field = key_field(draft, parents, i);

		origins[field->origin]++;
		if (draft->nulls[field->index])
			nulls++;
		else
			hashes[i] = hasher_hash(&parents->hashers[i], draft->values[field->index]);
	}
	if (nulls >= (parents->is_full_match ? nkeys : 1) ||
		(parents->is_own && origins[ORIGIN_PARENT] == nkeys &&
		 !bms_overlap(settled, reference->fields)))
		return true;
	parents = parents_of(draft, reference);

	uint64 hash = combine_hashes(hashes, nkeys);

	if (nulls == 0 && origins[ORIGIN_INVENTED] == 0 && has_parent(draft, parents, hash))
		return true;

	/* A common value always goes to the same parent, and so keeps its share. */
	bool is_common = origins[ORIGIN_SHOWN] == nkeys && !reference->is_unique;

	return pick(draft, parents, settled, hashes, is_common ? &(Random){hash} : &draft->random) ||
		   do_without(draft, parents, settled);
}

const Reference *
references_settle(Draft *draft, const List *references)
{
	Bitmapset *settled = NULL;
	ListCell *cell;

	foreach(cell, references)
	{
		const Reference *reference = lfirst(cell);
		bool is_null = false;

		if (!settle(draft, reference, bms_union(settled, reference->parents->shared)))
			return reference;
		for (int i = -1; (i = bms_next_member(reference->fields, i)) >= 0;)
			is_null |= draft->nulls[i];
		if (!is_null)
			settled = bms_add_members(settled, reference->fields);
	}
	return NULL;
}

bool
reference_walk(Draft *draft, const Reference *reference)
{
	Parents *parents = parents_of(draft, reference);
	int64 end = parents->is_own ? parents->recorded : parents->count;

	parents->walked = Max(parents->walked, end - parents->count);
	while (parents->walked < end)
		if (adopt(draft, parents, parents->walked++ % parents->count))
			return true;
	return false;
}

void
references_record(const Draft *draft, const List *references)
{
	ListCell *cell;

	foreach(cell, references)
	{
		const ForeignKeyCacheInfo *key = &((Reference *) lfirst(cell))->parents->key;
		bool is_parent = ((Reference *) lfirst(cell))->parents->is_own;

		for (int i = 0; i < key->nkeys && is_parent; i++)
			is_parent = !draft->nulls[key->confkey[i] - 1];
		if (!is_parent)
			continue;

		Parents *parents = parents_of(draft, lfirst(cell));
		int64 at = parents->recorded++ % MOST_OWN_PARENTS * key->nkeys;
		MemoryContext caller = MemoryContextSwitchTo(draft->context);

		for (int i = 0; i < key->nkeys; i++, at++)
		{
			Form_pg_attribute column = draft->fields[key->confkey[i] - 1].attribute;

			if (!column->attbyval && parents->values[at] != 0)
				pfree(DatumGetPointer(parents->values[at]));
			parents->values[at] =
				datumCopy(draft->values[column->attnum - 1], column->attbyval, column->attlen);
			parents->hashes[at] = hasher_hash(&parents->hashers[i], parents->values[at]);
		}
		parents->count = Min(parents->recorded, MOST_OWN_PARENTS);
		MemoryContextSwitchTo(caller);
	}
}
