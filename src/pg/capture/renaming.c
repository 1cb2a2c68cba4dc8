#include "postgres.h"

#include "pg/capture/renaming.h"

#include "access/relation.h"
#include "nodes/parsenodes.h"
#include "utils/memutils.h"

#include "pg/base/attempt.h"
#include "pg/base/locks.h"
#include "pg/base/text_list.h"
#include "pg/capture/triggers.h"
#include "pg/catalog/shape.h"
#include "pg/manage/columns.h"

typedef struct Parsed
{
	const Definition *definition;
	List *expressions; /* one for each column */
} Parsed;

/* The latest such command to start, and its models, in TopTransactionContext. */
static const Node *started;
static List *models;

static const char *
name_of_object(ObjectType type, Node *object)
{
	bool can_be_named = type == OBJECT_TYPE || type == OBJECT_DOMAIN || type == OBJECT_COLLATION ||
						type == OBJECT_TSCONFIGURATION;

	return can_be_named ? strVal(llast(castNode(List, object))) : NULL;
}

/* NULL unless the command renames or moves something that an expression can name. */
static const char *
old_name_of(const Node *statement)
{
	if (IsA(statement, AlterEnumStmt))
		return ((const AlterEnumStmt *) statement)->oldVal;
	if (IsA(statement, AlterObjectSchemaStmt))
	{
		const AlterObjectSchemaStmt *move = (const AlterObjectSchemaStmt *) statement;

		return name_of_object(move->objectType, move->object);
	}
	if (!IsA(statement, RenameStmt))
		return NULL;

	const RenameStmt *rename = (const RenameStmt *) statement;

	if (rename->renameType == OBJECT_SCHEMA || rename->renameType == OBJECT_ATTRIBUTE)
		return rename->subname;
	return name_of_object(rename->renameType, rename->object);
}

static char *
without_quoting(const char *text)
{
	char *bare = palloc0(strlen(text) + 1);

	for (char *at = bare; *text != '\0'; text++)
		if (strchr("'\"\\", *text) == NULL)
			*at++ = *text;
	return bare;
}

/* So that the command waits for no table whose models it cannot concern. */
static bool
may_name(const Definition *definition, const char *name)
{
	ListCell *cell;

	foreach(cell, definition->columns)
		if (text_list_find(definition->inputs, lfirst(cell)) < 0 &&
			strstr(without_quoting(lfirst(cell)), without_quoting(name)) != NULL)
			return true;
	return false;
}

static void
parse_columns(void *argument)
{
	Parsed *parsed = argument;
	Relation table = relation_open(parsed->definition->source, NoLock);
	const Shape *shape = shape_resolve(table, parsed->definition);

	relation_close(table, NoLock);
	for (int i = 0; i < shape->ncolumns; i++)
		parsed->expressions = lappend(parsed->expressions, shape->columns[i].expression);
}

/* NULL if the model is gone, or does not work even now. */
static Parsed *
lock_and_parse(const Definition *definition)
{
	Relation table = try_relation_open(definition->source, AccessShareLock);
	Parsed *parsed = palloc0(sizeof(Parsed));

	if (table == NULL)
		return NULL;
	relation_close(table, NoLock);
	model_members(definition, AccessShareLock);
	model_lock(definition->id);
	parsed->definition = definition_by_id(definition->id);
	return parsed->definition != NULL && attempt(parse_columns, parsed) == NULL ? parsed : NULL;
}

void
renaming_starts(const Node *statement)
{
	const char *name = old_name_of(statement);
	ListCell *cell;

	if (name == NULL)
		return;

	List *definitions = definition_list();
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	started = statement;
	models = NIL;
	foreach(cell, definitions)
	{
		Parsed *parsed = may_name(lfirst(cell), name) ? lock_and_parse(lfirst(cell)) : NULL;

		if (parsed != NULL)
			models = lappend(models, parsed);
	}
	MemoryContextSwitchTo(caller);
}

void
renaming_ends(const Node *statement)
{
	ListCell *cell;

	if (statement != started || old_name_of(statement) == NULL)
		return;
	started = NULL;
	foreach(cell, models)
		columns_respell(((Parsed *) lfirst(cell))->definition,
						((Parsed *) lfirst(cell))->expressions);
}
