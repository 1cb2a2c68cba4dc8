#include "postgres.h"

#include "pg/join/join_index.h"

#include "access/table.h"
#include "common/int.h"
#include "executor/executor.h"
#include "storage/bufmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "core/encoding.h"
#include "pg/base/arena.h"
#include "pg/base/expression.h"
#include "pg/capture/packing.h"
#include "pg/capture/triggers.h"
#include "pg/join/branches.h"
#include "pg/training/table_scan.h"

#define FIRST_CAPACITY 256

/* Offsets into it are 32 bits wide, and a StringInfo doubles. */
#define MOST_PACKED_BYTES (MaxAllocSize / 2)

static int64
checked(const JoinIndex *index, int64 rows)
{
	if ((uint64) rows > MAX_ROWS)
		host_fail(index->request.host, FAILURE_LIMIT, "Filter the view, or join fewer tables.",
				  "the join has more than 2^53 rows");
	return rows;
}

static int64
weight_of(const JoinIndex *index, const Branch *branch, const uint32 *groups)
{
	int64 weight = 1;

	for (int i = 0; i < branch->nchildren; i++)
		if (pg_mul_s64_overflow(weight, group_weight(branch->children[i], groups[i]), &weight))
			return checked(index, PG_INT64_MAX);
	return checked(index, weight);
}

bool
groups_are_touched(const Branch *branch, const uint32 *groups)
{
	for (int i = 0; i < branch->nchildren; i++)
		if (branch->children[i]->touched[groups[i]])
			return true;
	return false;
}

static bool
has_memory_for(const JoinIndex *index, size_t more)
{
	return MemoryContextMemAllocated(index->context, true) + more <= index->request.host->memory;
}

typedef struct Pass
{
	JoinIndex *index;
	Match match;
	MatchVisitor visit;
	void *context;
	bool is_of_root; /* and not of its queue */
	int64 matched;
} Pass;

static bool
passes_filter(JoinIndex *index, const Branch *branch, TupleTableSlot *slot)
{
	if (branch->filter == NULL)
		return true;
	ResetExprContext(index->evaluation);
	index->evaluation->ecxt_scantuple = slot;

	MemoryContext caller = MemoryContextSwitchTo(index->evaluation->ecxt_per_tuple_memory);
	bool is_null;
	Datum passes = expression_evaluate(branch->filter, index->evaluation, &is_null, NULL);

	MemoryContextSwitchTo(caller);
	return !is_null && DatumGetBool(passes);
}

/* Sets the first group to NO_GROUP if the row lacks any partner. */
static void
find_groups(Match *match)
{
	for (int i = 0; i < match->branch->nchildren; i++)
	{
		const Branch *child = match->branch->children[i];

		match->groups[i] = key_groups_find(child->groups, 1 - child->side, match->slot);
		if (match->groups[i] == NO_GROUP)
		{
			match->groups[0] = NO_GROUP;
			return;
		}
	}
}

static void
recall_groups(JoinIndex *index, Match *match, int64 row)
{
	int width = match->branch->nchildren;
	size_t size = width * sizeof(uint32);

	if (row < index->known_rows)
	{
		memcpy(match->groups, index->known_groups + row * width, size);
		return;
	}
	find_groups(match);
	if (row == index->known_capacity && has_memory_for(index, row * size))
		index->known_groups =
			repalloc_huge(index->known_groups, (index->known_capacity *= 2) * size);
	if (row < index->known_capacity)
		memcpy(index->known_groups + index->known_rows++ * width, match->groups, size);
}

static void
match_row(void *context, TupleTableSlot *slot)
{
	Pass *pass = context;
	Match *match = &pass->match;

	if (!passes_filter(pass->index, match->branch, slot))
		return;
	match->slot = slot;
	if (pass->is_of_root && match->branch->nchildren > 0)
		recall_groups(pass->index, match, pass->matched++);
	else
		find_groups(match);
	match->weight =
		match->groups[0] != NO_GROUP ? weight_of(pass->index, match->branch, match->groups) : 0;
	pass->visit(pass->index, match, pass->context);
}

