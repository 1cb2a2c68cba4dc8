#include "postgres.h"

#include "pg/catalog/columns.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "pg/base/effort.h"
#include "pg/base/expression.h"
#include "pg/base/text_list.h"

#define FOLDING_SECONDS 0.1

/* Each backend that uses the model does this again, so it must be quick. */
static Node *
fold_constants(Expr *expression)
{
	Effort effort = {FOLDING_SECONDS, "a column's constants", "Write their values instead."};
	Expr *volatile folded = NULL;

	WITHIN_EFFORT(&effort, folded = expression_planner(expression));
	return (Node *) folded;
}

char *
columns_append(Definition *definition, const ViewJoin *join, Expr *expression)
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
		columns_append(definition, join, shape_parse_column(table, lfirst(cell)));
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
