#include "postgres.h"

#include "pg/sources/join_index.h"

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
#include "pg/catalog/members.h"
#include "pg/sources/branches.h"
#include "pg/sources/table_scan.h"

#define FIRST_CAPACITY 256

/* Each takes a scan of every table. */
#define MOST_COMBINATIONS 256

/* Besides its packed values: its record, its place in the order, and at most one group */
#define HELD_BYTES_PER_ROW 64

#define BYTES_PER_CHECK 4096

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
	int64 seen;
	int64 matched;
} Pass;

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
	const Branch *branch = match->branch;

	if ((branch->nslices > 1 && pass->seen++ % branch->nslices != branch->slice) ||
		pass->index->has_overflowed ||
		(branch->filter != NULL &&
		 !expression_passes(branch->filter, pass->index->evaluation, slot)))
		return;
	match->slot = slot;
	if (pass->is_of_root && branch->nchildren > 0 && pass->index->combinations == 1)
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
	Reader reader = packed_rows(item->data, item->size);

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
			(Standing) unpack_row(&reader, &part->inputs, NULL, slot->tts_values, slot->tts_isnull);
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

/* A row is read once for each combination of the other tables' slices, and counts in the first. */
static void
count_table_row(JoinIndex *index, const Branch *branch)
{
	for (int i = 1; i < index->nbranches && index->combinations > 1; i++)
		if (&index->branches[i] != branch && index->branches[i].slice > 0)
			return;
	index->size.table_rows++;
}

static void
hold_row(JoinIndex *index, const Match *match, void *context)
{
	Branch *branch = match->branch;
	uint32 group = match->weight > 0 ? key_groups_add(branch->groups, match->slot) : NO_GROUP;
	size_t record_size = (RECORD_CHILDREN + branch->nchildren) * sizeof(uint32);

	count_table_row(index, branch);
	if (group == NO_GROUP)
		return;
	if (branch->nrows == branch->capacity)
		branch->records = repalloc_huge(branch->records, (branch->capacity *= 2) * record_size);

	int before = branch->packed.len;

	if (!pack_row(&branch->packed, &branch->part->inputs, match->slot, match->standing))
		host_fail(index->request.host, FAILURE_LIMIT, "List fewer columns, or filter the view.",
				  "a row of table \"%s\" is too large to join", get_rel_name(branch->part->base));

	/* Slices that fitted when they were measured are the same each time. */
	if (!index->is_measured && before / BYTES_PER_CHECK != branch->packed.len / BYTES_PER_CHECK)
		index->has_overflowed = branch->packed.len > MOST_PACKED_BYTES || !has_memory_for(index, 0);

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
	branch->groups = key_groups_create(branch->edge, branch->side);
	initStringInfo(&branch->packed);
	branch->capacity = FIRST_CAPACITY;
	branch->records =
		zeroed(FIRST_CAPACITY, (RECORD_CHILDREN + branch->nchildren) * sizeof(uint32));
	match_table(index, branch, hold_row, NULL);
	branch->npresent = branch->nrows;
	match_queue(index, branch, hold_row, NULL);
	if (!index->has_overflowed)
		order_by_group(index, branch);
}

/* False if they do not fit. */
static bool
hold_slices(JoinIndex *index, int combination)
{
	MemoryContext caller = MemoryContextSwitchTo(index->held);

	MemoryContextReset(index->held);
	index->has_overflowed = false;
	for (Branch *branch = index->branches + 1; branch < index->branches + index->nbranches;
		 branch++)
	{
		branch->slice = combination % branch->nslices;
		branch->nrows = branch->decoded = branch->packed.len = 0;
		combination /= branch->nslices;
	}
	for (int i = index->nbranches - 1; i > 0 && !index->has_overflowed; i--)
		hold_table(index, &index->branches[i]);
	MemoryContextSwitchTo(caller);
	return !index->has_overflowed;
}

void
visit_slices(JoinIndex *index, SliceVisitor visit, void *context)
{
	for (int i = 0; i < index->combinations; i++)
	{
		if (index->combinations > 1)
			(void) hold_slices(index, i);
		visit(index, context);
	}
}

static void
measure_row(JoinIndex *index, const Match *match, void *context)
{
	count_table_row(index, match->branch);
	index->size.rows = checked(index, index->size.rows + match->weight);
}

/* False if some slices do not fit. */
static bool
measure(JoinIndex *index)
{
	index->size = (JoinSize){0};
	for (int i = 0; i < index->combinations; i++)
	{
		if (!hold_slices(index, i))
			return false;
		match_table(index, index->branches, measure_row, NULL);
		match_queue(index, index->branches, measure_row, NULL);
	}
	return true;
}

static size_t
held_bytes(const Branch *branch)
{
	return branch->packed.len + (size_t) branch->nrows * HELD_BYTES_PER_ROW;
}

/* Halves the slices of the table that took most memory. */
static void
slice_finer(JoinIndex *index)
{
	Branch *largest = &index->branches[1];

	for (Branch *branch = largest; branch < index->branches + index->nbranches; branch++)
		if (held_bytes(branch) > held_bytes(largest))
			largest = branch;
	largest->nslices *= 2;
	if ((index->combinations *= 2) > MOST_COMBINATIONS)
		host_fail(
			index->request.host, FAILURE_LIMIT,
			"Raise unlearn.training_memory, list fewer columns, or model a materialized view.",
			"table \"%s\" would take more than %d passes over the join to fit in the training "
			"memory",
			get_rel_name(largest->part->base), MOST_COMBINATIONS);
}

static Branch *
add_branch(JoinIndex *index, int table, const JoinEdge *to_parent)
{
	const ViewJoin *join = index->request.shape->join;
	const Shape *part = &index->request.shape->parts[table];
	Branch *branch = &index->branches[index->nbranches++];

	*branch = (Branch){part, decoder_create(part), ExecInitExpr(part->filter, NULL),
					   .edge = to_parent, .nslices = 1};
	for (const JoinEdge *edge = join->edges; edge < join->edges + join->ntables - 1; edge++)
	{
		int far = edge->tables[0] == table;

		if (edge == to_parent)
			branch->side = 1 - far;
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

	*index = (JoinIndex){
		.request = *request,
		.with_queue = with_queue,
		.context = context,
		.held = AllocSetContextCreate(context, "unlearn slices", ALLOCSET_DEFAULT_SIZES),
		.combinations = 1,
		.evaluation = CreateStandaloneExprContext(),
		.branches = palloc(shape->join->ntables * sizeof(Branch)),
		.row = palloc(shape->ncolumns * sizeof(Value))};
	add_branch(index, largest_table(shape->join), NULL);
	index->known_capacity = FIRST_CAPACITY;
	index->known_groups = zeroed(FIRST_CAPACITY, index->branches->nchildren * sizeof(uint32));
	MemoryContextSwitchTo(caller);
	while (!measure(index))
		slice_finer(index);
	index->is_measured = true;
	return index;
}

void
join_index_free(JoinIndex *index)
{
	MemoryContextDelete(index->context);
}

JoinSize
join_index_size(JoinIndex *index)
{
	return index->size;
}
