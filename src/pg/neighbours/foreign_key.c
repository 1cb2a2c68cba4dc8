#include "postgres.h"

#include "pg/neighbours/foreign_key.h"

#include "access/table.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/typcache.h"

#include "pg/base/text_list.h"

static List *
names_of(Oid table, const AttrNumber *attnums, int count)
{
	List *names = NIL;

	for (int i = 0; i < count; i++)
		names = lappend(names, get_attname(table, attnums[i], false));
	return names;
}

static List *
keys_between(Oid child, Oid parent, bool to_parent)
{
	Relation table = table_open(child, AccessShareLock);
	List *constraints = copyObject(RelationGetFKeyList(table));
	List *keys = NIL;
	ListCell *cell;

	table_close(table, NoLock);
	foreach(cell, constraints)
	{
		const ForeignKeyCacheInfo *constraint = lfirst(cell);

		if (constraint->confrelid != parent)
			continue;

		List *referring = names_of(child, constraint->conkey, constraint->nkeys);
		List *referred = names_of(parent, constraint->confkey, constraint->nkeys);
		ForeignKey *key = palloc(sizeof(ForeignKey));

		*key = to_parent ? (ForeignKey){true, referring, referred}
						 : (ForeignKey){false, referred, referring};
		keys = lappend(keys, key);
	}
	return keys;
}

static List *
modelled_keys(const Definition *definition, const List *keys)
{
	List *modelled = NIL;
	ListCell *key;
	ListCell *cell;

	foreach(key, keys)
	{
		bool has_all = true;

		foreach(cell, ((ForeignKey *) lfirst(key))->own_columns)
			has_all &= text_list_find(definition->columns, lfirst(cell)) >= 0;
		if (has_all)
			modelled = lappend(modelled, lfirst(key));
	}
	return modelled;
}

/* One type for all those whose values can be matched; InvalidOid if models cannot hold it. */
static ColumnType
key_type(Oid table, const char *column)
{
	ColumnType type;

	if (!type_of_attribute(table, get_attnum(table, column), &type))
		type.oid = InvalidOid;
	else if (type.oid == INT2OID || type.oid == INT4OID)
		type.oid = INT8OID;
	else if (type.oid == VARCHAROID)
		type.oid = TEXTOID;
	return type;
}

/* A key is compared as the column that it refers to. */
static ColumnType *
match_types(Oid source, Oid neighbour, const ForeignKey *key)
{
	ColumnType *types = palloc(list_length(key->columns) * sizeof(ColumnType));

	for (int i = 0; i < list_length(key->columns); i++)
	{
		ColumnType own = key_type(source, list_nth(key->own_columns, i));
		ColumnType other = key_type(neighbour, list_nth(key->columns, i));

		if (!OidIsValid(own.oid) || own.oid != other.oid)
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("a model cannot match key \"%s\" with \"%s\" of \"%s\"",
						   (char *) list_nth(key->own_columns, i),
						   (char *) list_nth(key->columns, i), get_rel_name(neighbour)),
					errhint("Make both integers, both text, or of one type that models can hold."));
		types[i] = key->to_parent ? other : own;
	}
	return types;
}

int64_t
foreign_key_word(const Neighbour *neighbour, int key, const Value *value)
{
	const ColumnType *type = &((const ForeignKey *) neighbour->key_context)->types[key];
	TypeCacheEntry *entry = lookup_type_cache(type->oid, TYPECACHE_HASH_EXTENDED_PROC_FINFO);
	Datum datum = type_from_value(type, value);
	Datum hash = FunctionCall2Coll(&entry->hash_extended_proc_finfo, type->collation, datum,
								   Int64GetDatum(0));

	pfree(DatumGetPointer(datum));

	/* PostgreSQL's hash of a numeric leaves out its sign. */
	return DatumGetInt64(hash) + (type->is_number && value->number < 0);
}

ForeignKey *
foreign_key_find(const Definition *definition, Oid neighbour)
{
	Oid source = definition->source;
	List *keys =
		list_concat(keys_between(source, neighbour, true), keys_between(neighbour, source, false));

	if (neighbour == source)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("option \"complete\" cannot name the incomplete table \"%s\" itself",
					   get_rel_name(source)));
	if (keys == NIL)
		ereport(ERROR, errcode(ERRCODE_INVALID_FOREIGN_KEY),
				errmsg("no foreign key links \"%s\" and \"%s\"", get_rel_name(source),
					   get_rel_name(neighbour)),
				errhint("Add one. It may be NOT VALID, if some rows refer to missing ones."));
	if (list_length(keys) > 1)
		keys = modelled_keys(definition, keys);
	if (list_length(keys) != 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_FOREIGN_KEY),
				errmsg("several foreign keys link \"%s\" and \"%s\"", get_rel_name(source),
					   get_rel_name(neighbour)),
				errhint("List the columns of just one of them in columns."));

	ForeignKey *key = linitial(keys);

	key->types = match_types(source, neighbour, key);
	return key;
}
