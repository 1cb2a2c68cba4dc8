#include "postgres.h"

#include "pg/catalog/definition.h"

#include "catalog/partition.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"

#include "pg/base/text_list.h"
#include "pg/catalog/catalog.h"

enum
{
	DEFINITION_ID,
	DEFINITION_NAME,
	DEFINITION_SOURCE,
	DEFINITION_KIND,
	DEFINITION_COLUMNS,
	DEFINITION_INPUTS,
	DEFINITION_OPTIONS,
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

/* `sources` NIL means any table.  Models of a kind that this library lacks are passed over. */
static List *
read_definitions(CatalogScan *scan, const List *sources)
{
	List *definitions = NIL;

	while (catalog_next(scan))
	{
		Oid source = DatumGetObjectId(scan->values[DEFINITION_SOURCE]);

		if (sources != NIL && !list_member_oid(sources, source))
			continue;

		Definition *definition = palloc(sizeof(Definition));

		*definition = (Definition){DatumGetInt32(scan->values[DEFINITION_ID]),
								   catalog_get_text(scan, DEFINITION_NAME),
								   source,
								   model_kind_find(catalog_get_text(scan, DEFINITION_KIND)),
								   text_list_from_array(scan->values[DEFINITION_COLUMNS]),
								   text_list_from_array(scan->values[DEFINITION_INPUTS]),
								   DatumGetJsonbPCopy(scan->values[DEFINITION_OPTIONS])};
		if (definition->kind != NULL)
			definitions = lappend(definitions, definition);
	}
	catalog_end(scan);
	return definitions;
}

static List *
list_on_any(const List *sources)
{
	return catalog_exists()
			   ? read_definitions(catalog_scan(TABLE_DEFINITION, NULL, 0, NULL), sources)
			   : NIL;
}

List *
definition_list(void)
{
	return list_on_any(NIL);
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
	return list_on_any(list_make1_oid(source));
}

List *
definition_list_on(Oid source)
{
	return without_private(definition_list_all_on(source));
}

List *
definition_list_reading(Oid table)
{
	return without_private(list_on_any(
		lappend_oid(get_rel_relispartition(table) ? get_partition_ancestors(table) : NIL, table)));
}

Definition *
definition_by_id(int32 id)
{
	List *found = catalog_exists()
					  ? read_definitions(catalog_scan_model(TABLE_DEFINITION, NULL, id), NIL)
					  : NIL;

	return found != NIL ? linitial(found) : NULL;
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
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("model \"%s\" does not exist", name),
				errhint("The view unlearn.models lists the models by name."));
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

void
definition_store(const Definition *definition)
{
	bool nulls[DEFINITION_FIELDS] = {0};
	Datum values[DEFINITION_FIELDS] = {
		Int32GetDatum(definition->id),           CStringGetTextDatum(definition->name),
		ObjectIdGetDatum(definition->source),    CStringGetTextDatum(definition->kind->name),
		text_list_to_array(definition->columns), text_list_to_array(definition->inputs),
		JsonbPGetDatum(definition->options)};

	catalog_put(TABLE_DEFINITION, definition->id, values, nulls);
	CacheInvalidateRelcacheByRelid(definition->source);
}
