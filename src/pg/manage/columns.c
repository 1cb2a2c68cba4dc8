#include "postgres.h"

#include "pg/manage/columns.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "pg/base/attempt.h"
#include "pg/base/effort.h"
#include "pg/base/expression.h"
#include "pg/base/locks.h"
#include "pg/base/text_list.h"
#include "pg/catalog/model_options.h"
#include "pg/catalog/queue.h"
#include "pg/catalog/shape.h"
#include "pg/filter/workload.h"
#include "pg/manage/bases.h"
#include "pg/manage/lifecycle.h"
#include "pg/manage/measure.h"
#include "pg/neighbours/complete.h"

#define FOLDING_SECONDS 0.1

/* NULL for a table. */
static const ViewJoin *
join_of(Relation source)
{
	return source->rd_rel->relkind == RELKIND_VIEW ? join_analyse(source) : NULL;
}

/* Each backend that uses the model does this again, so it must be quick. */
static Node *
fold_constants(Expr *expression)
{
	Effort effort = {FOLDING_SECONDS, "a column's constants", "Write their values instead."};
	Expr *volatile folded = NULL;

	WITHIN_EFFORT(&effort, folded = expression_planner(expression));
	return (Node *) folded;
}

/* Checks a column and appends it, with the inputs that it brings. */
static char *
append_column(Definition *definition, const ViewJoin *join, Expr *expression)
{
	char *name = shape_spell_column(definition->source, expression);
	Bitmapset *attnums = shape_attnums((Node *) expression);
	ColumnType type;

	if (text_list_find(definition->columns, name) >= 0)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
				errmsg("column \"%s\" is listed twice", name));
	if (attnums == NULL || contain_mutable_functions(fold_constants(expression)))
		ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
				attnums == NULL ? errmsg("column %s reads no column of the table", name)
								: errmsg("column %s is not immutable", name),
				errhint("An expression must depend on its row alone, as one in an index does."));
	shape_describe(name, expression, &type);
	if (join != NULL)
		(void) shape_trace(join, name, expression);
	definition->columns = lappend(definition->columns, name);
	for (int attnum = -1; (attnum = bms_next_member(attnums, attnum)) >= 0;)
	{
		char *input = get_attname(definition->source, (AttrNumber) attnum, false);

		if (text_list_find(definition->inputs, input) < 0)
			definition->inputs = lappend(definition->inputs, input);
	}
	return name;
}

void
columns_take(Definition *definition, Relation table, const List *texts)
{
	const ViewJoin *join = join_of(table);
	ListCell *cell;

	if (texts == NIL || list_length(texts) > MAX_COLUMNS)
		ereport(ERROR,
				errcode(texts == NIL ? ERRCODE_INVALID_PARAMETER_VALUE : ERRCODE_TOO_MANY_COLUMNS),
				errmsg("a model needs from 1 to %d columns", MAX_COLUMNS),
				errhint("List in columns those that filters and aggregates use."));
	definition->columns = definition->inputs = NIL;
	foreach(cell, texts)
	{
		if (lfirst(cell) == NULL)
			ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					errmsg("columns cannot hold NULL"));
		append_column(definition, join, shape_parse_column(table, lfirst(cell)));
	}
}

static Bitmapset *
unique_columns(Relation table)
{
	List *indexes = RelationGetIndexList(table);
	Bitmapset *attnums = NULL;
	ListCell *cell;

	foreach(cell, indexes)
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		if (index->rd_index->indisunique && index->rd_index->indnkeyatts == 1 &&
			RelationGetIndexPredicate(index) == NIL)
			attnums = bms_add_member(attnums, index->rd_index->indkey.values[0]);
		index_close(index, AccessShareLock);
	}
	return attnums;
}

static bool
is_unique_in(const JoinTable *joined, const Expr *expression)
{
	Relation table = table_open(joined->table, AccessShareLock);
	bool unique = IsA(expression, Var) &&
				  bms_is_member(((const Var *) expression)->varattno, unique_columns(table));

	table_close(table, NoLock);
	return unique;
}

/* Whether each of the table's rows meets at most one along all its edges but `passed`. */
static bool
joins_once(const ViewJoin *join, int table, const JoinEdge *passed)
{
	for (const JoinEdge *edge = join->edges; edge < join->edges + join->ntables - 1; edge++)
	{
		int far = edge->tables[0] == table;
		bool unique = false;

		if (edge == passed || edge->tables[1 - far] != table)
			continue;
		for (int i = 0; i < edge->nkeys; i++)
			unique |= is_unique_in(&join->tables[edge->tables[far]], edge->keys[i].sides[far]);
		if (!unique || !joins_once(join, edge->tables[far], edge))
			return false;
	}
	return true;
}

List *
columns_worth_modelling(Relation table)
{
	const ViewJoin *join = join_of(table);
	Bitmapset *unique = unique_columns(table);
	List *kept = NIL;
	List *keys = NIL;
	List *left_out = NIL;
	ListCell *cell;

	for (int i = 0; i < RelationGetNumberOfAttributes(table); i++)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(table), i);
		char *name = pstrdup(NameStr(column->attname));
		ColumnType type;

		if (column->attisdropped)
			continue;

		Traced traced =
			join != NULL ? join_trace(join, expression_of_column(table, name)) : (Traced){0};

		if (join != NULL && traced.objection == NULL &&
			is_unique_in(&join->tables[traced.table], traced.expression) &&
			joins_once(join, traced.table, NULL))
			unique = bms_add_member(unique, column->attnum);
		if (traced.objection != NULL)
			left_out = lappend(left_out, psprintf("%s (it uses %s)", name, traced.objection));
		else if (!type_describe(column->atttypid, column->atttypmod, column->attcollation, &type))
			left_out =
				lappend(left_out, psprintf("%s (type %s)", name, format_type_be(column->atttypid)));
		else if (bms_is_member(column->attnum, unique) && type.scale != SCALE_TIME &&
				 type.oid != DATEOID)
			keys = lappend(keys, name);
		else
			kept = lappend(kept, name);
	}
	if (kept == NIL)
		kept = keys;
	else
		foreach(cell, keys)
			left_out = lappend(left_out, psprintf("%s (a unique key)", (char *) lfirst(cell)));
	if (left_out != NIL)
		ereport(NOTICE, errmsg("the model leaves out %s", text_list_join(left_out)));
	return kept;
}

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
require_measure(void *definition)
{
	measure_require(definition);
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
	revision->column = append_column(&revision->after, revision->join, expression);
}

static const char *
what_it_needs(const ModelKind *kind)
{
	if (kind->privacy != NULL)
		return "pair of coordinates";
	return kind->target != NULL ? "target" : "numeric measure";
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
	if (revision.after.columns == NIL || attempt(require_measure, &revision.after) != NULL)
	{
		ereport(NOTICE,
				errmsg("dropping model \"%s\", which has no %s left", definition->name,
					   revision.after.columns == NIL ? "column" : what_it_needs(definition->kind)));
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
