#include "postgres.h"

#include "pg/view/join.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/rel.h"

#include "pg/base/compat.h"
#include "pg/base/expression.h"
#include "pg/view/links.h"

#define SEVERAL_TABLES "columns of several tables"

typedef struct Analysis
{
	Query *query;
	ViewJoin *join;
	int *table_of; /* by range table index */
	List *conditions;
	List *links;
} Analysis;

static void refuse(const ViewJoin *join, const char *construct) __attribute__((noreturn));

static void
refuse(const ViewJoin *join, const char *construct)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot model view \"%s\": it uses %s", get_rel_name(join->view), construct),
			errhint("A view must be an inner join of tables on equalities, with filters on single "
					"tables.  A materialized view can have any query."));
}

static const char *
object_to_clauses(const Query *query)
{
	static const char *const set_operations[] = {
		[SETOP_UNION] = "UNION", [SETOP_INTERSECT] = "INTERSECT", [SETOP_EXCEPT] = "EXCEPT"};

	if (query->setOperations != NULL)
		return set_operations[castNode(SetOperationStmt, query->setOperations)->op];

	const struct
	{
		bool is_used;
		const char *name;
	} constructs[] = {{query->cteList != NIL, "WITH"},
					  {query->groupClause != NIL || query->groupingSets != NIL, "GROUP BY"},
					  {query->havingQual != NULL, "HAVING"},
					  {query->hasAggs, "an aggregate function"},
					  {query->hasWindowFuncs, "a window function"},
					  {query->distinctClause != NIL, "DISTINCT"},
					  {query->limitCount != NULL, "LIMIT"},
					  {query->limitOffset != NULL, "OFFSET"},
					  {query->hasTargetSRFs, "a set-returning function"},
					  {query->rowMarks != NIL, "FOR UPDATE or FOR SHARE"},
					  {query->jointree->fromlist == NIL, "no table"}};

	for (size_t i = 0; i < lengthof(constructs); i++)
		if (constructs[i].is_used)
			return constructs[i].name;
	return NULL;
}

static const char *
object_to_entry(const RangeTblEntry *entry)
{
	if (entry->rtekind == RTE_SUBQUERY)
		return "a subquery in FROM";
	if (entry->rtekind == RTE_VALUES)
		return "VALUES";
	if (entry->rtekind != RTE_RELATION)
		return "a function in FROM";
	if (entry->relkind == RELKIND_VIEW)
		return psprintf("another view, \"%s\"", get_rel_name(entry->relid));
	if (entry->tablesample != NULL)
		return "TABLESAMPLE";
	return entry->relkind == RELKIND_PARTITIONED_TABLE && !entry->inh
			   ? "ONLY on a partitioned table"
			   : NULL;
}

static void
add_table(Analysis *analysis, int index)
{
	const RangeTblEntry *entry = rt_fetch(index, analysis->query->rtable);
	ViewJoin *join = analysis->join;

	if (object_to_entry(entry) != NULL)
		refuse(join, object_to_entry(entry));
	if (join->ntables == MAX_JOIN_TABLES)
		refuse(join, psprintf("more than %d tables", MAX_JOIN_TABLES));
	analysis->table_of[index] = join->ntables;
	join->tables[join->ntables++] = (JoinTable){entry->relid, entry->eref->aliasname};
}

static void
read_from(Analysis *analysis, Node *node)
{
	ListCell *cell;

	if (IsA(node, RangeTblRef))
		add_table(analysis, ((RangeTblRef *) node)->rtindex);
	else if (IsA(node, FromExpr))
	{
		foreach(cell, ((FromExpr *) node)->fromlist)
			read_from(analysis, lfirst(cell));
		analysis->conditions = lappend(analysis->conditions, ((FromExpr *) node)->quals);
	}
	else
	{
		JoinExpr *pair = castNode(JoinExpr, node);

		if (pair->jointype != JOIN_INNER)
			refuse(analysis->join, pair->jointype == JOIN_LEFT    ? "LEFT JOIN"
								   : pair->jointype == JOIN_RIGHT ? "RIGHT JOIN"
																  : "FULL JOIN");
		read_from(analysis, pair->larg);
		read_from(analysis, pair->rarg);
		analysis->conditions = lappend(analysis->conditions, pair->quals);
	}
}

/* Makes each varno the number of a table of the join, from 1. */
static Node *
number_tables(Node *node, void *context)
{
	const Analysis *analysis = context;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, number_tables, context);

	Var *var = (Var *) copyObjectImpl(node);

	var->varno = analysis->table_of[var->varno] + 1;
	return (Node *) var;
}

