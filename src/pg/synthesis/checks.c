#include "postgres.h"

#include "pg/synthesis/checks.h"

#include "access/table.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rel.h"
#include "utils/typcache.h"

#include "pg/synthesis/layout.h"
#include "pg/synthesis/partitions.h"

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
partition_bounds(Relation table, const List *partitions)
{
	List *bounds = NIL;
	ListCell *cell;

	if (table->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
		return get_partition_qual_relid(RelationGetRelid(table));
	foreach(cell, partitions)
		if (get_rel_relkind(((Partition *) lfirst(cell))->table) != RELKIND_PARTITIONED_TABLE)
			bounds = lappend(bounds, ((Partition *) lfirst(cell))->bounds);
	if (bounds == NIL)
		return (Expr *) makeBoolConst(false, false);
	return list_length(bounds) == 1 ? linitial(bounds) : make_orclause(bounds);
}

/* Their names and conditions are copied: planning one may rebuild the table's descriptor. */
static List *
read_constraints(Relation table)
{
	const TupleConstr *constraints = RelationGetDescr(table)->constr;
	List *found = NIL;

	for (int i = 0; constraints != NULL && i < constraints->num_check; i++)
		found = lappend(
			found, makeDefElem(psprintf("check constraint \"%s\"", constraints->check[i].ccname),
							   stringToNode(constraints->check[i].ccbin), -1));
	return found;
}

static bool
is_inherited(const DefElem *constraint, const List *inherited)
{
	ListCell *cell;

	foreach(cell, inherited)
		if (strcmp(((DefElem *) lfirst(cell))->defname, constraint->defname) == 0)
			return true;
	return false;
}

/* Those that a partition has and the table lacks bind only the rows that go there. */
static List *
add_own_constraints(Draft *draft, List *checks, const Partition *partition, const List *inherited)
{
	Relation table = table_open(partition->table, NoLock);
	List *constraints = read_constraints(table);
	ListCell *cell;

	table_close(table, NoLock);
	foreach(cell, constraints)
	{
		const DefElem *constraint = lfirst(cell);

		if (!is_inherited(constraint, inherited))
			checks =
				add_check(draft, checks, constraint->defname,
						  make_orclause(list_make2(partition_translate(partition, constraint->arg),
												   make_notclause(partition->bounds))));
	}
	return checks;
}

List *
checks_read(Draft *draft, Relation table, const List *partitions, Expr *filter)
{
	List *constraints = read_constraints(table);
	List *checks = NIL;
	ListCell *cell;

	if (!IsA(filter, Const))
		checks = add_check(draft, checks, NULL, filter);
	for (Field *field = draft->fields; field < draft->fields + draft->nfields; field++)
		if (!field->attribute->attisdropped && field->attribute->atttypid != field->type.oid)
			checks = add_domain(draft, checks, field);
	foreach(cell, constraints)
		checks = add_check(draft, checks, ((DefElem *) lfirst(cell))->defname,
						   (Expr *) ((DefElem *) lfirst(cell))->arg);

	Expr *bounds = partition_bounds(table, partitions);

	if (bounds != NULL)
		checks = add_check(draft, checks, "the partition bounds", bounds);
	foreach(cell, partitions)
		checks = add_own_constraints(draft, checks, lfirst(cell), constraints);
	return checks;
}

bool
check_holds(const Draft *draft, const Check *check)
{
	Datum holds;
	bool is_null;

	return formula_evaluate(draft, check->condition, &holds, &is_null) &&
		   (is_null ? check->name != NULL : DatumGetBool(holds));
}
