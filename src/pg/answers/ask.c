#include "postgres.h"

#include "pg/answers/ask.h"

#include "access/relation.h"
#include "catalog/pg_class.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "pg/answers/labels.h"
#include "pg/base/arena.h"
#include "pg/base/expression.h"
#include "pg/base/text_list.h"
#include "pg/capture/triggers.h"
#include "pg/catalog/privileges.h"
#include "pg/filter/probe.h"
#include "pg/neighbours/complete.h"
#include "pg/neighbours/widening.h"
#include "pg/privacy/rules.h"

Ask
ask_from_arguments(FunctionCallInfo fcinfo, int first)
{
	return (Ask){
		.source = PG_GETARG_OID(0),
		.filter = TEXT_ARGUMENT(first),
		.model = TEXT_ARGUMENT(first + 1),
		.params = PG_ARGISNULL(first + 2) ? NIL : text_list_from_array(PG_GETARG_DATUM(first + 2))};
}

static Parsed
parse_ask(Relation table, const Ask *ask, const OuterColumns *outer)
{
	ExpressionText filter = {.text = ask->filter,
							 .role = "filter",
							 .params = ask->params,
							 .takes_params = !ask->for_belief,
							 .is_condition = true,
							 .outer = outer};
	Parsed parsed = {list_make1(expression_parse(table, &filter))};
	ListCell *cell;

	if (ask->measure != NULL)
		parsed.measure = (Node *) shape_parse_column(table, ask->measure);
	foreach(cell, ask->keys)
		parsed.keys = lappend(parsed.keys, shape_parse_column(table, lfirst(cell)));
	parsed.attnums =
		shape_attnums((Node *) list_make3(parsed.clauses, parsed.measure, parsed.keys));
	require_readable(ask->source, parsed.attnums);
	return parsed;
}

/* Whether the model has all the columns; if so, sets the measure. */
static bool
covers(const Ask *ask, const TableModel *model, const Parsed *parsed, Asked *asked,
	   Refusal *refusal)
{
	const Definition *definition = model->definition;
	ListCell *cell;

	if (definition->kind->tabulate == NULL && definition->kind->answer == NULL && !ask->for_belief)
	{
		*refusal =
			(Refusal){ERRCODE_FEATURE_NOT_SUPPORTED,
					  psprintf("model \"%s\" of kind %s does not answer aggregates",
							   definition->name, definition->kind->name),
					  definition->kind->privacy != NULL ? "Ask it with unlearn.private_count."
														: "Use a model of kind tree."};
		return false;
	}
	if (model->shape == NULL)
		return true;
	if (filter_sole_column(definition, model->shape,
						   (Node *) list_make2(parsed->clauses, parsed->measure), 1,
						   refusal) == UNUSABLE)
		return false;
	foreach(cell, parsed->keys)
	{
		int column = filter_sole_column(definition, model->shape, lfirst(cell), 1, refusal);

		if (column == NO_COLUMN || column == SEVERAL_COLUMNS)
			*refusal = (Refusal){ERRCODE_FEATURE_NOT_SUPPORTED,
								 "each item of group_by must read exactly one column"};
		if (column < 0)
			return false;
	}
	asked->measure =
		parsed->measure != NULL ? plain_column(model->shape, parsed->measure, 1) : NO_MEASURE;
	if (parsed->measure == NULL || asked->measure >= 0)
		return true;
	*refusal = (Refusal){ERRCODE_UNDEFINED_COLUMN,
						 psprintf("the measure is not a column of model \"%s\"", definition->name),
						 psprintf("Its columns are: %s.", text_list_join(definition->columns))};
	return false;
}

