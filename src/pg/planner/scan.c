#include "postgres.h"

#include "pg/planner/scan.h"

#include "access/stratnum.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rel.h"
#include "utils/selfuncs.h"

#include "models/answer.h"
#include "pg/answers/cache.h"
#include "pg/base/arena.h"
#include "pg/base/attempt.h"
#include "pg/base/expression.h"
#include "pg/base/locks.h"
#include "pg/capture/triggers.h"
#include "pg/catalog/catalog.h"
#include "pg/planner/clauses.h"

typedef struct Progress
{
	List *scans;
	int next;
} Progress;

typedef struct Correction
{
	ScanEstimate *scan;
	List *clauses;
	double factor;
} Correction;

Index
partitioned_parent(const PlannerInfo *root, Index relid)
{
	const AppendRelInfo *member = membership_of(root, relid);

	if (member == NULL ||
		root->simple_rte_array[member->parent_relid]->relkind != RELKIND_PARTITIONED_TABLE)
		return 0;
	return member->parent_relid;
}

/* The planner holds a lock on it. */
static Relation
open_entry(const PlannerInfo *root, Index relid)
{
	return table_open(root->simple_rte_array[relid]->relid, NoLock);
}

bool
scan_may_have_model(PlannerInfo *root, const RelOptInfo *rel)
{
	Relation table = open_entry(root, rel->relid);
	bool present = triggers_are_present(table);

	table_close(table, NoLock);
	return present;
}

static bool
lists_unique_keys(const RelOptInfo *rel, const ScalarArrayOpExpr *clause)
{
	ListCell *cell;

	foreach(cell, rel->indexlist)
	{
		IndexOptInfo *index = lfirst(cell);

		if (index->unique && index->nkeycolumns == 1 && index->indpred == NIL && clause->useOr &&
			match_index_to_operand(linitial(clause->args), 0, index) &&
			get_op_opfamily_strategy(clause->opno, index->opfamily[0]) == BTEqualStrategyNumber)
			return true;
	}
	return false;
}

bool
scan_is_lookup(PlannerInfo *root, RelOptInfo *rel)
{
	ListCell *cell;

	foreach(cell, rel->baserestrictinfo)
	{
		Expr *clause = lfirst_node(RestrictInfo, cell)->clause;

		if (IsA(clause, CurrentOfExpr) || (IsA(clause, ScalarArrayOpExpr) &&
										   lists_unique_keys(rel, (ScalarArrayOpExpr *) clause)))
			return true;
	}
	return relation_has_unique_index_for(root, rel, NIL, NIL, NIL);
}

static const TableModels *
source_models(const ScanEstimate *scan)
{
	Relation table = open_entry(scan->root, scan->source);
	const TableModels *models = cache_table(table);

	table_close(table, NoLock);
	return models;
}

List *
scan_views(const PlannerInfo *root, const RelOptInfo *rel)
{
	return source_models(&(ScanEstimate){(PlannerInfo *) root, .source = rel->relid})->views;
}

static int
count_covered(const ScanEstimate *scan, const TableModel *model, const List *conditions,
			  Refusal *refusal)
{
	int covered = 0;
	ListCell *cell;

	foreach(cell, conditions)
		covered += model->shape == NULL ||
				   filter_sole_column(model->definition, model->shape, lfirst(cell),
									  (int) scan->source, refusal) != UNUSABLE;
	return covered;
}

/* The best of the usable models that cover the most conditions, or NULL. */
static const Published *
choose_model(ScanEstimate *scan, const TableModels *models, const List *conditions)
{
	const Published *chosen = NULL;
	Refusal uncovered = {.message = "no model of the table estimates counts"};
	Refusal unusable = {0};
	int most = 0;
	ListCell *cell;

	foreach(cell, models->models)
	{
		const TableModel *model = lfirst(cell);
		int covered = model_kind_serves_queries(model->definition->kind)
						  ? count_covered(scan, model, conditions, &uncovered)
						  : 0;
		const Published *published = covered > most ? cache_published(model, &unusable) : NULL;

		if (published != NULL)
		{
			chosen = published;
			most = covered;
		}
	}
	scan->reason = unusable.message != NULL ? unusable.message : uncovered.message;
	return chosen;
}

