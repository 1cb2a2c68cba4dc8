/* Numbers the distinct values of an edge's keys, under the join's own equality. */
#ifndef UNLEARN_PG_KEY_GROUPS_H
#define UNLEARN_PG_KEY_GROUPS_H

#include "executor/tuptable.h"

#include "pg/view/join.h"

#define NO_GROUP PG_UINT32_MAX

typedef struct KeyGroups KeyGroups;

/* Groups are made from the rows of the edge's table at `side`.  It lives in the current context. */
extern KeyGroups *key_groups_create(const JoinEdge *edge, int side);

/* The group of a row of that table, from 0 and in order of appearance; NO_GROUP for a NULL key. */
extern uint32 key_groups_add(KeyGroups *groups, TupleTableSlot *row);

/* The group that a row of the edge's table at `side` belongs to or joins, or NO_GROUP. */
extern uint32 key_groups_find(KeyGroups *groups, int side, TupleTableSlot *row);

extern uint32 key_groups_count(const KeyGroups *groups);

#endif
