/*
 * Equalities are transitive, so they are first gathered into groups of equal expressions.  A join
 * is then acyclic if the spanning tree whose edges share the most groups connects the tables of
 * every group.
 */
#include "postgres.h"

#include "pg/view/links.h"

#include "access/stratnum.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

typedef struct Member
{
	Traced traced;
	Oid type; /* as its operator takes it */
	List *families;
	Oid collation;
	int group;
} Member;

static Member *
find_member(List **members, const Link *link, int side)
{
	Member *member = palloc(sizeof(Member));
	Oid types[2];
	ListCell *cell;

	op_input_types(link->equality->opno, &types[0], &types[1]);
	*member =
		(Member){link->sides[side], types[side], get_mergejoin_opfamilies(link->equality->opno),
				 link->equality->inputcollid, list_length(*members)};
	foreach(cell, *members)
	{
		Member *known = lfirst(cell);

		if (known->traced.table == member->traced.table && known->collation == member->collation &&
			equal(known->families, member->families) &&
			equal(known->traced.expression, member->traced.expression))
			return known;
	}
	*members = lappend(*members, member);
	return member;
}

static List *
gather_members(const List *links)
{
	List *members = NIL;
	ListCell *link;
	ListCell *cell;

	foreach(link, links)
	{
		int kept = find_member(&members, lfirst(link), 0)->group;
		int merged = find_member(&members, lfirst(link), 1)->group;

		foreach(cell, members)
			if (((Member *) lfirst(cell))->group == merged)
				((Member *) lfirst(cell))->group = kept;
	}
	return members;
}

/* The table's first member of the group, which stands for its others; or NULL. */
static const Member *
member_in(const List *members, int group, int table)
{
	ListCell *cell;

	foreach(cell, members)
		if (((Member *) lfirst(cell))->group == group &&
			((Member *) lfirst(cell))->traced.table == table)
			return lfirst(cell);
	return NULL;
}

static JoinKey
key_between(const Member *a, const Member *b)
{
	return (JoinKey){
		{a->traced.expression, b->traced.expression},
		get_opfamily_member(linitial_oid(a->families), a->type, b->type, BTEqualStrategyNumber),
		a->collation,
		a->group};
}

static JoinEdge
edge_between(const List *members, int a, int b)
{
	JoinEdge edge = {{a, b}, 0, palloc(list_length(members) * sizeof(JoinKey))};

	for (int group = 0; group < list_length(members); group++)
	{
		const Member *in_a = member_in(members, group, a);
		const Member *in_b = in_a != NULL ? member_in(members, group, b) : NULL;

		if (in_b != NULL)
			edge.keys[edge.nkeys++] = key_between(in_a, in_b);
	}
	return edge;
}

/* Prim's algorithm.  Returns a table that no edge reaches, or -1. */
static int
span_tables(ViewJoin *join, const List *members)
{
	JoinEdge *best = palloc0(join->ntables * sizeof(JoinEdge));
	bool reached[MAX_JOIN_TABLES] = {true};

	join->edges = palloc(join->ntables * sizeof(JoinEdge));
	for (int count = 1, last = 0; count < join->ntables; count++)
	{
		int next = -1;

		for (int table = 0; table < join->ntables; table++)
		{
			if (reached[table])
				continue;

			JoinEdge edge = edge_between(members, last, table);

			if (edge.nkeys > best[table].nkeys)
				best[table] = edge;
			if (next < 0 || best[table].nkeys > best[next].nkeys)
				next = table;
		}
		if (best[next].nkeys == 0)
			return next;
		join->edges[count - 1] = best[next];
		reached[last = next] = true;
	}
	return -1;
}

static void
require_equal(JoinTable *table, JoinKey key)
{
	Expr *filter = make_opclause(key.equality, BOOLOID, false, key.sides[0], key.sides[1],
								 InvalidOid, key.collation);

	set_opfuncid((OpExpr *) filter);
	table->filters = lappend(table->filters, filter);
}

const char *
links_arrange(ViewJoin *join, const List *links)
{
	List *members = gather_members(links);
	int apart = span_tables(join, members);
	int unconnected = 0; /* pairs of a group and one of its tables, less one for each group */
	ListCell *cell;

	if (apart >= 0)
		return psprintf("a cross join: no equality links \"%s\" to \"%s\"",
						join->tables[apart].alias, join->tables[0].alias);
	foreach(cell, members)
	{
		const Member *member = lfirst(cell);
		const Member *first = member_in(members, member->group, member->traced.table);

		if (member != first)
			require_equal(&join->tables[member->traced.table], key_between(first, member));
		unconnected += (member == first) - (member->group == foreach_current_index(cell));
	}
	for (int i = 0; i < join->ntables - 1; i++)
		unconnected -= join->edges[i].nkeys;
	return unconnected > 0 ? "a cycle of join conditions" : NULL;
}
