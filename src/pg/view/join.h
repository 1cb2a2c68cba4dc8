/*
 * A view as an inner equi-join whose tables form a tree, however its text spells that.
 *
 * Every expression here is immutable and reads one table, as varno 1, by the attribute numbers of
 * that table (and not of its partitions).
 */
#ifndef UNLEARN_PG_JOIN_H
#define UNLEARN_PG_JOIN_H

#include "nodes/primnodes.h"
#include "utils/relcache.h"

#define MAX_JOIN_TABLES 32

/* One item of FROM.  A self-join has several of one table. */
typedef struct JoinTable
{
	Oid table;
	const char *alias;
	List *filters; /* its rows must pass all of them */
} JoinTable;

/* sides[0] = sides[1], by a strict operator that can hash. */
typedef struct JoinKey
{
	Expr *sides[2];
	Oid equality;
	Oid collation;
	int group; /* keys of one group are equal in every row of the join */
} JoinKey;

/* The tables of a group of keys are connected by edges that have a key of that group. */
typedef struct JoinEdge
{
	int tables[2];
	int nkeys;
	JoinKey *keys;
} JoinEdge;

typedef struct ViewJoin
{
	Oid view;
	int ntables;
	JoinTable *tables;
	JoinEdge *edges; /* [ntables - 1] */
	List *outputs;   /* private to join_trace */
} ViewJoin;

/* An expression of a view's columns, as one of a table's. */
typedef struct Traced
{
	int table;
	Expr *expression;
	const char *objection; /* what it uses, if there is no such expression, or NULL */
} Traced;

/* Raises an error that names what keeps the view from being such a join.  Opens no table. */
extern ViewJoin *join_analyse(Relation view);

/* The same, or NULL for a table. */
extern const ViewJoin *join_of(Relation source);

/* `expression` has varno 1 for the view. */
extern Traced join_trace(const ViewJoin *join, Expr *expression);

#endif
