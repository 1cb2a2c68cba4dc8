#include "postgres.h"

#include "pg/planner/clauses.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/selfuncs.h"

#include "pg/base/expression.h"
#include "pg/catalog/privileges.h"

#define HIDDEN_STATISTICS "the role may not see the table's statistics"
#define BEHIND_BARRIER "the role may read the table only through a security barrier"

static bool
raise_in(Node *node, void *context)
{
	const ScanEstimate *scan = context;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_walker(node, raise_in, context);

	Var *var = (Var *) node;

	/* A lateral reference, the whole row or a system column: no model takes those. */
	if (var->varno != scan->rel->relid || var->varattno <= 0)
		return false;
	while (var->varno != scan->source)
	{
		const AppendRelInfo *member = membership_of(scan->root, var->varno);

		var->varno = (int) member->parent_relid;
		var->varattno = member->parent_colnos[var->varattno - 1];
	}
	return false;
}

void
clauses_raise_vars(ScanEstimate *scan, Node *expression)
{
	(void) raise_in(expression, scan);
}

static Node *
bare_clause(Node *clause)
{
	return IsA(clause, RestrictInfo) ? (Node *) ((RestrictInfo *) clause)->clause : clause;
}

static bool
may_be_behind_barrier(const PlannerInfo *root)
{
	ListCell *cell;

	while ((root = root->parent_root) != NULL)
		foreach(cell, root->parse->rtable)
			if (lfirst_node(RangeTblEntry, cell)->security_barrier)
				return true;
	return false;
}

/* Estimates draw on the rows that a security barrier hides, so its owner's right is not enough. */
static bool
would_cross_barrier(const ScanEstimate *scan, Node *raised)
{
	if (!may_be_behind_barrier(scan->root))
		return false;
	scan->root->glob->dependsOnRole = true;
	return !may_read_columns(scan->root->simple_rte_array[scan->source]->relid,
							 shape_attnums(raised), GetUserId());
}

static bool
may_see_statistics(const ScanEstimate *scan, Node *expression)
{
	Bitmapset *attnums = NULL;

	pull_varattnos(expression, scan->rel->relid, &attnums);
	return all_rows_selectable(scan->root, scan->rel->relid, attnums);
}

static const char *
object_to_condition(const ScanEstimate *scan, Node *condition)
{
	const char *objection = expression_objection(condition);
	Bitmapset *attnums = NULL;

	if (objection != NULL)
		return psprintf("a condition uses %s", objection);
	pull_varattnos(condition, scan->rel->relid, &attnums);
	if (bms_overlap(attnums, scan->loose))
		return "a condition reads a partition key whose bounds the model cannot apply";
	return may_see_statistics(scan, condition) ? NULL : HIDDEN_STATISTICS;
}

Clauses
clauses_sort(ScanEstimate *scan, const List *clauses)
{
	Clauses sorted = {0};
	ListCell *cell;

	foreach(cell, clauses)
	{
		if (!contain_var_clause(bare_clause(lfirst(cell))))
		{
			sorted.left = lappend(sorted.left, lfirst(cell));
			sorted.reason = "a condition reads no column";
			continue;
		}

		Node *condition = estimate_expression_value(scan->root, bare_clause(lfirst(cell)));
		const char *objection = object_to_condition(scan, condition);

		if (objection == NULL && scan->source != scan->rel->relid)
			clauses_raise_vars(scan, condition = copyObject(condition));
		if (objection == NULL && would_cross_barrier(scan, condition))
			objection = BEHIND_BARRIER;
		if (objection != NULL)
		{
			sorted.left = lappend(sorted.left, lfirst(cell));
			sorted.reason = objection;
			continue;
		}
		sorted.offered = lappend(sorted.offered, lfirst(cell));
		sorted.conditions = lappend(sorted.conditions, condition);
	}
	return sorted;
}

List *
clauses_taken(Clauses *clauses, const Compiled *compiled)
{
	List *taken = NIL;

	for (int i = 0; i < list_length(clauses->offered); i++)
	{
		List **list = list_member_ptr(compiled->untaken, list_nth(clauses->conditions, i))
						  ? &clauses->left
						  : &taken;

		*list = lappend(*list, list_nth(clauses->offered, i));
	}
	if (compiled->untaken != NIL)
		clauses->reason = compiled->refusal.message;
	return taken;
}

const char *
clauses_secrecy(PlannerInfo *root, RelOptInfo *rel, Node *expression)
{
	ScanEstimate scan = {root, rel, .source = rel->relid};

	if (!may_see_statistics(&scan, expression))
		return HIDDEN_STATISTICS;
	return would_cross_barrier(&scan, expression) ? BEHIND_BARRIER : NULL;
}