static Node *
over_tables(Analysis *analysis, Node *node)
{
	return number_tables(flatten_join_aliases(analysis->query, node), analysis);
}

static Node *
trace_variables(Node *node, void *context)
{
	Traced *traced = context;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, trace_variables, context);

	Var *var = (Var *) copyObjectImpl(node);

	if (var->varattno <= 0)
		traced->objection = "a system column or a whole row";
	else if (traced->table >= 0 && traced->table != var->varno - 1)
		traced->objection = SEVERAL_TABLES;
	traced->table = var->varno - 1;
	var->varnosyn = var->varno = 1;
	var->varattnosyn = var->varattno;
	return (Node *) var;
}

/* A constant counts as an expression of the first table. */
static Traced
trace(Node *node)
{
	Traced traced = {-1, NULL, expression_objection(node)};

	if (traced.objection != NULL)
		return traced;
	node = (Node *) expression_planner((Expr *) node);
	traced.expression = (Expr *) trace_variables(node, &traced);
	traced.table = Max(traced.table, 0);
	if (contain_mutable_functions(node))
		traced.objection = "an expression that is not immutable, as now() and current_user are not";
	return traced;
}

static void
add_link(Analysis *analysis, Node *condition)
{
	const OpExpr *equality = (OpExpr *) condition;
	Link *link = palloc(sizeof(Link));

	if (!IsA(condition, OpExpr) || list_length(equality->args) != 2)
		refuse(analysis->join, is_orclause(condition)
								   ? "OR across tables"
								   : "a condition across tables that is not an equality");

	Oid type = exprType(linitial(equality->args));

	if (!op_hashjoinable(equality->opno, type) || !op_mergejoinable(equality->opno, type) ||
		get_mergejoin_opfamilies(equality->opno) == NIL)
		refuse(analysis->join,
			   psprintf("a join on the operator %s, which is not an equality that can hash",
						format_operator(equality->opno)));
	*link = (Link){equality, {trace(linitial(equality->args)), trace(lsecond(equality->args))}};
	if (link->sides[0].objection != NULL || link->sides[1].objection != NULL)
		refuse(analysis->join, "an equality with columns of several tables on one side");
	analysis->links = lappend(analysis->links, link);
}

static void
add_condition(Analysis *analysis, Node *condition)
{
	ListCell *cell;

	if (is_andclause(condition))
	{
		foreach(cell, ((BoolExpr *) condition)->args)
			add_condition(analysis, lfirst(cell));
		return;
	}

	Traced traced = trace(condition);
	JoinTable *table = &analysis->join->tables[Max(traced.table, 0)];

	if (traced.objection == NULL)
		table->filters = lappend(table->filters, traced.expression);
	else if (strcmp(traced.objection, SEVERAL_TABLES) == 0)
		add_link(analysis, condition);
	else
		refuse(analysis->join, traced.objection);
}

/* A subquery's variables are not those of the join, so one is left as it is, to be objected to. */
static Node *
read_expression(Analysis *analysis, Node *node)
{
	return checkExprHasSubLink(node) ? node : over_tables(analysis, node);
}

ViewJoin *
join_analyse(Relation view)
{
	Query *query = (Query *) copyObjectImpl(get_view_query(view));
	ViewJoin *join = palloc(sizeof(ViewJoin));
	Analysis analysis = {query, join, palloc0((list_length(query->rtable) + 1) * sizeof(int))};
	const char *objection = object_to_clauses(query);
	ListCell *cell;

	*join = (ViewJoin){RelationGetRelid(view), 0, palloc(MAX_JOIN_TABLES * sizeof(JoinTable))};
	if (objection != NULL)
		refuse(join, objection);
	read_from(&analysis, (Node *) query->jointree);
	foreach(cell, analysis.conditions)
		if (lfirst(cell) != NULL)
			add_condition(&analysis, read_expression(&analysis, lfirst(cell)));
	if ((objection = links_arrange(join, analysis.links)) != NULL)
		refuse(join, objection);
	foreach(cell, query->targetList)
		join->outputs =
			lappend(join->outputs,
					read_expression(&analysis, (Node *) lfirst_node(TargetEntry, cell)->expr));
	return join;
}

const ViewJoin *
join_of(Relation source)
{
	return source->rd_rel->relkind == RELKIND_VIEW ? join_analyse(source) : NULL;
}

static Node *
expand_outputs(Node *node, void *outputs)
{
	if (node != NULL && IsA(node, Var))
		return list_nth(outputs, ((Var *) node)->varattno - 1);
	return expression_tree_mutator(node, expand_outputs, outputs);
}

Traced
join_trace(const ViewJoin *join, Expr *expression)
{
	return trace(expand_outputs((Node *) expression, join->outputs));
}
