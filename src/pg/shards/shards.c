#include "postgres.h"

#include "pg/shards/shards.h"

#include "access/htup_details.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"

#include "core/numeric.h"
#include "metrics/pooling.h"
#include "pg/base/text_list.h"
#include "pg/shards/fetch.h"
#include "pg/shards/request.h"

/* One aggregate of one group on one shard. */
typedef struct Reply
{
	NullableDatum key[MAX_GROUP_KEYS];
	int shard;
	Aggregate aggregate;
	DirectAnswer answer;
	char *model;
} Reply;

typedef struct Keys
{
	int count;
	ColumnType types[MAX_GROUP_KEYS];
	SortSupport orders[MAX_GROUP_KEYS];
} Keys;

static Keys
describe_keys(const List *expressions)
{
	Keys keys = {list_length(expressions)};

	for (int i = 0; i < keys.count; i++)
	{
		const Node *key = list_nth(expressions, i);

		if (!type_describe(exprType(key), -1, exprCollation(key), &keys.types[i]))
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("shards cannot group by type %s", format_type_be(exprType(key))));
		keys.orders[i] = type_order(&keys.types[i]);
	}
	return keys;
}

/* The other server is not trusted to keep to the function's contract. */
static Reply
read_reply(HeapTuple row, TupleDesc shape, const Keys *keys)
{
	Datum values[REPLY_COLUMNS];
	bool nulls[REPLY_COLUMNS];

	heap_deform_tuple(row, shape, values, nulls);

	List *key = nulls[REPLY_KEY] ? NIL : text_list_from_array(values[REPLY_KEY]);

	if (nulls[REPLY_SHARD] || nulls[REPLY_AGGREGATE] || nulls[REPLY_MODEL] ||
		DatumGetUInt32(values[REPLY_AGGREGATE]) > AGGREGATE_STDDEV ||
		list_length(key) != keys->count)
		ereport(ERROR, errcode(ERRCODE_FDW_ERROR), errmsg("a shard's answer is malformed"));

	Reply reply = {.shard = DatumGetInt32(values[REPLY_SHARD]),
				   .aggregate = (Aggregate) DatumGetInt32(values[REPLY_AGGREGATE]),
				   .answer = {.is_null = nulls[REPLY_ESTIMATE],
							  .has_bounds = !nulls[REPLY_LOW] && !nulls[REPLY_HIGH]},
				   .model = TextDatumGetCString(values[REPLY_MODEL])};

	if (!reply.answer.is_null)
		reply.answer.number = DatumGetFloat8(values[REPLY_ESTIMATE]);
	if (reply.answer.has_bounds)
	{
		reply.answer.low = DatumGetFloat8(values[REPLY_LOW]);
		reply.answer.high = DatumGetFloat8(values[REPLY_HIGH]);
	}
	for (int i = 0; key != NIL && i < keys->count; i++)
		reply.key[i] = (NullableDatum){type_read(keys->types[i].oid, list_nth(key, i), -1),
									   list_nth(key, i) == NULL};
	return reply;
}

static int
compare_keys(const Reply *a, const Reply *b, const Keys *keys)
{
	int order = 0;

	for (int i = 0; i < keys->count && order == 0; i++)
		order = ApplySortComparator(a->key[i].value, a->key[i].isnull, b->key[i].value,
									b->key[i].isnull, keys->orders[i]);
	return order;
}

/* Shards reply in any order, and sums must not depend on it. */
static int
compare_replies(const void *left, const void *right, void *keys)
{
	const Reply *a = left;
	const Reply *b = right;
	int order = compare_keys(a, b, keys);

	return order != 0 ? order : COMPARE(a->shard, b->shard);
}

static PooledGroup *
pool_group(Aggregate aggregate, const Reply *replies, int count)
{
	PooledGroup *group = palloc(sizeof(PooledGroup));
	ShardReport *reports = palloc(count * sizeof(ShardReport));
	List *models = NIL;
	int nreports = 0;
	int reported = 0; /* a bit for each aggregate of the shard in hand */

	for (int i = 0; i < count; i++)
	{
		if (i == 0 || replies[i].shard != replies[i - 1].shard)
		{
			reports[nreports++] = shard_report_empty();
			reported = 0;
		}
		if (reported & 1 << replies[i].aggregate)
			ereport(ERROR, errcode(ERRCODE_FDW_ERROR),
					errmsg("model \"%s\" of a shard tells apart groups that are equal here",
						   replies[i].model),
					errhint("Give the foreign table's columns the types and collations of the "
							"shard's own."));
		reported |= 1 << replies[i].aggregate;
		reports[nreports - 1].of[replies[i].aggregate] = replies[i].answer;
		if (text_list_find(models, replies[i].model) < 0)
			models = lappend(models, replies[i].model);
	}
	memcpy(group->key, replies->key, sizeof(group->key));
	group->answer = pooling_combine(aggregate, reports, nreports);
	group->models = text_list_join(models);
	pfree(reports);
	return group;
}

List *
shards_answer(const Ask *ask, const Parsed *parsed, Oid *key_types)
{
	Keys keys = describe_keys(parsed->keys);
	TupleDesc shape = reply_shape();
	List *rows = shards_fetch(shard_queries(ask, parsed), shape);
	int count = list_length(rows);
	Reply *replies = palloc_extended(count * sizeof(Reply), MCXT_ALLOC_HUGE);
	List *groups = NIL;

	for (int i = 0; i < count; i++)
		replies[i] = read_reply(list_nth(rows, i), shape, &keys);
	qsort_interruptible(replies, count, sizeof(Reply), compare_replies, &keys);
	for (int first = 0, end = 0; first < count; first = end)
	{
		CHECK_FOR_INTERRUPTS();
		while (end < count && compare_keys(&replies[first], &replies[end], &keys) == 0)
			end++;
		groups = lappend(groups, pool_group(ask->aggregate, replies + first, end - first));
	}
	if (groups == NIL && keys.count == 0)
		ereport(ERROR, errcode(ERRCODE_FDW_ERROR), errmsg("the shards gave no answer"));
	for (int i = 0; i < keys.count; i++)
		key_types[i] = keys.types[i].oid;
	return groups;
}
