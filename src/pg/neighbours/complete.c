#include "postgres.h"

#include "pg/neighbours/complete.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/varlena.h"

#include "core/source.h"
#include "pg/base/attempt.h"
#include "pg/base/expression.h"
#include "pg/base/locks.h"
#include "pg/base/names.h"
#include "pg/base/text_list.h"
#include "pg/capture/outdating.h"
#include "pg/catalog/columns.h"
#include "pg/catalog/model_options.h"
#include "pg/catalog/privileges.h"
#include "pg/neighbours/foreign_key.h"

#define OPTION_NAME "complete"
#define EXAMPLE "'{\"total_rows\": 10000, \"complete\": {\"hosts\": \"has_all_listings\"}}'"

typedef struct Entries
{
	List *names;
	List *filters;
} Entries;

static Entries
read_entries(const Definition *definition)
{
	JsonbValue *option = options_find_stored(definition->options, OPTION_NAME);
	JsonbIterator *iterator = JsonbIteratorInit(option->val.binary.data);
	Entries entries = {NIL, NIL};
	JsonbIteratorToken token;
	JsonbValue item;

	while ((token = JsonbIteratorNext(&iterator, &item, true)) != WJB_DONE)
	{
		List **list = token == WJB_KEY ? &entries.names : &entries.filters;

		if (token != WJB_KEY && token != WJB_VALUE)
			continue;
		if (item.type != jbvString)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("each filter in option \"" OPTION_NAME "\" must be text"),
					errhint("Write options as in " EXAMPLE "."));
		*list = lappend(*list, pnstrdup(item.val.string.val, item.val.string.len));
	}
	return entries;
}

static void
write_entries(Definition *definition, Entries entries)
{
	Datum object = DirectFunctionCall2(jsonb_object_two_arg, text_list_to_array(entries.names),
									   text_list_to_array(entries.filters));

	definition->options = DatumGetJsonbP(DirectFunctionCall4(
		jsonb_set, JsonbPGetDatum(definition->options),
		text_list_to_array(list_make1(pstrdup(OPTION_NAME))), object, BoolGetDatum(false)));
}

static Relation
open_named(const char *name)
{
	return table_openrv(makeRangeVarFromNameList(textToQualifiedNameList(cstring_to_text(name))),
						AccessShareLock);
}

static void
add_entry(Entries *entries, Relation table, Expr *filter)
{
	char *name = table_qualified_name(RelationGetRelid(table));

	if (text_list_find(entries->names, name) >= 0)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_TABLE),
				errmsg("option \"" OPTION_NAME "\" names \"%s\" twice",
					   RelationGetRelationName(table)));
	entries->names = lappend(entries->names, name);
	entries->filters =
		lappend(entries->filters, expression_deparse(RelationGetRelid(table), filter));
}

static void
require_options(const Definition *definition)
{
	Options options = options_parse(definition);
	const char *size =
		option_find(&options, "missing_rows") != NULL ? "missing_rows" : "total_rows";
	const char *const required[] = {size, OPTION_NAME};
	const Option *biased = option_find(&options, "biased_by");

	if (option_find(&options, "missing_rows") != NULL &&
		option_find(&options, "total_rows") != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("options \"total_rows\" and \"missing_rows\" cannot both be given"),
				errhint("Set one of them to null."));
	for (size_t i = 0; i < lengthof(required); i++)
		if (option_find(&options, required[i]) == NULL)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("a model of kind %s needs the option \"%s\"", definition->kind->name,
						   required[i]),
					errhint("Give the table's true size, and for each complete parent or child "
							"table a filter for its rows whose links are all present: " EXAMPLE
							"."));

	const Shape *shape = shape_of(definition);

	for (int i = 0; biased != NULL && i < biased->count; i++)
		if (shape->columns[(int) biased->numbers[i]].type.scale == SCALE_NONE)
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("column \"%s\" in option \"biased_by\" is not a number or a time",
						   shape->columns[(int) biased->numbers[i]].name),
					errhint("For a category, model an expression such as (kind = 'rare')."));
}

static void
add_key_columns(Definition *definition, const ForeignKey *key)
{
	Relation table = table_open(definition->source, AccessShareLock);
	List *columns = list_copy(definition->columns);
	ListCell *cell;

	foreach(cell, key->own_columns)
		if (text_list_find(columns, lfirst(cell)) < 0)
			columns = lappend(columns, lfirst(cell));
	columns_take(definition, table, columns);
	table_close(table, NoLock);
}

void
complete_take(Definition *definition, bool is_restored)
{
	if (!definition_has_neighbours(definition))
		return;
	require_options(definition);

	Entries given = read_entries(definition);
	Entries spelled = {NIL, NIL};

	if (given.names == NIL || list_length(given.names) > MAX_NEIGHBOURS)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("option \"" OPTION_NAME "\" must name from 1 to %d tables", MAX_NEIGHBOURS),
				errhint("Write options as in " EXAMPLE "."));
	for (int i = 0; i < list_length(given.names); i++)
	{
		Relation table = open_named(list_nth(given.names, i));
		ExpressionText filter = {
			.text = list_nth(given.filters, i), .role = "filter", .is_condition = true};

		if (!is_restored)
			add_key_columns(definition, foreign_key_find(definition, RelationGetRelid(table)));
		add_entry(&spelled, table, expression_parse(table, &filter));
		table_close(table, NoLock);
	}
	if (!is_restored)
		write_entries(definition, spelled);

	Definition linked = *definition;

	linked.bases = complete_bases(definition);
	require_bases_readable(&linked);
}

