#include "postgres.h"

#include "pg/catalog/shape.h"

#include "access/table.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_relation.h"
#include "rewrite/rewriteManip.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "core/random.h"
#include "pg/base/expression.h"
#include "pg/base/text_list.h"
#include "pg/catalog/catalog.h"

bool
inputs_resolve(Relation table, const List *names, Inputs *inputs)
{
	*inputs = (Inputs){list_length(names), palloc(list_length(names) * sizeof(Input))};
	for (int i = 0; i < inputs->count; i++)
	{
		int attnum = attnameAttNum(table, list_nth(names, i), false);

		if (attnum == InvalidAttrNumber)
			return false;

		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(table), attnum - 1);

		inputs->items[i] = (Input){column->attnum, column->attlen, column->attbyval};
		inputs->last_attnum = Max(inputs->last_attnum, column->attnum);
		inputs->layout = (int64) hash_word((uint64) inputs->layout + column->atttypid);
	}
	return true;
}

bool
inputs_of_base(Relation table, const Base *base, Inputs *inputs)
{
	List *names = NIL;

	for (int attnum = -1; (attnum = bms_next_member(base->attnums, attnum)) >= 0;)
	{
		char *name = get_attname(base->table, (AttrNumber) attnum, true);

		names = lappend(names, name != NULL ? name : "");
	}
	return inputs_resolve(table, names, inputs);
}

static bool
collect_attnums(Node *node, void *context)
{
	Bitmapset **attnums = context;

	if (node != NULL && IsA(node, Var))
		*attnums = bms_add_member(*attnums, ((Var *) node)->varattno);
	return expression_tree_walker(node, collect_attnums, context);
}

Bitmapset *
shape_attnums(Node *expression)
{
	Bitmapset *attnums = NULL;

	collect_attnums(expression, (void *) &attnums);
	return attnums;
}

Expr *
shape_parse_column(Relation table, const char *text)
{
	Expr *column = expression_of_column(table, text);

	return column != NULL
			   ? column
			   : expression_parse(table, &(ExpressionText){.text = text, .role = "column"});
}

Expr *
shape_parse_stored(Relation table, const char *text, const char *old_name, const char *new_name)
{
	int level = expression_fix_settings();
	Expr *expression = expression_parse(
		table, &(ExpressionText){
				   .text = text, .role = "column", .old_name = old_name, .new_name = new_name});

	AtEOXact_GUC(true, level);
	return expression;
}

char *
shape_spell_column(Oid table, Expr *expression)
{
	if (IsA(expression, Var))
		return get_attname(table, ((Var *) expression)->varattno, false);

	char *text = expression_deparse(table, expression);
	bool enclosed =
		IsA(expression, OpExpr) || IsA(expression, BoolExpr) || IsA(expression, NullTest);

	return enclosed ? text : psprintf("(%s)", text);
}

int
shape_require_column(const Definition *definition, const char *text)
{
	int index = text_list_find(definition->columns, text);

	if (index >= 0)
		return index;

	Relation table = table_open(definition->source, AccessShareLock);

	index = text_list_find(definition->columns,
						   shape_spell_column(definition->source, shape_parse_column(table, text)));
	table_close(table, NoLock);
	if (index < 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("model \"%s\" has no column \"%s\"", definition->name, text),
				errhint("Its columns are: %s.", text_list_join(definition->columns)));
	return index;
}

void
shape_describe(const char *name, const Expr *expression, ColumnType *type)
{
	const Node *node = (const Node *) expression;

	if (!type_describe(exprType(node), exprTypmod(node), exprCollation(node), type))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("models cannot hold column \"%s\" of type %s", name,
				   format_type_be(exprType(node))),
			errhint(
				"Leave it out, or model an expression of it that gives a number, time or text."));
}

void
shape_require_number(const ModelColumn *column, const char *role)
{
	if (!column->type.is_number)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("%s \"%s\" is of type %s, and not a number", role, column->name,
					   format_type_be(column->type.oid)),
				errhint("Use an integer, numeric or floating-point column."));
}

static void
resolve_column(Relation table, const Definition *definition, const char *name, ModelColumn *column)
{
	int input = text_list_find(definition->inputs, name);
	Expr *expression = input >= 0 ? expression_of_column(table, name)
								  : shape_parse_stored(table, name, NULL, NULL);
	Node *node = (Node *) expression;

	*column = (ModelColumn){.name = name,
							.expression = expression,
							.simplified = input >= 0 ? expression : expression_planner(expression),
							.input = input,
							.attnums = shape_attnums(node)};
	shape_describe(name, expression, &column->type);
}

Traced
shape_trace(const ViewJoin *join, const char *name, Expr *expression)
{
	Traced traced = join_trace(join, expression);

	if (traced.objection != NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot model column \"%s\" of view \"%s\": it uses %s", name,
					   get_rel_name(join->view), traced.objection),
				errhint("Leave it out, or model a materialized view."));
	return traced;
}

static void
note_read(Shape *shape, int table, Node *expression)
{
	shape->bases =
		bases_add(shape->bases, shape->join->tables[table].table, shape_attnums(expression));
}

