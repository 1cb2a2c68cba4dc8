#include "postgres.h"

#include "pg/evidence/supposed_delete.h"

#include "catalog/index.h"
#include "catalog/partition.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "pg/base/expression.h"
#include "pg/catalog/privileges.h"
#include "pg/sources/wrapper.h"

#define ROWS_PER_HELD_OUT 5

/* Whether a row is held out goes by its place in the table, so that equal rows fall apart. */
typedef struct Split
{
	uint64 salt; /* 0 holds out none */
	bool held_out;
} Split;

/* Of one part of a split, the rows that a filter takes, or those that it leaves. */
typedef struct Side
{
	Relation table;
	Expr *filter;
	bool taken;
	Split split;
	ExprContext *context;
	MemoryContext leaf_memory;
	Oid leaf; /* that `state` is for: a partition may order its columns otherwise */
	ExprState *state;
} Side;

typedef struct KeptSource
{
	Wrapper kept;
	RowSource *deleted;
	bool has_queue;
} KeptSource;

static bool
is_in_part(const Split *split, const TupleTableSlot *slot)
{
	uint64 place = (uint64) itemptr_encode(unconstify(ItemPointerData *, &slot->tts_tid));

	return split->salt == 0 ||
		   (hash_word(hash_word(split->salt) + place) % ROWS_PER_HELD_OUT == 0) == split->held_out;
}

static bool
is_on_side(void *context, Relation leaf, TupleTableSlot *slot)
{
	Side *side = context;

	if (!is_in_part(&side->split, slot))
		return false;

	if (side->leaf != RelationGetRelid(leaf))
	{
		MemoryContext caller = MemoryContextSwitchTo(side->leaf_memory);

		MemoryContextReset(side->leaf_memory);
		side->leaf = RelationGetRelid(leaf);
		side->state = ExecInitExpr(
			linitial(map_partition_varattnos(list_make1(side->filter), 1, leaf, side->table)),
			NULL);
		MemoryContextSwitchTo(caller);
	}
	return expression_passes(side->state, side->context, slot) == side->taken;
}

static RowSource *
side_source(const Rehearsal *rehearsal, Expr *filter, bool taken, Split split)
{
	SourceRequest request = rehearsal->request;
	Side *side = palloc(sizeof(Side));

	*side =
		(Side){rehearsal->table,
			   filter,
			   taken,
			   split,
			   CreateStandaloneExprContext(),
			   AllocSetContextCreate(CurrentMemoryContext, "unlearn filter", ALLOCSET_SMALL_SIZES)};
	request.includes = is_on_side;
	request.includes_few = taken || split.held_out;
	request.context = side;
	return table_source_create(&request);
}

static Sides
sides_of(const Rehearsal *rehearsal, Expr *filter, Split split)
{
	return (Sides){side_source(rehearsal, filter, false, split),
				   side_source(rehearsal, filter, true, split)};
}

static bool
is_empty(RowSource *source)
{
	return source->sample(source, 0, 0, NULL, NULL) == 0;
}

static void
require_rows(RowSource *source, bool taken)
{
	if (is_empty(source))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				taken ? errmsg("the filter would delete no row")
					  : errmsg("the filter would delete every row"),
				errhint("Methods are compared on both the deleted and the remaining rows."));
}

static void
visit_changes(RowSource *base, int sign, RowVisitor visit, void *context)
{
	const KeptSource *source = (KeptSource *) base;

	if (source->has_queue)
		source->kept.inner->changes(source->kept.inner, sign, visit, context);
	if (sign < 0)
		source->deleted->scan(source->deleted, visit, context);
}

static void
skim_kept(RowSource *base, double chance, int64_t rows, uint64_t seed, RowVisitor visit,
		  void *context)
{
	RowSource *kept = ((KeptSource *) base)->kept.inner;

	kept->skim(kept, chance, rows, seed, visit, context);
}

static RowSource *
kept_source(RowSource *kept, RowSource *deleted, bool has_queue)
{
	KeptSource *source = palloc(sizeof(KeptSource));

	*source = (KeptSource){wrapper_around(kept), deleted, has_queue};
	source->kept.source.skim = skim_kept;
	source->kept.source.changes = visit_changes;
	return &source->kept.source;
}

SupposedDelete
suppose_delete(const Rehearsal *rehearsal, const char *text)
{
	Expr *filter = expression_parse(
		rehearsal->table, &(ExpressionText){.text = text, .role = "filter", .is_condition = true});

	require_readable(RelationGetRelid(rehearsal->table), shape_attnums((Node *) filter));
	filter = expression_planner(filter);

	Split split = {0};
	Sides sides = sides_of(rehearsal, filter, split);
	Sides held_out = {0};

	require_rows(sides.deleted, true);
	require_rows(sides.kept, false);
	if (rehearsal->request.definition->kind->predict != NULL)
	{
		/* A side of a few rows may be held out whole. */
		do
		{
			split.salt++;
			sides = sides_of(rehearsal, filter, split);
		} while (is_empty(sides.deleted) || is_empty(sides.kept));
		held_out = sides_of(rehearsal, filter, (Split){split.salt, true});
	}
	return (SupposedDelete){
		kept_source(sides.kept, sides.deleted, true), kept_source(sides.kept, sides.deleted, false),
		sides.deleted, side_source(rehearsal, (Expr *) makeBoolConst(true, false), true, split),
		held_out};
}
