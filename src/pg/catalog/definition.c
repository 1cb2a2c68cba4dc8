#include "postgres.h"

#include "pg/catalog/definition.h"

#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"

#include "pg/base/text_list.h"
#include "pg/catalog/catalog.h"
#include "pg/catalog/members.h"
#include "pg/catalog/privileges.h"
#include "pg/catalog/readers.h"

enum
{
	DEFINITION_ID,
	DEFINITION_NAME,
	DEFINITION_SOURCE,
	DEFINITION_KIND,
	DEFINITION_COLUMNS,
	DEFINITION_INPUTS,
	DEFINITION_OPTIONS,
	DEFINITION_BASE_TABLES,
	DEFINITION_BASE_COLUMNS,
	DEFINITION_READERS,
	DEFINITION_FIELDS
};

const ModelKind *
definition_kind(const char *name)
{
	const ModelKind *kind = model_kind_find(name);
	List *names = NIL;

	if (kind != NULL)
		return kind;
	for (const ModelKind *const *known = model_kinds; *known != NULL; known++)
		names = lappend(names, pstrdup((*known)->name));
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("unknown model kind \"%s\"", name),
			errhint("The kinds are: %s.", text_list_join(names)));
}

void
definition_report_unable(const Definition *definition, const char *lack, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("model \"%s\" of kind %s %s", definition->name, definition->kind->name, lack),
			hint != NULL ? errhint("%s", hint) : 0);
}

void
definition_report_dropped(const char *name)
{
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("model \"%s\" was dropped meanwhile", name));
}

Base *
bases_find(const List *bases, Oid table)
{
	ListCell *cell;

	foreach(cell, bases)
		if (((Base *) lfirst(cell))->table == table)
			return lfirst(cell);
	return NULL;
}

List *
bases_add(List *bases, Oid table, const Bitmapset *attnums)
{
	Base *base = bases_find(bases, table);

	if (base == NULL)
	{
		bases = lappend(bases, base = palloc0(sizeof(Base)));
		base->table = table;
	}
	base->attnums = bms_add_members(base->attnums, attnums);
	return bases;
}

/* Two arrays hold pairs of a table and a column.  Each table first comes with column 0. */
static List *
read_bases(const CatalogScan *scan)
{
	ArrayType *tables = DatumGetArrayTypeP(scan->values[DEFINITION_BASE_TABLES]);
	ArrayType *columns = DatumGetArrayTypeP(scan->values[DEFINITION_BASE_COLUMNS]);
	List *bases = NIL;

	for (int i = 0; i < ArrayGetNItems(ARR_NDIM(tables), ARR_DIMS(tables)); i++)
	{
		int32 attnum = ((int32 *) ARR_DATA_PTR(columns))[i];

		bases = bases_add(bases, ((Oid *) ARR_DATA_PTR(tables))[i],
						  attnum > 0 ? bms_make_singleton(attnum) : NULL);
	}
	return bases;
}

static void
write_bases(const List *bases, Datum *values)
{
	ArrayBuildState *tables = initArrayResult(OIDOID, CurrentMemoryContext, false);
	ArrayBuildState *columns = initArrayResult(INT4OID, CurrentMemoryContext, false);
	ListCell *cell;

	foreach(cell, bases)
	{
		const Base *base = lfirst(cell);

		for (int attnum = 0; attnum >= 0; attnum = bms_next_member(base->attnums, attnum))
		{
			accumArrayResult(tables, ObjectIdGetDatum(base->table), false, OIDOID,
							 CurrentMemoryContext);
			accumArrayResult(columns, Int32GetDatum(attnum), false, INT4OID, CurrentMemoryContext);
		}
	}
	values[DEFINITION_BASE_TABLES] = makeArrayResult(tables, CurrentMemoryContext);
	values[DEFINITION_BASE_COLUMNS] = makeArrayResult(columns, CurrentMemoryContext);
}

static bool
has_base_among(const List *bases, const List *tables)
{
	ListCell *cell;

	foreach(cell, tables)
		if (bases_find(bases, lfirst_oid(cell)) != NULL)
			return true;
	return false;
}

/* `sources` NIL means any table.  Models of a kind that this library lacks are passed over. */
static List *
read_definitions(CatalogScan *scan, const List *sources, bool or_bases)
{
	List *definitions = NIL;

	while (catalog_next(scan))
	{
		Oid source = DatumGetObjectId(scan->values[DEFINITION_SOURCE]);
		List *bases = read_bases(scan);

		if (sources != NIL && !list_member_oid(sources, source) &&
			!(or_bases && has_base_among(bases, sources)))
			continue;

		Definition *definition = palloc(sizeof(Definition));

		*definition = (Definition){DatumGetInt32(scan->values[DEFINITION_ID]),
								   catalog_get_text(scan, DEFINITION_NAME),
								   source,
								   model_kind_find(catalog_get_text(scan, DEFINITION_KIND)),
								   text_list_from_array(scan->values[DEFINITION_COLUMNS]),
								   text_list_from_array(scan->values[DEFINITION_INPUTS]),
								   DatumGetJsonbPCopy(scan->values[DEFINITION_OPTIONS]),
								   bases,
								   DatumGetObjectId(scan->values[DEFINITION_READERS])};
		definition->options = readers_respell(definition->options, definition->readers);
		if (definition->kind != NULL)
			definitions = lappend(definitions, definition);
	}
	catalog_end(scan);
	return definitions;
}

