#include "postgres.h"

#include "pg/approximate/solve.h"

#include "access/relation.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "pg/answers/cache.h"
#include "pg/approximate/aggregates.h"
#include "pg/base/arena.h"
#include "pg/base/attempt.h"
#include "pg/catalog/catalog.h"
#include "pg/catalog/privileges.h"

typedef struct Solver
{
	Problem problem;
	bool wants_values;
	ParamListInfo params;
	MemoryContext results;
	Solution solution;

	int ncalls;
	AggregateCall *calls;
	Groups groups;
} Solver;

Node *
problem_expressions(const Problem *problem)
{
	return (Node *) list_make3(problem->clauses, problem->keys, problem->aggregates);
}

List *
problem_pack(const Problem *problem)
{
	return list_make5(list_make2_oid(problem->table, problem->view_owner),
					  makeBoolean(problem->is_grouped), problem->clauses, problem->keys,
					  problem->aggregates);
}

Problem
problem_unpack(const List *packed)
{
	return (Problem){.table = linitial_oid(linitial(packed)),
					 .view_owner = lsecond_oid(linitial(packed)),
					 .is_grouped = boolVal(lsecond(packed)),
					 .clauses = lthird(packed),
					 .keys = lfourth(packed),
					 .aggregates = llast(packed)};
}

/* A check takes every parameter to be NULL. */
static Node *
bind_parameters(Node *node, void *context)
{
	const Solver *solver = context;

	if (node == NULL || !IsA(node, Param))
		return expression_tree_mutator(node, bind_parameters, context);

	const Param *param = (Param *) node;
	Const *value = makeNullConst(param->paramtype, param->paramtypmod, param->paramcollid);

	if (solver->wants_values)
	{
		ExprContext *evaluation = CreateStandaloneExprContext();

		evaluation->ecxt_param_list_info = solver->params;
		value->constvalue = ExecEvalExpr(ExecInitExprWithParams((Expr *) node, solver->params),
										 evaluation, &value->constisnull);
		if (!value->constisnull && value->constlen == -1)
			value->constvalue = PointerGetDatum(PG_DETOAST_DATUM(value->constvalue));
	}
	return (Node *) value;
}

/*
 * Estimates draw on all rows, even those that a view leaves out, so a right to the view alone is
 * not enough.
 */
static bool
is_readable(const Problem *problem)
{
	const Bitmapset *attnums = shape_attnums(problem_expressions(problem));

	return may_read_columns(problem->table, attnums, GetUserId()) &&
		   (!OidIsValid(problem->view_owner) ||
			may_read_columns(problem->table, attnums, problem->view_owner));
}

static bool
compile(const Solver *solver, const List *conditions, Filter *filter, Refusal *refusal)
{
	Compiled compiled = filter_compile(solver->groups.scratch, solver->groups.view,
									   list_concat_copy(solver->problem.clauses, conditions), 1);

	*filter = compiled.filter;
	*refusal = compiled.refusal;
	return compiled.untaken == NIL;
}

static bool
fit_call(const Solver *solver, AggregateCall *call, Refusal *refusal)
{
	if (!groups_can_aggregate(solver->groups.view, &call->aggregation, refusal))
		return false;
	if (call->conditions == NIL)
		return true;

	Filter *filter = palloc(sizeof(Filter));

	call->aggregation.filter = filter;
	return compile(solver, call->conditions, filter, refusal);
}

/* A model is loaded only if it has all the columns. */
static bool
fit_model(Solver *solver, const TableModel *model, Refusal *refusal)
{
	const Problem *problem = &solver->problem;
	Groups *groups = &solver->groups;
	const Bitmapset *attnums = shape_attnums(problem_expressions(problem));

	if (model->shape != NULL &&
		filter_sole_column(model->definition, model->shape, problem_expressions(problem), 1,
						   refusal) == UNUSABLE)
		return false;
	if ((groups->view = cache_view(model, attnums, refusal)) == NULL ||
		!labels_can_group(groups->view, problem->keys, refusal))
		return false;
	for (int i = 0; i < solver->ncalls; i++)
		if (!fit_call(solver, &solver->calls[i], refusal))
			return false;
	return compile(solver, NIL, &groups->filter, refusal);
}