void
match_table(JoinIndex *index, Branch *branch, MatchVisitor visit, void *context)
{
	table_scan_rows(index->request.host, branch->part->base, index->request.snapshot, match_row,
					&(Pass){index, {branch}, visit, context, branch == index->branches});
}

static void
match_item(void *context, const QueueItem *item)
{
	Pass *pass = context;
	const Shape *part = pass->match.branch->part;
	Reader reader = {(const uint8 *) item->data, (const uint8 *) item->data + item->size, false};

	if (item->kind != ITEM_CHANGES || item->base != part->base)
		return;

	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "unlearn item", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	TupleTableSlot *slot =
		ExecStoreAllNullTuple(MakeSingleTupleTableSlot(part->table, &TTSOpsVirtual));

	while (reader_left(&reader) > 0)
	{
		MemoryContextSwitchTo(scratch);
		pass->match.standing =
			(Standing) unpack_row(&reader, &part->inputs, slot->tts_values, slot->tts_isnull);
		MemoryContextSwitchTo(caller);
		match_row(pass, slot);
		count_step(pass->index);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

void
match_queue(JoinIndex *index, Branch *branch, MatchVisitor visit, void *context)
{
	if (index->with_queue)
		queue_read(index->request.definition->id, index->request.snapshot, WHOLE_QUEUE, match_item,
				   &(Pass){index, {branch}, visit, context});
}

static void report_too_large(const JoinIndex *index, const Branch *branch)
	__attribute__((noreturn));

static void
report_too_large(const JoinIndex *index, const Branch *branch)
{
	host_fail(index->request.host, FAILURE_LIMIT,
			  "All but the largest table are held in memory.  Raise unlearn.training_memory, list "
			  "fewer columns, or model a materialized view.",
			  "table \"%s\" of the join does not fit in the training memory",
			  get_rel_name(branch->part->base));
}

static void
hold_row(JoinIndex *index, const Match *match, void *context)
{
	Branch *branch = match->branch;
	uint32 group = match->weight > 0 ? key_groups_add(branch->groups, match->slot) : NO_GROUP;
	size_t record_size = (RECORD_CHILDREN + branch->nchildren) * sizeof(uint32);

	index->size.table_rows++;
	if (group == NO_GROUP)
		return;
	if (branch->nrows == branch->capacity)
		branch->records = repalloc_huge(branch->records, (branch->capacity *= 2) * record_size);
	if (!pack_row(&branch->packed, &branch->part->inputs, match->slot, match->standing) ||
		branch->packed.len > MOST_PACKED_BYTES ||
		(branch->nrows % STEPS_PER_CHECK == 0 && !has_memory_for(index, 0)))
		report_too_large(index, branch);

	uint32 *record = record_of(branch, branch->nrows++);

	record[RECORD_END] = branch->packed.len;
	record[RECORD_GROUP] = group;
	memcpy(record + RECORD_CHILDREN, match->groups, branch->nchildren * sizeof(uint32));
}

static void
order_by_group(JoinIndex *index, Branch *branch)
{
	uint32 ngroups = key_groups_count(branch->groups);
	uint32 *starts = branch->starts = zeroed((size_t) ngroups + 2, sizeof(uint32));

	branch->order = zeroed(branch->nrows, sizeof(uint32));
	branch->ends = zeroed(branch->nrows, sizeof(int64));
	branch->touched = zeroed(ngroups, sizeof(bool));
	for (uint32 row = 0; row < branch->nrows; row++)
		starts[record_of(branch, row)[RECORD_GROUP] + 2]++;
	for (uint32 group = 0; group < ngroups; group++)
		starts[group + 2] += starts[group + 1];
	for (uint32 row = 0; row < branch->nrows; row++)
		branch->order[starts[record_of(branch, row)[RECORD_GROUP] + 1]++] = row;
	for (uint32 group = 0; group < ngroups; group++)
	{
		int64 end = 0;

		for (uint32 at = starts[group]; at < starts[group + 1]; at++)
		{
			const uint32 *joined = record_of(branch, branch->order[at]) + RECORD_CHILDREN;

			branch->ends[at] = end = checked(index, end + weight_of(index, branch, joined));
			branch->touched[group] |=
				branch->order[at] >= branch->npresent || groups_are_touched(branch, joined);
			count_step(index);
		}
	}
}

static void
hold_table(JoinIndex *index, Branch *branch)
{
	initStringInfo(&branch->packed);
	branch->capacity = FIRST_CAPACITY;
	branch->records =
		zeroed(FIRST_CAPACITY, (RECORD_CHILDREN + branch->nchildren) * sizeof(uint32));
	match_table(index, branch, hold_row, NULL);
	branch->npresent = branch->nrows;
	match_queue(index, branch, hold_row, NULL);
	order_by_group(index, branch);
}

static Branch *
add_branch(JoinIndex *index, int table, const JoinEdge *to_parent)
{
	const ViewJoin *join = index->request.shape->join;
	const Shape *part = &index->request.shape->parts[table];
	Branch *branch = &index->branches[index->nbranches++];

	*branch = (Branch){part, decoder_create(part), ExecInitExpr(part->filter, NULL)};
	for (const JoinEdge *edge = join->edges; edge < join->edges + join->ntables - 1; edge++)
	{
		int far = edge->tables[0] == table;

		if (edge == to_parent)
			branch->groups = key_groups_create(edge, branch->side = 1 - far);
		else if (edge->tables[1 - far] == table)
			branch->children[branch->nchildren++] = add_branch(index, edge->tables[far], edge);
	}
	return branch;
}

static int64
count_pages(Oid table)
{
	List *members = table_members(table, NoLock);
	int64 pages = 0;
	ListCell *cell;

	foreach(cell, members)
	{
		Relation leaf = table_open_leaf(lfirst_oid(cell));

		if (leaf == NULL)
			continue;
		pages += RelationGetNumberOfBlocks(leaf);
		table_close(leaf, NoLock);
	}
	return pages;
}

static int
largest_table(const ViewJoin *join)
{
	int largest = 0;

	for (int i = 1; i < join->ntables; i++)
		if (count_pages(join->tables[i].table) > count_pages(join->tables[largest].table))
			largest = i;
	return largest;
}

JoinIndex *
join_index_create(const SourceRequest *request, bool with_queue)
{
	const Shape *shape = request->shape;
	MemoryContext context =
		AllocSetContextCreate(arena_context(request->host), "unlearn join", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	JoinIndex *index = palloc(sizeof(JoinIndex));

	*index = (JoinIndex){.request = *request,
						 .with_queue = with_queue,
						 .context = context,
						 .evaluation = CreateStandaloneExprContext(),
						 .branches = palloc(shape->join->ntables * sizeof(Branch)),
						 .row = palloc(shape->ncolumns * sizeof(Value))};
	add_branch(index, largest_table(shape->join), NULL);
	index->known_capacity = FIRST_CAPACITY;
	index->known_groups = zeroed(FIRST_CAPACITY, index->branches->nchildren * sizeof(uint32));
	for (int i = index->nbranches - 1; i > 0; i--)
		hold_table(index, &index->branches[i]);
	MemoryContextSwitchTo(caller);
	return index;
}

void
join_index_free(JoinIndex *index)
{
	MemoryContextDelete(index->context);
}

static void
measure_row(JoinIndex *index, const Match *match, void *context)
{
	index->size.table_rows++;
	index->size.rows = checked(index, index->size.rows + match->weight);
}

JoinSize
join_index_size(JoinIndex *index)
{
	if (!index->is_measured)
	{
		match_table(index, index->branches, measure_row, NULL);
		match_queue(index, index->branches, measure_row, NULL);
	}
	index->is_measured = true;
	return index->size;
}