static double
count_rows(const ScanEstimate *scan, const Published *published, const List *conditions,
		   Compiled *compiled)
{
	Host *scratch = arena_in(CurrentMemoryContext, NULL);

	*compiled = filter_compile(scratch, &published->view, conditions, (int) scan->source);
	return answer_tabulate(scratch, published->view.pending,
						   &(Request){.filter = compiled->filter, .measure = NO_MEASURE})
		->rows;
}

/* A partition's bounds with its own Vars.  Those of a hash are calls, and go to `loose`. */
static List *
list_bounds(ScanEstimate *scan)
{
	Relation table = open_entry(scan->root, scan->rel->relid);
	List *all = (List *) eval_const_expressions(NULL, (Node *) RelationGetPartitionQual(table));
	List *bounds = NIL;
	ListCell *cell;

	table_close(table, NoLock);
	ChangeVarNodes((Node *) all, 1, (int) scan->rel->relid, 0);
	foreach(cell, all)
		if (IsA(lfirst(cell), FuncExpr) || expression_objection(lfirst(cell)) != NULL)
			pull_varattnos(lfirst(cell), scan->rel->relid, &scan->loose);
		else
			bounds = lappend(bounds, lfirst(cell));
	return bounds;
}

/* Finds the model's rows that may be this scan's: all, unless the model is of a table above. */
static void
find_population(ScanEstimate *scan, const Published *published, List *bounds)
{
	List *raised = copyObject(bounds);
	Compiled compiled;

	scan->population = (double) published->view.pending->encoding->rows;
	if (bounds == NIL)
		return;
	clauses_raise_vars(scan, (Node *) raised);
	scan->population = count_rows(scan, published, raised, &compiled);
	for (int i = 0; i < list_length(bounds); i++)
		if (list_member_ptr(compiled.untaken, list_nth(raised, i)))
			pull_varattnos(list_nth(bounds, i), scan->rel->relid, &scan->loose);
		else
			scan->bounds = lappend(scan->bounds, list_nth(raised, i));
}

static double
stock_selectivity(const ScanEstimate *scan, List *clauses)
{
	return clauselist_selectivity(scan->root, clauses, 0, JOIN_INNER, NULL);
}

/*
 * The scan's rows that pass the clauses, or a negative number if the model takes none of them.
 * Pending deletes are taken to be like the model's rows, and pending inserts are PostgreSQL's to
 * judge.
 */
static double
estimate_rows(const ScanEstimate *scan, const Published *published, Clauses *clauses)
{
	Compiled compiled;
	double rows =
		count_rows(scan, published, list_concat_copy(scan->bounds, clauses->conditions), &compiled);
	double all = (double) published->view.pending->encoding->rows;
	double kept = 1 - (double) published->deleted_rows / all;
	double inserted = (double) published->inserted_rows;
	List *taken = clauses_taken(clauses, &compiled);

	if (taken == NIL)
		return -1;

	/* Where the bounds are not all known, the model gives only a share of the partition. */
	if (scan->loose != NULL)
		rows *= scan->rel->tuples / Max(scan->population, 1);
	else
	{
		/* A partition got its share of the inserts, or more if it has grown by more. */
		double grown = Min(scan->rel->tuples - scan->population * kept, inserted);
		double unseen = Max(inserted * scan->population / all, grown);

		rows = rows * kept + (inserted > 0 ? unseen * stock_selectivity(scan, taken) : 0);
	}
	return rows * stock_selectivity(scan, clauses->left);
}

static void
estimate_from_source(ScanEstimate *scan)
{
	scan->loose = NULL;
	scan->bounds = NIL;

	List *bounds = scan->source != scan->rel->relid ? list_bounds(scan) : NIL;
	Clauses clauses = clauses_sort(scan, scan->rel->baserestrictinfo);
	const TableModels *models = source_models(scan);

	scan->reason = clauses.reason;
	if (clauses.conditions == NIL)
		return;
	if (models->gap != NULL)
	{
		scan->reason = psprintf("changes cannot be followed: %s", models->gap);
		return;
	}

	const Published *published = choose_model(scan, models, clauses.conditions);

	if (published == NULL)
		return;
	find_population(scan, published, bounds);

	double rows = estimate_rows(scan, published, &clauses);

	scan->reason = clauses.reason;
	if (!(rows >= 0))
		return;
	scan->model_id = published->view.definition->id;
	scan->model = pstrdup(published->view.definition->name);
	scan->rows = rows;
}