/* Returns why there is none, or NULL. */
static const char *
choose_model(Solver *solver)
{
	if (!catalog_exists())
		return "the extension is not installed in this database";

	Relation table = relation_open(solver->problem.table, AccessShareLock);
	const TableModels *models = cache_table(table);
	const char *why_not = NULL;
	ListCell *cell;

	relation_close(table, NoLock);
	if (models->models == NIL)
		return "the table has no model";
	if (!is_readable(&solver->problem))
		return "the role cannot read these columns in every row of the table itself";
	if (models->gap != NULL)
		return models->gap;
	foreach(cell, models->models)
	{
		const TableModel *model = lfirst(cell);
		Refusal refusal;

		if (!model_kind_serves_queries(model->definition->kind))
			continue;
		if (fit_model(solver, model, &refusal))
			return NULL;
		if (why_not == NULL)
			why_not = refusal.message;
	}
	return why_not != NULL ? why_not : "no model of the table answers aggregates";
}

static void
copy_keys(const Solver *solver, int key, NullableDatum *values, int stride)
{
	MemoryContext caller = MemoryContextSwitchTo(solver->results);
	int16 length;
	bool by_value;

	get_typlenbyval(solver->groups.labels[key]->type, &length, &by_value);
	for (size_t i = 0; i < solver->groups.count; i++, values += stride)
	{
		const Label *label = groups_key(&solver->groups, i, key);

		values->isnull = label->is_null;
		if (!label->is_null)
			values->value = datumCopy(label->value, by_value, length);
	}
	MemoryContextSwitchTo(caller);
}

static void
compute_values(Solver *solver)
{
	Groups *groups = &solver->groups;
	int nkeys = list_length(groups->keys);
	int width = nkeys + solver->ncalls;
	const Aggregation *shared = NULL;

	for (int i = 0; i < solver->ncalls && shared == NULL; i++)
		if (solver->calls[i].aggregation.measure != NULL && solver->calls[i].conditions == NIL)
			shared = &solver->calls[i].aggregation;
	groups_find(groups, shared);

	NullableDatum *values =
		MemoryContextAllocZero(solver->results, groups->count * width * sizeof(NullableDatum));

	for (int i = 0; i < nkeys; i++)
		copy_keys(solver, i, values + i, width);
	for (int i = 0; i < solver->ncalls; i++)
		aggregate_evaluate(&solver->calls[i], groups, solver->results, values + nkeys + i, width);
	solver->solution.ngroups = groups->count;
	solver->solution.values = values;
}

static void
work(void *argument)
{
	Solver *solver = argument;
	Problem *problem = &solver->problem;
	const char *why_not = NULL;

	problem->clauses = (List *) bind_parameters((Node *) problem->clauses, solver);
	problem->keys = (List *) bind_parameters((Node *) problem->keys, solver);
	problem->aggregates = (List *) bind_parameters((Node *) problem->aggregates, solver);
	solver->groups = (Groups){.scratch = arena_in(CurrentMemoryContext, NULL),
							  .keys = problem->keys,
							  .is_grouped = problem->is_grouped};
	solver->ncalls = list_length(problem->aggregates);
	solver->calls = palloc(solver->ncalls * sizeof(AggregateCall));
	for (int i = 0; i < solver->ncalls && why_not == NULL; i++)
		why_not = aggregate_read(list_nth(problem->aggregates, i), &solver->calls[i]);
	solver->solution.why_not = why_not != NULL ? why_not : choose_model(solver);
	if (solver->solution.why_not == NULL && solver->wants_values)
		compute_values(solver);
}

/* An error sends the query to its exact plan, which raises it again only if real rows cause it. */
static Solution
run(Solver solver)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "unlearn approximation",
												  ALLOCSET_DEFAULT_SIZES);

	solver.results = MemoryContextSwitchTo(scratch);

	const ErrorData *error = attempt_quietly(work, &solver);
	const char *why_not = error != NULL ? error->message : solver.solution.why_not;

	MemoryContextSwitchTo(solver.results);
	if (why_not != NULL)
		solver.solution = (Solution){.why_not = pstrdup(why_not)};
	else
		solver.solution.model = pstrdup(solver.groups.view->definition->name);
	MemoryContextDelete(scratch);
	return solver.solution;
}

Solution
problem_solve(const Problem *problem, ParamListInfo params)
{
	return run((Solver){.problem = *problem, .wants_values = true, .params = params});
}

Solution
problem_check(const Problem *problem)
{
	return run((Solver){.problem = *problem});
}
