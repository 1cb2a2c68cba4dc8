#include "postgres.h"

#include "pg/manage/renaming.h"

#include "access/relation.h"
#include "nodes/parsenodes.h"
#include "utils/builtins.h"
#include "utils/jsonfuncs.h"
#include "utils/memutils.h"

#include "pg/base/attempt.h"
#include "pg/base/expression.h"
#include "pg/base/locks.h"
#include "pg/base/text_list.h"
#include "pg/catalog/members.h"
#include "pg/catalog/shape.h"
#include "pg/manage/revision.h"

/* A text among a model's options. */
typedef struct Phrase
{
	const char *text;
	Oid table;
	Expr *filter; /* NULL unless it is a filter that may name the thing */
} Phrase;

typedef struct Parsed
{
	Definition *definition;
	const char *name;
	List *expressions; /* one for each column */
	List *phrases;     /* one for each text, in jsonb's order */
	int spelled;       /* of those so far */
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

static bool
mentions(const char *text, const char *name)
{
	return strstr(without_quoting(text), without_quoting(name)) != NULL;
}

/* A stored filter names such things only after these marks.  Options follow columns anyway. */
static bool
is_concerned(const Parsed *parsed, const char *text)
{
	return (strstr(text, "::") != NULL || strstr(text, " COLLATE ") != NULL ||
			strstr(text, ").") != NULL) &&
		   mentions(text, parsed->name) && text_list_find(parsed->definition->columns, text) < 0;
}

static void
add_phrase(void *phrases, char *text, int size)
{
	Phrase *phrase = palloc(sizeof(Phrase));

	*phrase = (Phrase){pnstrdup(text, size)};
	*(List **) phrases = lappend(*(List **) phrases, phrase);
}

static Parsed *
start_parsing(Definition *definition, const char *name)
{
	Parsed *parsed = palloc(sizeof(Parsed));

	*parsed = (Parsed){definition, name};
	iterate_jsonb_values(definition->options, jtiString, (void *) &parsed->phrases, add_phrase);
	return parsed;
}

/* So that the command waits for no table whose models it cannot concern. */
static bool
may_name(const Parsed *parsed)
{
	ListCell *cell;

	foreach(cell, parsed->definition->columns)
		if (text_list_find(parsed->definition->inputs, lfirst(cell)) < 0 &&
			mentions(lfirst(cell), parsed->name))
			return true;
	foreach(cell, parsed->phrases)
		if (is_concerned(parsed, ((Phrase *) lfirst(cell))->text))
			return true;
	return false;
}

static void
parse_phrase(void *argument)
{
	Phrase *phrase = argument;
	Relation table = relation_open(phrase->table, NoLock);

	phrase->filter = shape_parse_stored(table, phrase->text, NULL, NULL);
	relation_close(table, NoLock);
}

static void
parse_model(void *argument)
{
	Parsed *parsed = argument;
	const Shape *shape = shape_of(parsed->definition);
	List *tables = lcons_oid(parsed->definition->source, definition_tables(parsed->definition));
	ListCell *cell;

	for (int i = 0; i < shape->ncolumns; i++)
		parsed->expressions = lappend(parsed->expressions, shape->columns[i].expression);
	foreach(cell, parsed->phrases)
	{
		Phrase *phrase = lfirst(cell);

		if (!is_concerned(parsed, phrase->text))
			continue;
		for (int i = 0; i < list_length(tables) && phrase->filter == NULL; i++)
		{
			phrase->table = list_nth_oid(tables, i);
			(void) attempt(parse_phrase, phrase);
		}
	}
}

/* NULL if the model is gone, or does not work even now. */
static Parsed *
lock_and_parse(const Definition *unlocked, const char *name)
{
	Relation table = try_relation_open(unlocked->source, AccessShareLock);

	if (table == NULL)
		return NULL;
	relation_close(table, NoLock);
	model_members(unlocked, AccessShareLock);
	model_lock(unlocked->id);

	Definition *definition = definition_by_id(unlocked->id);
	Parsed *parsed = definition != NULL ? start_parsing(definition, name) : NULL;

	return parsed != NULL && attempt(parse_model, parsed) == NULL ? parsed : NULL;
}

void
renaming_starts(const Node *statement)
{
	const char *name = old_name_of(statement);
	ListCell *cell;

	if (name == NULL)
		return;

	List *definitions = definition_list();

	started = statement;
	models = NIL;
	foreach(cell, definitions)
	{
		if (!may_name(start_parsing(lfirst(cell), name)))
			continue;

		MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
		Parsed *parsed = lock_and_parse(lfirst(cell), name);

		if (parsed != NULL)
			models = lappend(models, parsed);
		MemoryContextSwitchTo(caller);
	}
}

static text *
spell_phrase(void *argument, char *unused, int size)
{
	Parsed *parsed = argument;
	const Phrase *phrase = list_nth(parsed->phrases, parsed->spelled++);

	return cstring_to_text(
		phrase->filter != NULL ? expression_deparse(phrase->table, phrase->filter) : phrase->text);
}

void
renaming_ends(const Node *statement)
{
	ListCell *cell;

	if (statement != started || old_name_of(statement) == NULL)
		return;
	started = NULL;
	foreach(cell, models)
	{
		Parsed *parsed = lfirst(cell);
		Definition *definition = parsed->definition;

		definition->options =
			transform_jsonb_string_values(definition->options, parsed, spell_phrase);
		definition_store(definition);
		columns_respell(definition, parsed->expressions);
	}
}
