#include "postgres.h"

#include "pg/sources/key_groups.h"

#include "common/hashfn.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "pg/base/expression.h"

#define FIRST_CAPACITY 256

/* One key, as one side of the edge has it. */
typedef struct KeySide
{
	ExprState *expression; /* NULL for a plain column */
	AttrNumber attnum;
	FmgrInfo hash;
	FmgrInfo equal; /* takes its arguments in the order of the edge's sides */
} KeySide;

typedef struct GroupKey
{
	KeySide sides[2];
	Oid collation;
	int16 length; /* of a stored value */
	bool by_value;
	Datum sought;
} GroupKey;

struct KeyGroups
{
	int side;
	int nkeys;
	GroupKey *keys;
	int sought_side;
	ExprContext *evaluation;
	MemoryContext context;
	struct slots_hash *slots;
	uint32 capacity;
	Datum *values; /* [capacity][nkeys] */
};

typedef struct Slot
{
	uint32 group;
	uint32 hash;
	char status;
} Slot;

static bool
is_sought(const KeyGroups *groups, uint32 group)
{
	for (int i = 0; i < groups->nkeys; i++)
	{
		GroupKey *key = &groups->keys[i];
		Datum pair[2] = {key->sought, key->sought};

		pair[groups->side] = groups->values[(size_t) group * groups->nkeys + i];
		if (!DatumGetBool(FunctionCall2Coll(&key->sides[groups->sought_side].equal, key->collation,
											pair[0], pair[1])))
			return false;
	}
	return true;
}

/* Callers always pass the hash, and what is sought lies in the KeyGroups. */
#define SH_PREFIX slots
#define SH_ELEMENT_TYPE Slot
#define SH_KEY_TYPE uint32
#define SH_KEY group
#define SH_HASH_KEY(table, key) 0
#define SH_EQUAL(table, stored, unused) is_sought((table)->private_data, stored)
#define SH_STORE_HASH
#define SH_GET_HASH(table, slot) (slot)->hash
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

static void
prepare_key(GroupKey *key, const JoinKey *joined, int side)
{
	RegProcedure hashes[2];
	Oid own_equalities[2];

	if (!get_op_hash_functions(joined->equality, &hashes[0], &hashes[1]) ||
		!get_compatible_hash_operators(joined->equality, &own_equalities[0], &own_equalities[1]))
		elog(ERROR, "operator %u cannot hash", joined->equality);
	key->collation = joined->collation;
	get_typlenbyval(exprType((Node *) joined->sides[side]), &key->length, &key->by_value);
	for (int i = 0; i < 2; i++)
	{
		fmgr_info(hashes[i], &key->sides[i].hash);
		fmgr_info(get_opcode(i == side ? own_equalities[i] : joined->equality),
				  &key->sides[i].equal);
		if (IsA(joined->sides[i], Var))
			key->sides[i].attnum = ((Var *) joined->sides[i])->varattno;
		else
			key->sides[i].expression = ExecInitExpr(joined->sides[i], NULL);
	}
}

KeyGroups *
key_groups_create(const JoinEdge *edge, int side)
{
	KeyGroups *groups = palloc(sizeof(KeyGroups));

	*groups = (KeyGroups){.side = side,
						  .nkeys = edge->nkeys,
						  .keys = palloc0(edge->nkeys * sizeof(GroupKey)),
						  .evaluation = CreateStandaloneExprContext(),
						  .context = CurrentMemoryContext,
						  .slots = slots_create(CurrentMemoryContext, FIRST_CAPACITY, groups),
						  .capacity = FIRST_CAPACITY,
						  .values = palloc(edge->nkeys * sizeof(Datum) * FIRST_CAPACITY)};
	for (int i = 0; i < edge->nkeys; i++)
		prepare_key(&groups->keys[i], &edge->keys[i], side);
	return groups;
}

/* False if a key is NULL.  Leaves the current context one that the next call resets. */
static bool
seek(KeyGroups *groups, int side, TupleTableSlot *row, uint32 *hash)
{
	ResetExprContext(groups->evaluation);
	MemoryContextSwitchTo(groups->evaluation->ecxt_per_tuple_memory);
	groups->evaluation->ecxt_scantuple = row;
	groups->sought_side = side;
	*hash = 0;
	for (GroupKey *key = groups->keys; key < groups->keys + groups->nkeys; key++)
	{
		KeySide *own = &key->sides[side];
		bool is_null;

		key->sought = own->expression != NULL
						  ? expression_evaluate_key(own->expression, groups->evaluation, &is_null)
						  : slot_getattr(row, own->attnum, &is_null);
		if (is_null)
			return false;
		*hash = hash_combine(
			*hash, DatumGetUInt32(FunctionCall1Coll(&own->hash, key->collation, key->sought)));
	}
	*hash = murmurhash32(*hash);
	return true;
}

static void
store_sought(KeyGroups *groups, uint32 group)
{
	MemoryContextSwitchTo(groups->context);
	if (group == groups->capacity)
	{
		groups->capacity *= 2;
		groups->values =
			repalloc_huge(groups->values, groups->nkeys * sizeof(Datum) * groups->capacity);
	}
	for (int i = 0; i < groups->nkeys; i++)
		groups->values[(size_t) group * groups->nkeys + i] =
			datumCopy(groups->keys[i].sought, groups->keys[i].by_value, groups->keys[i].length);
}

uint32
key_groups_add(KeyGroups *groups, TupleTableSlot *row)
{
	MemoryContext caller = CurrentMemoryContext;
	uint32 group = NO_GROUP;
	uint32 hash;
	bool found;

	if (seek(groups, groups->side, row, &hash))
	{
		group = slots_insert_hash(groups->slots, key_groups_count(groups), hash, &found)->group;
		if (!found)
			store_sought(groups, group);
	}
	MemoryContextSwitchTo(caller);
	return group;
}

uint32
key_groups_find(KeyGroups *groups, int side, TupleTableSlot *row)
{
	MemoryContext caller = CurrentMemoryContext;
	uint32 hash;
	const Slot *slot =
		seek(groups, side, row, &hash) ? slots_lookup_hash(groups->slots, NO_GROUP, hash) : NULL;

	MemoryContextSwitchTo(caller);
	return slot != NULL ? slot->group : NO_GROUP;
}

uint32
key_groups_count(const KeyGroups *groups)
{
	return groups->slots->members;
}