/* Has a kind that learns one aggregate answer, if that is the question and it knows the filter. */
static bool
answers_directly(const Ask *ask, Asked *asked, Refusal *refusal)
{
	const ModelView *view = asked->view;
	const Model *model = view->pending->model;
	Specialty specialty = model->specialty;
	DirectAnswer *answer = palloc0(sizeof(DirectAnswer));
	const char *objection;

	if (ask->aggregate != specialty.aggregate || asked->measure != specialty.measure)
		objection = psprintf(
			"answers only %s(%s)", aggregate_name(specialty.aggregate),
			specialty.measure != NO_MEASURE ? view->shape->columns[specialty.measure].name : "*");
	else if (ask->keys != NIL)
		objection = "cannot group";
	else if (ask->confidence == 1)
		objection = "has no certain bounds";
	else
		objection = model->kind->answer(asked->scratch, view->pending, asked->filter,
										ask->confidence, answer);
	if (objection == NULL)
		asked->direct = answer;
	else
		*refusal = (Refusal){ERRCODE_FEATURE_NOT_SUPPORTED,
							 psprintf("model \"%s\" %s", view->definition->name, objection),
							 "A model of kind tree answers any aggregate under any filter."};
	return objection == NULL;
}

void
ask_report_no_model(const Ask *ask)
{
	const char *table = get_rel_name(ask->source);

	if (ask->model != NULL && definition_by_name(ask->model, false) != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("model \"%s\" is not a model of \"%s\"", ask->model, table),
				errhint("The view unlearn.models shows each model's source."));
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("table \"%s\" has no model", table),
			errhint("Create one with unlearn.create_model."));
}

Relation
ask_open_source(Oid source)
{
	Relation table = try_relation_open(source, AccessShareLock);

	if (table == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation with OID %u does not exist", source));
	return table;
}

static const ModelView *
view_with_target(const TableModel *model, Refusal *refusal)
{
	const ModelView *view = cache_view(model, NULL, refusal);
	const Model *trained = view != NULL ? view->pending->model : NULL;

	if (trained == NULL || trained->kind->target == NULL || trained->state == NULL ||
		view->pending->count == 0)
		return view;
	return cache_view(model, view->shape->columns[trained->kind->target(trained)].attnums, refusal);
}

const ModelView *
ask_whole_model(const Definition *definition)
{
	Relation table = ask_open_source(definition->source);
	const Bitmapset *attnums = definition_attnums(definition);
	ListCell *cell;

	require_readable(definition->source, attnums);
	if (definition_has_neighbours(definition))
		require_bases_readable(definition);
	privacy_refuse(definition, "answer any function but unlearn.private_count");

	const TableModels *models = cache_table(table);
	Refusal refusal = {ERRCODE_UNDEFINED_OBJECT, "the model was dropped meanwhile"};
	const ModelView *view = NULL;

	relation_close(table, NoLock);
	if (models->gap != NULL)
		triggers_report_gap(definition->source, models->gap);
	foreach(cell, models->models)
		if (((TableModel *) lfirst(cell))->definition->id == definition->id)
			view = definition->kind->gather != NULL ? cache_view(lfirst(cell), attnums, &refusal)
													: view_with_target(lfirst(cell), &refusal);
	if (view == NULL)
		refusal_raise(&refusal);
	return view;
}

static bool
names_model_with_neighbours(Relation table, const Ask *ask)
{
	List *models = ask->model != NULL ? cache_table(table)->models : NIL;
	ListCell *cell;

	foreach(cell, models)
	{
		const Definition *definition = ((TableModel *) lfirst(cell))->definition;

		if (strcmp(ask->model, definition->name) == 0)
			return definition_has_neighbours(definition);
	}
	return false;
}

/* Every answer of such a model draws on all that it read, and it decides what names mean. */
static Asked
ask_with_neighbours(Relation table, const Ask *ask)
{
	Asked asked = {.scratch = arena_in(CurrentMemoryContext, NULL),
				   .view = ask_whole_model(definition_by_name(ask->model, false))};
	const Widening *widening = widening_create(asked.scratch, asked.view);
	Parsed parsed = parse_ask(table, ask, &widening->columns);
	Refusal refusal;

	relation_close(table, NoLock);
	if (!covers(ask, &(TableModel){widening->view.definition, widening->view.shape}, &parsed,
				&asked, &refusal))
		refusal_raise(&refusal);
	if (ask->aggregate == AGGREGATE_COUNT && parsed.measure != NULL)
	{
		parsed.clauses = lappend(parsed.clauses, expression_not_null(parsed.measure));
		asked.measure = NO_MEASURE;
	}

	Compiled compiled = filter_compile(asked.scratch, &widening->view, parsed.clauses, 1);

	if (compiled.untaken != NIL)
		refusal_raise(&compiled.refusal);
	asked.filter = compiled.filter;
	if (!answers_directly(ask, &asked, &refusal))
		refusal_raise(&refusal);
	return asked;
}

static bool
is_sharded(Relation table, const TableModels *models)
{
	char kind = table->rd_rel->relkind;

	return kind == RELKIND_FOREIGN_TABLE ||
		   (kind == RELKIND_PARTITIONED_TABLE && models->has_foreign_partitions &&
			models->models == NIL);
}

static Asked
leave_to_shards(Relation table, const Ask *ask, const Parsed *parsed)
{
	relation_close(table, NoLock);
	if (ask->aggregate == AGGREGATE_OTHER || ask->aggregate > AGGREGATE_STDDEV)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("percentiles and distinct counts do not combine across the shards of \"%s\"",
					   get_rel_name(ask->source)),
				errhint("Shards answer count, sum, avg and stddev."));
	return (Asked){.for_shards = memcpy(palloc(sizeof(Parsed)), parsed, sizeof(Parsed))};
}

