#include "postgres.h"

#include "pg/shards/request.h"

#include "access/relation.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "foreign/foreign.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"

#include "metrics/pooling.h"
#include "pg/base/expression.h"
#include "pg/base/text_list.h"
#include "pg/catalog/members.h"
#include "pg/shards/fetch.h"

/* For callers that want no interval. */
#define ANY_CONFIDENCE 0.95

TupleDesc
reply_shape(void)
{
	static const Oid types[REPLY_COLUMNS] = {INT4OID,   INT4OID,   TEXTARRAYOID, FLOAT8OID,
											 FLOAT8OID, FLOAT8OID, TEXTOID};
	TupleDesc shape = CreateTemplateTupleDesc(REPLY_COLUMNS);

	for (AttrNumber attnum = 1; attnum <= (AttrNumber) REPLY_COLUMNS; attnum++)
		TupleDescInitEntry(shape, attnum, NULL, types[attnum - 1], -1, 0);
	return shape;
}

static List *
add_shards(List *shards, Oid table)
{
	bool is_foreign = get_rel_relkind(table) == RELKIND_FOREIGN_TABLE;
	ListCell *cell;

	if (is_foreign && find_inheritance_children(table, NoLock) != NIL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("foreign table \"%s\" has inheritance children, whose rows its server lacks",
					   get_rel_name(table)),
				errhint("Make them all partitions of one table."));
	if (is_foreign || !any_is_foreign(table_members(table, AccessShareLock)))
		return lappend_oid(shards, table);
	foreach(cell, find_inheritance_children(table, AccessShareLock))
		shards = add_shards(shards, lfirst_oid(cell));
	return shards;
}

static char *
option_or(const List *options, const char *name, char *otherwise)
{
	ListCell *cell;

	foreach(cell, options)
		if (strcmp(lfirst_node(DefElem, cell)->defname, name) == 0)
			return defGetString(lfirst(cell));
	return otherwise;
}

/* The source, with its columns named as the shard's own table names them. */
static List *
shard_naming(Relation source, Oid shard)
{
	RangeTblEntry *entry = makeNode(RangeTblEntry);
	PlannedStmt *statement = makeNode(PlannedStmt);
	List *names = NIL;

	for (int i = 0; i < RelationGetNumberOfAttributes(source); i++)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(source), i);
		char *name = pstrdup(column->attisdropped ? "" : NameStr(column->attname));

		if (!column->attisdropped && get_rel_relkind(shard) == RELKIND_FOREIGN_TABLE)
			name = option_or(GetForeignColumnOptions(shard, get_attnum(shard, name)), "column_name",
							 name);
		names = lappend(names, makeString(name));
	}
	entry->rtekind = RTE_RELATION;
	entry->relid = RelationGetRelid(source);
	entry->alias = entry->eref = makeAlias("shard", names);
	statement->rtable = list_make1(entry);
	return deparse_context_for_plan_tree(statement, list_make1(entry->alias->aliasname));
}

static bool
reads_outer_value(Node *node, void *context)
{
	return node != NULL && (IsA(node, Var) || IsA(node, CaseTestExpr) ||
							expression_tree_walker(node, reads_outer_value, context));
}

/* now(), current_user and current_setting() are the caller's, and the same for all shards. */
static Node *
fix_session_values(Node *node, void *context)
{
	if (node == NULL)
		return NULL;
	if (IsA(node, SQLValueFunction) ||
		(IsA(node, FuncExpr) &&
		 func_volatile(((FuncExpr *) node)->funcid) != PROVOLATILE_IMMUTABLE &&
		 !reads_outer_value(node, NULL)))
		return (Node *) evaluate_expr((Expr *) node, exprType(node), exprTypmod(node),
									  exprCollation(node));
	return expression_tree_mutator(node, fix_session_values, context);
}

static char *
literal(const char *text)
{
	return text != NULL ? quote_literal_cstr(text) : "NULL";
}

static char *
literal_of_expression(Node *expression, List *naming)
{
	return literal(expression != NULL ? expression_deparse_in(naming, expression) : NULL);
}

static char *
shard_sql(const Ask *ask, const Parsed *parsed, Relation source, Oid shard, int place)
{
	bool is_foreign = get_rel_relkind(shard) == RELKIND_FOREIGN_TABLE;
	const List *options = is_foreign ? GetForeignTable(shard)->options : NIL;
	const char *name = quote_qualified_identifier(
		option_or(options, "schema_name", get_namespace_name(get_rel_namespace(shard))),
		option_or(options, "table_name", get_rel_name(shard)));
	List *naming = shard_naming(source, shard);
	List *aggregates = NIL;
	List *keys = NIL;
	ListCell *cell;

	for (Aggregate part = AGGREGATE_COUNT; part <= ask->aggregate; part++)
		aggregates = lappend(
			aggregates, literal(pooling_needs(ask->aggregate, part) ? aggregate_name(part) : NULL));
	foreach(cell, parsed->keys)
		keys = lappend(keys, literal_of_expression(lfirst(cell), naming));

	/* An error shows this text, so the alias tells which partition failed. */
	return psprintf("SELECT %d, * FROM unlearn.answer_as_shard(%s, ARRAY[%s], %s, %s, %s, "
					"ARRAY[%s]::pg_catalog.text[], %.17g, %s, %s) AS %s",
					place, literal(name), text_list_join(aggregates),
					literal_of_expression(parsed->measure, naming),
					literal_of_expression(linitial(parsed->clauses), naming), literal(ask->model),
					text_list_join(keys), ask->confidence > 0 ? ask->confidence : ANY_CONFIDENCE,
					literal(GetConfigOption("timezone", false, false)),
					literal(GetConfigOption("datestyle", false, false)),
					quote_identifier(get_rel_name(shard)));
}

List *
shard_queries(const Ask *ask, const Parsed *parsed)
{
	Relation source = relation_open(ask->source, NoLock);
	Parsed fixed = {(List *) fix_session_values((Node *) parsed->clauses, NULL),
					fix_session_values(parsed->measure, NULL),
					(List *) fix_session_values((Node *) parsed->keys, NULL)};
	List *queries = NIL;
	ListCell *cell;

	foreach(cell, add_shards(NIL, ask->source))
	{
		ShardQuery *query = palloc(sizeof(ShardQuery));

		query->table = lfirst_oid(cell);
		query->sql = shard_sql(ask, &fixed, source, query->table, list_length(queries));
		queries = lappend(queries, query);
	}
	relation_close(source, NoLock);
	return queries;
}
