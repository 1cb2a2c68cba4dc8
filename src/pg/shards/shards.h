/* Answers for a table whose rows lie on other servers, each of which has models of its own. */
#ifndef UNLEARN_PG_SHARDS_H
#define UNLEARN_PG_SHARDS_H

#include "pg/answers/ask.h"
#include "pg/answers/groups.h"

typedef struct PooledGroup
{
	NullableDatum key[MAX_GROUP_KEYS];
	DirectAnswer answer;
	char *models; /* the names of those that answered */
} PooledGroup;

/* PooledGroups in the order of their keys, of which `key_types` gets the types. */
extern List *shards_answer(const Ask *ask, const Parsed *parsed, Oid *key_types);

#endif
