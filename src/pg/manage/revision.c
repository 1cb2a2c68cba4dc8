#include "postgres.h"

#include "pg/manage/revision.h"

#include "access/table.h"
#include "access/xact.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#include "pg/base/attempt.h"
#include "pg/base/locks.h"
#include "pg/base/text_list.h"
#include "pg/capture/outdating.h"
#include "pg/catalog/columns.h"
#include "pg/catalog/model_options.h"
#include "pg/catalog/queue.h"
#include "pg/filter/workload.h"
#include "pg/manage/bases.h"
#include "pg/manage/needs.h"
#include "pg/manage/removal.h"
#include "pg/neighbours/complete.h"

typedef struct Revision
{
	Relation table;
	const Definition *before;
	Definition after;
	const char *old_name;
	const char *new_name;
	const char *column; /* being revised: its old spelling, and then its new one */
	const ViewJoin *join;
	Expr *expression; /* of that column, if it was parsed beforehand */
} Revision;

static void
require_needs(void *definition)
{
	needs_require(definition);
}

static void
analyse_source(void *argument)
{
	Revision *revision = argument;

	revision->join = join_of(revision->table);
}

static void
store_revision(void *definition)
{
	/* A neighbour may have gained columns since, which the stored model lacks. */
	if (bases_revise(definition) && definition_has_neighbours(definition))
		model_reset(definition, REASON_COLUMNS);
}

/* Says whether the step failed, in which case the model is gone. */
static bool
gives_up(const Definition *definition, void (*step)(void *argument), void *argument)
{
	const ErrorData *error = attempt(step, argument);

	if (error == NULL)
		return false;

	/* A command that cannot have its locks now can be tried again, and need not cost the model. */
	if (is_contention(error->sqlerrcode))
		ReThrowError(unconstify(ErrorData *, error));
	ereport(NOTICE, errmsg("dropping model \"%s\": %s", definition->name, error->message));
	model_remove(definition);
	return true;
}

static void
revise_column(void *argument)
{
	Revision *revision = argument;
	const char *text = revision->column;
	Expr *expression;

	if (revision->expression != NULL)
		expression = revision->expression;
	else if (text_list_find(revision->before->inputs, text) < 0)
		expression =
			shape_parse_stored(revision->table, text, revision->old_name, revision->new_name);
	else
		expression = shape_parse_stored(revision->table, quote_identifier(text), revision->old_name,
										revision->new_name);
	revision->column = columns_append(&revision->after, revision->join, expression);
}

/* Stores the definition with each column spelled anew or, if it no longer works, left out. */
static void
revise(const Definition *definition, const char *old_name, const char *new_name,
	   const List *expressions)
{
	bool means_the_same = old_name != NULL || expressions != NIL;
	List *spellings = NIL;
	ListCell *cell;

	model_lock(definition->id);
	if ((definition = definition_by_id(definition->id)) == NULL)
		return;

	Revision revision = {table_open(definition->source, AccessShareLock), definition, *definition,
						 old_name, new_name};

	if (gives_up(definition, analyse_source, &revision))
	{
		table_close(revision.table, NoLock);
		return;
	}
	revision.after.columns = revision.after.inputs = NIL;
	foreach(cell, definition->columns)
	{
		revision.column = lfirst(cell);
		if (expressions != NIL)
			revision.expression = list_nth(expressions, foreach_current_index(cell));
		if (attempt(revise_column, &revision) != NULL)
		{
			ereport(NOTICE,
					errmsg("model \"%s\" loses column \"%s\"", definition->name, revision.column));
			revision.column = NULL;
		}
		spellings = lappend(spellings, unconstify(char *, revision.column));
	}
	table_close(revision.table, NoLock);
	revision.after.options = options_follow_columns(definition, spellings);
	if (revision.after.columns == NIL || attempt(require_needs, &revision.after) != NULL)
	{
		ereport(NOTICE,
				errmsg("dropping model \"%s\", which has no %s left", definition->name,
					   revision.after.columns == NIL ? "column" : needs_describe(&revision.after)));
		model_remove(definition);
		return;
	}
	workload_revise(&revision.after, old_name, new_name);
	if (gives_up(definition, store_revision, &revision.after))
		return;
	if (!means_the_same || list_length(revision.after.columns) < list_length(spellings))
		model_reset(definition, revision.join != NULL ? "the view was replaced" : REASON_COLUMNS);
	CommandCounterIncrement();
}

void
columns_rename(const Definition *definition, const char *old_name, const char *new_name)
{
	revise(definition, old_name, new_name, NIL);
}

void
columns_respell(const Definition *definition, const List *expressions)
{
	revise(definition, NULL, NULL, expressions);
}

void
columns_repair(const Definition *definition)
{
	revise(definition, NULL, NULL, NIL);
}
