#include "postgres.h"

#include "pg/synthesis/checks.h"

#include "access/table.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rel.h"
#include "utils/typcache.h"

#include "pg/synthesis/layout.h"

/* The terms of an AND become checks of their own, which can be mended one after another. */
static List *
add_check(Draft *draft, List *checks, const char *name, Expr *condition)
{
	ListCell *cell;

	if (is_andclause(condition))
	{
		foreach(cell, ((BoolExpr *) condition)->args)
			checks = add_check(draft, checks, name, lfirst(cell));
		return checks;
	}

	Check *check = palloc(sizeof(Check));

	*check = (Check){name, formula_create(draft, condition)};
	for (int i = -1; (i = bms_next_member(check->condition->fields, i)) >= 0;)
		draft->fields[i].conditions = lappend(draft->fields[i].conditions, check->condition);
	return lappend(checks, check);
}

static Node *
replace_value(Node *node, void *field)
{
	if (node != NULL && IsA(node, CoerceToDomainValue))
		return (Node *) makeRelabelType(field_variable(field), exprType(node), exprTypmod(node),
										exprCollation(node), COERCE_IMPLICIT_CAST);
	return expression_tree_mutator(node, replace_value, field);
}

static List *
add_domain(Draft *draft, List *checks, Field *field)
{
	Oid domain = field->attribute->atttypid;
	DomainConstraintRef *constraints = palloc(sizeof(DomainConstraintRef));
	ListCell *cell;

	InitDomainConstraintRef(domain, constraints, CurrentMemoryContext, false);
	foreach(cell, constraints->constraints)
	{
		const DomainConstraintState *constraint = lfirst(cell);

		if (constraint->constrainttype == DOM_CONSTRAINT_NOTNULL)
			field->not_null = true;
		else
			checks = add_check(draft, checks,
							   psprintf("check constraint \"%s\" of domain %s", constraint->name,
										format_type_be(domain)),
							   (Expr *) replace_value((Node *) constraint->check_expr, field));
	}
	return checks;
}

/* That the row fits some partition; NULL if any row does. */
static Expr *
partition_bounds(Relation table)
{
	List *bounds = NIL;
	ListCell *cell;

	if (table->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
		return get_partition_qual_relid(RelationGetRelid(table));
	foreach(cell, find_all_inheritors(RelationGetRelid(table), AccessShareLock, NULL))
	{
		if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_PARTITIONED_TABLE)
			continue;

		Relation leaf = table_open(lfirst_oid(cell), NoLock);
		List *terms = map_partition_varattnos(RelationGetPartitionQual(leaf), 1, table, leaf);

		table_close(leaf, NoLock);
		bounds = lappend(bounds, make_ands_explicit(terms));
	}
	if (bounds == NIL)
		return (Expr *) makeBoolConst(false, false);
	return list_length(bounds) == 1 ? linitial(bounds) : make_orclause(bounds);
}

List *
checks_read(Draft *draft, Relation table, Expr *filter)
{
	const TupleConstr *constraints = RelationGetDescr(table)->constr;
	List *checks = NIL;
	List *names = NIL;
	List *conditions = NIL;
	ListCell *name;
	ListCell *condition;

	/* Planning a condition may rebuild the table's descriptor. */
	for (int i = 0; constraints != NULL && i < constraints->num_check; i++)
	{
		names = lappend(names, psprintf("check constraint \"%s\"", constraints->check[i].ccname));
		conditions = lappend(conditions, stringToNode(constraints->check[i].ccbin));
	}
	if (!IsA(filter, Const))
		checks = add_check(draft, checks, NULL, filter);
	for (Field *field = draft->fields; field < draft->fields + draft->nfields; field++)
		if (!field->attribute->attisdropped && field->attribute->atttypid != field->type.oid)
			checks = add_domain(draft, checks, field);
	forboth(name, names, condition, conditions)
		checks = add_check(draft, checks, lfirst(name), lfirst(condition));

	Expr *bounds = partition_bounds(table);

	return bounds != NULL ? add_check(draft, checks, "the partition bounds", bounds) : checks;
}

bool
check_holds(const Draft *draft, const Check *check)
{
	Datum holds;
	bool is_null;

	return formula_evaluate(draft, check->condition, &holds, &is_null) &&
		   (is_null ? check->name != NULL : DatumGetBool(holds));
}
