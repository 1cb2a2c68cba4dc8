/* Runs one query on each shard: on remote ones all at once, through postgres_fdw's connections. */
#ifndef UNLEARN_PG_FETCH_H
#define UNLEARN_PG_FETCH_H

#include "access/tupdesc.h"
#include "nodes/pg_list.h"

typedef struct ShardQuery
{
	Oid table; /* a foreign table, whose server is asked; or a local one */
	char *sql;
} ShardQuery;

/* Returns HeapTuples of that shape in any order.  A shard that fails raises an error. */
extern List *shards_fetch(const List *queries, TupleDesc shape);

#endif
