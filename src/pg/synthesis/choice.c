#include "postgres.h"

#include "pg/synthesis/choice.h"

#include "access/relation.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/rel.h"

#include "pg/base/expression.h"
#include "pg/capture/triggers.h"
#include "pg/catalog/privileges.h"

/* A column that the model lacks gets placeholders, so more columns matter more than the kind. */
static List *
widest_first(const List *models, const Ask *ask)
{
	List *sorted = NIL;
	ListCell *cell;
	ListCell *other;

	foreach(cell, models)
	{
		const Definition *definition = ((TableModel *) lfirst(cell))->definition;
		int at = 0;

		if (ask->model != NULL && strcmp(ask->model, definition->name) != 0)
			continue;
		foreach(other, sorted)
			at += list_length(((TableModel *) lfirst(other))->definition->inputs) >=
				  list_length(definition->inputs);
		sorted = list_insert_nth(sorted, at, lfirst(cell));
	}
	return sorted;
}

static const ModelView *
try_model(const TableModel *model, Node *clause, Refusal *refusal)
{
	if (model->shape != NULL &&
		filter_sole_column(model->definition, model->shape, clause, 1, refusal) == UNUSABLE)
		return NULL;
	return cache_view(model, definition_attnums(model->definition), refusal);
}

Choice
choose_generator(Host *host, const Ask *ask)
{
	Relation table = ask_open_source(ask->source);
	ExpressionText text = {.text = ask->filter,
						   .role = "filter",
						   .params = ask->params,
						   .takes_params = true,
						   .is_condition = true};
	Choice choice = {.clause = (Node *) expression_parse(table, &text)};

	require_readable(ask->source, shape_attnums(choice.clause));

	const TableModels *models = cache_table(table);
	List *candidates = widest_first(models->models, ask);
	const Definition *unreadable = NULL;
	Refusal first = {0};
	ListCell *cell;

	relation_close(table, NoLock);
	if (candidates == NIL)
		ask_report_no_model(ask);
	if (models->gap != NULL)
		triggers_report_gap(ask->source, models->gap);
	foreach(cell, candidates)
	{
		const Definition *definition = ((TableModel *) lfirst(cell))->definition;
		Refusal refusal = {0};

		if (definition->kind->sample == NULL ||
			(ask->model == NULL && definition->kind->only_when_named))
			continue;
		if (!may_read_columns(ask->source, definition_attnums(definition), GetUserId()))
			unreadable = definition;
		else if ((choice.view = try_model(lfirst(cell), choice.clause, &refusal)) != NULL)
		{
			/* Terms that are left untaken are met by dropping the rows that fail them. */
			List *terms = make_ands_implicit((Expr *) choice.clause);

			choice.filter = filter_compile(host, choice.view, terms, 1).filter;
			return choice;
		}
		if (first.message == NULL)
			first = refusal;
	}
	if (first.message != NULL)
		refusal_raise(&first);
	if (unreadable != NULL)
		require_readable(ask->source, definition_attnums(unreadable));

	const Definition *definition = ((TableModel *) linitial(candidates))->definition;

	definition_report_unable(definition, "makes no synthetic rows", "Create a model of kind tree.");
}

Shape *
choice_copy_shape(const Choice *choice)
{
	const Shape *shape = choice->view->shape;
	Shape *copy = palloc(sizeof(Shape));

	*copy = (Shape){.table = CreateTupleDescCopy(shape->table),
					.ncolumns = shape->ncolumns,
					.columns = palloc(shape->ncolumns * sizeof(ModelColumn))};
	for (int i = 0; i < shape->ncolumns; i++)
	{
		const ModelColumn *column = &shape->columns[i];

		copy->columns[i] = (ModelColumn){.name = pstrdup(column->name),
										 .type = column->type,
										 .expression = copyObject(column->expression),
										 .input = column->input};
	}
	return copy;
}
