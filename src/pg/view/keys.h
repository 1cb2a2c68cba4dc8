/* A join's edges as keys that tables share: edges that meet on the same expressions are one key. */
#ifndef UNLEARN_PG_JOIN_KEYS_H
#define UNLEARN_PG_JOIN_KEYS_H

#include "pg/view/join.h"

/* One table's expressions for a key: those on one side of an edge. */
typedef struct KeySide
{
	int table;
	int key;
	const JoinEdge *edge;
	int side;
} KeySide;

/* Tables and keys, linked by the sides, form a tree. */
typedef struct SharedKeys
{
	int nkeys;
	int nsides;
	KeySide sides[2 * (MAX_JOIN_TABLES - 1)];
} SharedKeys;

/* The same join always gives the same numbers. */
extern SharedKeys *join_shared_keys(const ViewJoin *join);

#endif