Asked
ask_prepare(const Ask *ask)
{
	Relation table = ask_open_source(ask->source);

	if (names_model_with_neighbours(table, ask))
		return ask_with_neighbours(table, ask);

	Parsed parsed = parse_ask(table, ask, NULL);
	const TableModels *models = cache_table(table);

	if (is_sharded(table, models))
		return leave_to_shards(table, ask, &parsed);

	Asked asked = {.scratch = arena_in(CurrentMemoryContext, NULL), .key_expressions = parsed.keys};
	Refusal uncovered = {0};
	Refusal nearest = {0}; /* of the best model that has the columns */
	ListCell *cell;

	relation_close(table, NoLock);
	if (models->gap != NULL)
		triggers_report_gap(ask->source, models->gap);
	foreach(cell, models->models)
	{
		const TableModel *model = lfirst(cell);
		const ModelKind *kind = model->definition->kind;
		Refusal refusal;

		if ((ask->model != NULL && strcmp(ask->model, model->definition->name) != 0) ||
			!covers(ask, model, &parsed, &asked, &uncovered))
			continue;
		if (ask->model == NULL && kind->only_when_named)
		{
			uncovered = (Refusal){ERRCODE_FEATURE_NOT_SUPPORTED,
								  psprintf("model \"%s\" of kind %s answers only when it is named",
										   model->definition->name, kind->name),
								  "Pass its name in the argument model."};
			continue;
		}

		/* A kind that keeps whole rows drops those with a vanished value in any column. */
		const Bitmapset *attnums =
			kind->gather != NULL ? definition_attnums(model->definition) : parsed.attnums;

		if ((asked.view = cache_view(model, attnums, &refusal)) != NULL)
		{
			Compiled compiled = filter_compile(asked.scratch, asked.view, parsed.clauses, 1);

			/* After TRUNCATE nothing learnt is left, and the pending rows are all that there is. */
			bool is_direct = kind->answer != NULL && asked.view->pending->model->state != NULL;

			asked.filter = compiled.filter;
			refusal = compiled.refusal;
			if (compiled.untaken == NIL &&
				(is_direct ? answers_directly(ask, &asked, &refusal)
						   : labels_can_group(asked.view, parsed.keys, &refusal)))
				return asked;
		}
		if (nearest.message == NULL)
			nearest = refusal;
	}
	if (nearest.message == NULL && uncovered.message == NULL)
		ask_report_no_model(ask);
	refusal_raise(nearest.message != NULL ? &nearest : &uncovered);
}

void
asked_require_number(const Asked *asked)
{
	shape_require_number(&asked->view->shape->columns[asked->measure], "measure");
}