static void
resolve_part(Shape *part, const JoinTable *joined, const Base *base)
{
	Relation table = catalog_open_base(base->table, AccessShareLock);

	(void) inputs_of_base(table, base, &part->inputs);
	part->table = CreateTupleDescCopy(RelationGetDescr(table));
	table_close(table, AccessShareLock);
	part->base = base->table;
	part->filter = joined->filters != NIL ? make_ands_explicit(joined->filters) : NULL;
	for (ModelColumn *column = part->columns; column < part->columns + part->ncolumns; column++)
	{
		if (IsA(column->expression, Var))
			column->input = bms_member_index(base->attnums, ((Var *) column->expression)->varattno);
		part->has_expressions |= column->input < 0;
	}
}

static void
resolve_join(Shape *shape, Relation view)
{
	const ViewJoin *join = shape->join = join_analyse(view);

	shape->parts = palloc(join->ntables * sizeof(Shape));
	for (int i = 0; i < join->ntables; i++)
	{
		shape->parts[i] = (Shape){.columns = palloc(shape->ncolumns * sizeof(ModelColumn)),
								  .places = palloc(shape->ncolumns * sizeof(int))};
		note_read(shape, i, (Node *) join->tables[i].filters);
	}
	for (const JoinEdge *edge = join->edges; edge < join->edges + join->ntables - 1; edge++)
		for (int key = 0; key < edge->nkeys; key++)
			for (int side = 0; side < 2; side++)
				note_read(shape, edge->tables[side], (Node *) edge->keys[key].sides[side]);
	for (int i = 0; i < shape->ncolumns; i++)
	{
		const ModelColumn *column = &shape->columns[i];
		Traced traced = shape_trace(join, column->name, column->expression);
		Node *node = (Node *) traced.expression;
		Shape *part = &shape->parts[traced.table];

		part->places[part->ncolumns] = i;
		part->columns[part->ncolumns++] =
			(ModelColumn){column->name,      column->type, traced.expression,
						  traced.expression, -1,           shape_attnums(node)};
		note_read(shape, traced.table, node);
	}
	for (int i = 0; i < join->ntables; i++)
		resolve_part(&shape->parts[i], &join->tables[i],
					 bases_find(shape->bases, join->tables[i].table));
}

Shape *
shape_resolve(Relation table, const Definition *definition)
{
	Shape *shape = palloc0(sizeof(Shape));

	if (!inputs_resolve(table, definition->inputs, &shape->inputs))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("table \"%s\" has lost a column of model \"%s\"",
					   RelationGetRelationName(table), definition->name),
				errhint("Drop the model and create it again."));
	shape->table = CreateTupleDescCopy(RelationGetDescr(table));
	shape->ncolumns = list_length(definition->columns);
	shape->columns = palloc(shape->ncolumns * sizeof(ModelColumn));
	for (int i = 0; i < shape->ncolumns; i++)
	{
		resolve_column(table, definition, list_nth(definition->columns, i), &shape->columns[i]);
		shape->has_expressions |= shape->columns[i].input < 0;
	}
	if (table->rd_rel->relkind == RELKIND_VIEW)
		resolve_join(shape, table);
	return shape;
}

Shape *
shape_of(const Definition *definition)
{
	Relation table = table_open(definition->source, AccessShareLock);
	Shape *shape = shape_resolve(table, definition);

	table_close(table, NoLock);
	return shape;
}

bool
shape_reads_item(const Shape *shape, const QueueItem *item)
{
	for (int i = 0; shape->join != NULL && i < shape->join->ntables; i++)
		if (shape->parts[i].base == item->base)
			return shape->parts[i].inputs.layout == item->layout;
	return true;
}

ColumnSpec *
shape_specs(const Shape *shape, const Options *options)
{
	ColumnSpec *specs = palloc0(shape->ncolumns * sizeof(ColumnSpec));
	const Option *exact = option_find(options, "exact_columns");

	for (int i = 0; i < shape->ncolumns; i++)
		specs[i] = (ColumnSpec){.scale = shape->columns[i].type.scale,
								.has_spellings = shape->columns[i].type.has_spellings};
	for (int i = 0; exact != NULL && i < exact->count; i++)
		specs[(int) exact->numbers[i]].exact = true;
	return specs;
}

int
shape_match(const Shape *shape, Node *expression, int varno)
{
	if (IsA(expression, Var))
	{
		const Var *var = (Var *) expression;

		for (int i = 0; i < shape->ncolumns && var->varno == varno && var->varlevelsup == 0; i++)
			if (shape->columns[i].input >= 0 &&
				((Var *) shape->columns[i].expression)->varattno == var->varattno)
				return i;
		return -1;
	}
	for (int i = 0; i < shape->ncolumns && shape->has_expressions; i++)
	{
		const ModelColumn *column = &shape->columns[i];

		if (nodeTag(column->expression) != nodeTag(expression) &&
			nodeTag(column->simplified) != nodeTag(expression))
			continue;
		if (varno != 1)
		{
			expression = copyObject(expression);
			ChangeVarNodes(expression, varno, 1, 0);
			varno = 1;
		}
		if (equal(expression, column->expression) || equal(expression, column->simplified))
			return i;
	}
	return -1;
}