static List *
list_on_any(const List *sources, bool or_bases)
{
	return catalog_exists()
			   ? read_definitions(catalog_scan(TABLE_DEFINITION, NULL, 0, NULL), sources, or_bases)
			   : NIL;
}

List *
definition_list(void)
{
	return list_on_any(NIL, false);
}

static List *
without_private(List *definitions)
{
	ListCell *cell;

	foreach(cell, definitions)
		if (((Definition *) lfirst(cell))->kind->privacy != NULL)
			definitions = foreach_delete_current(definitions, cell);
	return definitions;
}

List *
definition_list_all_on(Oid source)
{
	return list_on_any(list_make1_oid(source), false);
}

List *
definition_list_following(Oid table)
{
	return without_private(list_on_any(list_make1_oid(table), true));
}

List *
definition_list_on(Oid source)
{
	return without_private(definition_list_all_on(source));
}

List *
definition_list_reading(Oid table)
{
	return without_private(list_on_any(table_lineage(table), true));
}

Definition *
definition_by_id(int32 id)
{
	List *found = catalog_exists()
					  ? read_definitions(catalog_scan_model(TABLE_DEFINITION, NULL, id), NIL, false)
					  : NIL;

	return found != NIL ? linitial(found) : NULL;
}

/* People give a model's table or kind for its name. */
static void
report_no_such_model(const List *definitions, const char *name)
{
	List *meant = NIL;
	ListCell *cell;

	foreach(cell, definitions)
	{
		const Definition *definition = lfirst(cell);
		const char *table = get_rel_name(definition->source);

		if (table != NULL &&
			(pg_strcasecmp(name, table) == 0 || pg_strcasecmp(name, definition->name) == 0 ||
			 pg_strcasecmp(name, definition->kind->name) == 0) &&
			may_read_columns(definition->source, definition_attnums(definition), GetUserId()))
			meant = lappend(meant, psprintf("'%s'", definition->name));
	}
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("model \"%s\" does not exist", name),
			meant != NIL ? errhint("Give the model's own name: %s.", text_list_join(meant))
						 : errhint("The view unlearn.models lists the models by name."));
}

Definition *
definition_by_name(const char *name, bool missing_ok)
{
	List *definitions = definition_list();
	ListCell *cell;

	if (name == NULL)
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("the model's name cannot be NULL"));
	foreach(cell, definitions)
		if (strcmp(((Definition *) lfirst(cell))->name, name) == 0)
			return lfirst(cell);
	if (!missing_ok)
		report_no_such_model(definitions, name);
	return NULL;
}

Bitmapset *
definition_attnums(const Definition *definition)
{
	Bitmapset *attnums = NULL;
	ListCell *cell;

	foreach(cell, definition->inputs)
	{
		AttrNumber attnum = get_attnum(definition->source, lfirst(cell));

		if (attnum > 0)
			attnums = bms_add_member(attnums, attnum);
	}
	return attnums;
}

bool
definition_is_of_view(const Definition *definition)
{
	return get_rel_relkind(definition->source) == RELKIND_VIEW;
}

List *
definition_tables(const Definition *definition)
{
	List *tables = definition_is_of_view(definition) ? NIL : list_make1_oid(definition->source);
	ListCell *cell;

	foreach(cell, definition->bases)
		tables = list_append_unique_oid(tables, ((Base *) lfirst(cell))->table);
	return tables;
}

void
definition_invalidate(const Definition *definition)
{
	ListCell *cell;

	CacheInvalidateRelcacheByRelid(definition->source);
	foreach(cell, definition->bases)
		if (get_rel_name(((Base *) lfirst(cell))->table) != NULL)
			CacheInvalidateRelcacheByRelid(((Base *) lfirst(cell))->table);
}

void
definition_store(const Definition *definition)
{
	bool nulls[DEFINITION_FIELDS] = {0};
	Datum values[DEFINITION_FIELDS] = {
		Int32GetDatum(definition->id),           CStringGetTextDatum(definition->name),
		ObjectIdGetDatum(definition->source),    CStringGetTextDatum(definition->kind->name),
		text_list_to_array(definition->columns), text_list_to_array(definition->inputs),
		JsonbPGetDatum(definition->options)};

	write_bases(definition->bases, values);
	values[DEFINITION_READERS] = ObjectIdGetDatum(readers_resolve(definition->options));
	catalog_put(TABLE_DEFINITION, definition->id, values, nulls);
	definition_invalidate(definition);
}
