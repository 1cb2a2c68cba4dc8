/* Puts a question about a table to each of its shards, as a call of unlearn.answer_as_shard. */
#ifndef UNLEARN_PG_REQUEST_H
#define UNLEARN_PG_REQUEST_H

#include "pg/answers/ask.h"

/* The columns that the queries return. */
typedef enum ReplyColumn
{
	REPLY_SHARD,     /* its place in the list */
	REPLY_AGGREGATE, /* an Aggregate */
	REPLY_KEY,       /* text[] */
	REPLY_ESTIMATE,
	REPLY_LOW,
	REPLY_HIGH,
	REPLY_MODEL,
	REPLY_COLUMNS
} ReplyColumn;

extern TupleDesc reply_shape(void);

/* A ShardQuery for each foreign table under the source, and each largest part that is all local. */
extern List *shard_queries(const Ask *ask, const Parsed *parsed);

#endif