static bool
has_own_model(const ScanEstimate *scan)
{
	Relation table = open_entry(scan->root, scan->source);
	bool has_triggers = triggers_are_own(table);

	table_close(table, NoLock);
	return has_triggers && source_models(scan)->models != NIL;
}

static void
estimate_from_nearest_source(ScanEstimate *scan)
{
	for (scan->source = scan->rel->relid; scan->source != 0;
		 scan->source = partitioned_parent(scan->root, scan->source))
	{
		if (has_own_model(scan))
			estimate_from_source(scan);
		if (scan->model != NULL)
			return;
	}
}

static void
estimate_remaining(void *argument)
{
	for (Progress *progress = argument; progress->next < list_length(progress->scans);
		 progress->next++)
		estimate_from_nearest_source(list_nth(progress->scans, progress->next));
}

const char *
scan_guarded(void (*call)(void *argument), void *argument)
{
	bool was_impatient = locks_are_impatient;
	ErrorData *volatile error = NULL;

	if (IsInParallelMode())
		return "the query is planned during a parallel one";
	locks_are_impatient = true;
	PG_TRY();
	{
		error = attempt_quietly(call, argument);
	}
	PG_FINALLY();
	{
		locks_are_impatient = was_impatient;
	}
	PG_END_TRY();
	return error == NULL ? NULL
						 : psprintf("asking the model failed with SQLSTATE %s",
									unpack_sql_state(error->sqlerrcode));
}

static void
remember_correction(Correction correction)
{
	Correction *copy = palloc(sizeof(Correction));

	*copy = correction;
	correction.scan->corrections = lappend(correction.scan->corrections, copy);
}

static double
ratio_to_stock(const ScanEstimate *scan, List *clauses, double rows)
{
	double stock = scan->rel->tuples * stock_selectivity(scan, clauses);

	return rows >= 0 && stock > 0 ? rows / stock : 1;
}

void
scans_estimate(List *scans)
{
	Progress progress = {scans, 0};

	/* One guard serves them all, unless one fails. */
	while (progress.next < list_length(scans))
	{
		const char *failure = scan_guarded(estimate_remaining, &progress);

		if (failure != NULL && progress.next < list_length(scans))
			((ScanEstimate *) list_nth(scans, progress.next++))->reason = failure;
	}
}

static void
work_out_correction(void *argument)
{
	Correction *correction = argument;
	ScanEstimate *scan = correction->scan;
	Clauses clauses = clauses_sort(scan, correction->clauses);
	const TableModels *models = source_models(scan);
	ListCell *cell;

	foreach(cell, models->models)
	{
		const TableModel *model = lfirst(cell);
		const Published *published =
			model->definition->id == scan->model_id ? cache_published(model, &(Refusal){0}) : NULL;

		if (published != NULL)
			correction->factor =
				ratio_to_stock(scan, correction->clauses, estimate_rows(scan, published, &clauses));
	}
}

static bool
are_same_clauses(const List *a, const List *b)
{
	return list_length(a) == list_length(b) && list_difference_ptr(a, b) == NIL &&
		   list_difference_ptr(b, a) == NIL;
}

double
scan_correction(ScanEstimate *scan, List *clauses)
{
	Correction correction = {scan, list_copy(clauses), 1};
	ListCell *cell;

	if (clauses == NIL || scan->model == NULL)
		return 1;
	foreach(cell, scan->corrections)
		if (are_same_clauses(((Correction *) lfirst(cell))->clauses, clauses))
			return ((Correction *) lfirst(cell))->factor;
	if (are_same_clauses(scan->rel->baserestrictinfo, clauses))
		correction.factor = ratio_to_stock(scan, clauses, scan->rows);
	else if (scan->model_id != 0)
		(void) scan_guarded(work_out_correction, &correction);
	remember_correction(correction);
	return correction.factor;
}