List *
complete_bases(const Definition *definition)
{
	Entries entries = read_entries(definition);
	List *bases = NIL;

	for (int i = 0; i < list_length(entries.names); i++)
	{
		Relation table = open_named(list_nth(entries.names, i));
		Oid oid = RelationGetRelid(table);
		Bitmapset *attnums = shape_attnums(
			(Node *) shape_parse_stored(table, list_nth(entries.filters, i), NULL, NULL));

		for (AttrNumber attnum = 1; attnum <= RelationGetNumberOfAttributes(table); attnum++)
			if (type_of_attribute(oid, attnum, &(ColumnType){0}))
				attnums = bms_add_member(attnums, attnum);
		if (bms_num_members(attnums) >= MAX_COLUMNS)
			ereport(ERROR, errcode(ERRCODE_TOO_MANY_COLUMNS),
					errmsg("a complete table must have fewer than %d columns", MAX_COLUMNS));
		bases = bases_add(bases, oid, attnums);
		table_close(table, NoLock);
	}
	return bases;
}

const char *
complete_filter(const Definition *definition, int base)
{
	return list_nth(read_entries(definition).filters, base);
}

List *
complete_attributes(const Base *base)
{
	List *names = NIL;

	for (int attnum = -1; (attnum = bms_next_member(base->attnums, attnum)) >= 0;)
		if (type_of_attribute(base->table, (AttrNumber) attnum, &(ColumnType){0}))
			names = lappend(names, get_attname(base->table, (AttrNumber) attnum, false));
	return names;
}

typedef struct Renaming
{
	Definition definition;
	const RenameStmt *column; /* or NULL */
} Renaming;

static Entries
respell(const Renaming *renaming)
{
	const Definition *definition = &renaming->definition;
	Entries spelled = {NIL, NIL};

	for (int i = 0; i < list_length(definition->bases); i++)
	{
		Relation table =
			table_open(((Base *) list_nth(definition->bases, i))->table, AccessShareLock);
		const RenameStmt *column = renaming->column;

		if (column != NULL && expression_of_column(table, column->subname) != NULL)
			column = NULL;
		add_entry(&spelled, table,
				  shape_parse_stored(table, complete_filter(definition, i),
									 column != NULL ? column->subname : NULL,
									 column != NULL ? column->newname : NULL));
		table_close(table, AccessShareLock);
	}
	return spelled;
}

static void
store_respelled(void *argument)
{
	Renaming *renaming = argument;
	Definition *definition = &renaming->definition;
	Entries spelled = respell(renaming);
	List *bases = NIL;
	ListCell *cell;

	write_entries(definition, spelled);

	/* jsonb orders the new names in its own way, and the bases must keep step. */
	List *names = read_entries(definition).names;
	bool reordered = false;

	foreach(cell, names)
	{
		int earlier = text_list_find(spelled.names, lfirst(cell));

		reordered |= earlier != list_length(bases);
		bases = lappend(bases, list_nth(definition->bases, earlier));
	}
	definition->bases = bases;
	definition_store(definition);
	if (reordered)
		model_reset(definition, "a table that it reads was renamed");
	CommandCounterIncrement();
}

/* Takes no lock, so that renaming something else never waits for a model or its tables. */
static bool
is_outdated(const Definition *definition, const RenameStmt *column)
{
	List *names = read_entries(definition).names;

	for (int i = 0; i < list_length(definition->bases); i++)
	{
		Oid table = ((Base *) list_nth(definition->bases, i))->table;
		char *name = get_rel_name(table);
		char *schema = get_namespace_name(get_rel_namespace(table));

		if (name == NULL || schema == NULL)
			return false;
		if (strcmp(quote_qualified_identifier(schema, name), list_nth(names, i)) != 0 ||
			(column != NULL && get_attnum(table, column->subname) == InvalidAttrNumber &&
			 get_attnum(table, column->newname) != InvalidAttrNumber))
			return true;
	}
	return false;
}

void
complete_follow_rename(const Definition *definition, const Node *statement)
{
	const RenameStmt *rename = IsA(statement, RenameStmt) ? (const RenameStmt *) statement : NULL;
	bool of_column = rename != NULL && (rename->renameType == OBJECT_COLUMN ||
										rename->renameType == OBJECT_ATTRIBUTE);

	if (!definition_has_neighbours(definition) ||
		(rename == NULL && !IsA(statement, AlterObjectSchemaStmt)) ||
		!is_outdated(definition, of_column ? rename : NULL))
		return;
	model_lock(definition->id);
	if ((definition = definition_by_id(definition->id)) != NULL &&
		attempt(store_respelled, &(Renaming){*definition, of_column ? rename : NULL}) != NULL)
		ereport(NOTICE,
				errmsg("option \"" OPTION_NAME "\" of model \"%s\" no longer fits its tables",
					   definition->name),
				errhint("Set it again with unlearn.alter_model."));
}
