#include "postgres.h"

#include "pg/join/join_index.h"

#include "access/table.h"
#include "common/int.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "core/encoding.h"
#include "pg/base/arena.h"
#include "pg/base/expression.h"
#include "pg/capture/decoder.h"
#include "pg/capture/packing.h"
#include "pg/capture/triggers.h"
#include "pg/join/key_groups.h"
#include "pg/training/table_scan.h"

#define ROWS_PER_CHECK 1024
#define FIRST_CAPACITY 256

/* Offsets into it are 32 bits wide, and a StringInfo doubles. */
#define MOST_PACKED_BYTES (MaxAllocSize / 2)

/* How a row comes to be in its table. */
typedef enum Standing
{
	ROW_INSERTED = 1, /* queued; it is also present unless it has been deleted since */
	ROW_PRESENT = 0,
	ROW_DELETED = -1
} Standing;

/* One table of the join. */
typedef struct Branch Branch;

struct Branch
{
	const Shape *part;
	Decoder *decoder;
	ExprState *filter;
	int nchildren;
	Branch *children[MAX_JOIN_TABLES];

	/* The rest is unset at the root. */
	KeyGroups *groups;
	int side; /* of the edge to its parent */

	/* The rows of weight above 0, as they came */
	uint32 nrows;
	uint32 npresent; /* the queued ones follow */
	uint32 capacity;
	StringInfoData packed;
	uint32 *records; /* [capacity][RECORD_CHILDREN + nchildren] */

	/* The same by group */
	uint32 *starts; /* [groups + 1] into the next two */
	uint32 *order;
	int64 *ends;   /* of each row's run of numbers, which start from 0 in each group */
	bool *touched; /* [groups] some of its rows, or of those below them, are queued */

	int64 *above; /* [groups] while weighing: how many rows each makes with all other tables */
	uint32 chosen;
	uint32 decoded; /* the row whose values are in place, plus one */
};

enum
{
	RECORD_END, /* in `packed` */
	RECORD_GROUP,
	RECORD_CHILDREN /* the groups that it joins */
};

struct JoinIndex
{
	SourceRequest request;
	bool with_queue;
	MemoryContext context;
	ExprContext *evaluation;
	int nbranches;
	Branch *branches; /* each after its parent */
	JoinSize size;
	bool is_measured;
	Value *row;
	int64 steps;
};

/* A row that passes its table's filter. */
typedef struct Match
{
	Branch *branch;
	TupleTableSlot *slot;
	Standing standing;
	int64 weight;
	uint32 groups[MAX_JOIN_TABLES]; /* of its children; set if the weight is above 0 */
} Match;

typedef void (*MatchVisitor)(JoinIndex *index, const Match *match, void *context);

static inline uint32 *
record_of(const Branch *branch, uint32 row)
{
	return branch->records + (size_t) row * (RECORD_CHILDREN + branch->nchildren);
}

static inline int64
group_weight(const Branch *branch, uint32 group)
{
	return branch->ends[branch->starts[group + 1] - 1];
}

static inline void
count_step(JoinIndex *index)
{
	if (++index->steps % ROWS_PER_CHECK == 0)
		host_check(index->request.host);
}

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

static bool
is_touched(const Branch *branch, const uint32 *groups)
{
	for (int i = 0; i < branch->nchildren; i++)
		if (branch->children[i]->touched[groups[i]])
			return true;
	return false;
}

typedef struct Pass
{
	JoinIndex *index;
	Match match;
	MatchVisitor visit;
	void *context;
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

static void
match_row(void *context, TupleTableSlot *slot)
{
	Pass *pass = context;
	Match *match = &pass->match;
	const Branch *branch = match->branch;
	bool joins = true;

	if (!passes_filter(pass->index, branch, slot))
		return;
	for (int i = 0; i < branch->nchildren && joins; i++)
	{
		const Branch *child = branch->children[i];

		match->groups[i] = key_groups_find(child->groups, 1 - child->side, slot);
		joins = match->groups[i] != NO_GROUP;
	}
	match->slot = slot;
	match->weight = joins ? weight_of(pass->index, branch, match->groups) : 0;
	pass->visit(pass->index, match, pass->context);
}

static void
match_table(JoinIndex *index, Branch *branch, MatchVisitor visit, void *context)
{
	table_scan_rows(index->request.host, branch->part->base, index->request.snapshot, match_row,
					&(Pass){index, {branch}, visit, context});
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

static void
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
		(branch->nrows % ROWS_PER_CHECK == 0 &&
		 MemoryContextMemAllocated(index->context, true) > index->request.host->memory))
		report_too_large(index, branch);

	uint32 *record = record_of(branch, branch->nrows++);

	record[RECORD_END] = branch->packed.len;
	record[RECORD_GROUP] = group;
	memcpy(record + RECORD_CHILDREN, match->groups, branch->nchildren * sizeof(uint32));
}

static void *
zeroed(size_t count, size_t size)
{
	return palloc_extended(count * size, MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
}

static void
order_by_group(const JoinIndex *index, Branch *branch)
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
				branch->order[at] >= branch->npresent || is_touched(branch, joined);
		}
		CHECK_FOR_INTERRUPTS();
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

/* Chooses the rows below one that joins `groups`, for its row of that number. */
static void
choose_rows(const Branch *parent, const uint32 *groups, int64 number)
{
	for (int i = 0; i < parent->nchildren; i++)
	{
		Branch *branch = parent->children[i];
		int64 weight = group_weight(branch, groups[i]);
		int64 own = number % weight;
		uint32 first = branch->starts[groups[i]];
		uint32 at = first;

		for (uint32 count = branch->starts[groups[i] + 1] - first; count > 1; count -= count / 2)
			at += branch->ends[at + count / 2 - 1] <= own ? count / 2 : 0;
		branch->chosen = branch->order[at];
		choose_rows(branch, record_of(branch, branch->chosen) + RECORD_CHILDREN,
					own - (at > first ? branch->ends[at - 1] : 0));
		number /= weight;
	}
}

static QueueItem
chosen_item(const Branch *branch)
{
	uint32 start = branch->chosen > 0 ? record_of(branch, branch->chosen - 1)[RECORD_END] : 0;

	return (QueueItem){.kind = ITEM_CHANGES,
					   .base = branch->part->base,
					   .data = branch->packed.data + start,
					   .size = (int) (record_of(branch, branch->chosen)[RECORD_END] - start)};
}

typedef struct Placing
{
	Value *row;
	const Shape *part;
} Placing;

static void
place_values(void *context, const Value *values, int sign)
{
	const Placing *placing = context;

	for (int i = 0; i < placing->part->ncolumns; i++)
		placing->row[placing->part->places[i]] = values[i];
}

/* A walk along the join's rows.  The numbers are those of the whole join. */
typedef struct Walk
{
	RowVisitor visit;
	void *context;
	bool has_root; /* the row has the root's values */

	/* Of a sample */
	Random random;
	int64 runs;
	int64 runs_left;
	int64 spare; /* of the runs' lengths, in parts of `runs` */
	int64 run_end;
	int64 next;
	int64 passed;

	int sign; /* of the changes that are wanted */
} Walk;

static void
visit_chosen(JoinIndex *index, const Match *root, Walk *walk)
{
	const Shape *part = root->branch->part;

	if (!walk->has_root)
		place_values(&(Placing){index->row, part},
					 decode_slot(root->branch->decoder, root->slot, &part->inputs), 0);
	walk->has_root = true;
	for (Branch *branch = index->branches + 1; branch < index->branches + index->nbranches;
		 branch++)
	{
		if (branch->decoded == branch->chosen + 1)
			continue;

		QueueItem item = chosen_item(branch);

		decode_item(branch->decoder, &item, 0, place_values, &(Placing){index->row, branch->part});
		branch->decoded = branch->chosen + 1;
	}
	walk->visit(walk->context, index->row);
}

static void
walk_all(JoinIndex *index, const Match *root, void *context)
{
	Walk *walk = context;

	walk->has_root = false;
	for (int64 number = 0; number < root->weight; number++)
	{
		choose_rows(root->branch, root->groups, number);
		visit_chosen(index, root, walk);
		count_step(index);
	}
}

void
join_index_scan(JoinIndex *index, RowVisitor visit, void *context)
{
	match_table(index, index->branches, walk_all, &(Walk){visit, context});
}

static void
start_run(Walk *walk, int64 rows)
{
	if (walk->runs_left-- == 0)
	{
		walk->next = PG_INT64_MAX;
		return;
	}
	walk->spare += rows;

	int64 length = walk->spare / walk->runs;

	walk->spare %= walk->runs;
	walk->next = walk->run_end + Min(random_below(&walk->random, length), length - 1);
	walk->run_end += length;
}

static void
walk_sample(JoinIndex *index, const Match *root, void *context)
{
	Walk *walk = context;

	walk->has_root = false;
	for (; walk->next - walk->passed < root->weight; start_run(walk, index->size.rows))
	{
		choose_rows(root->branch, root->groups, walk->next - walk->passed);
		visit_chosen(index, root, walk);
		count_step(index);
	}
	walk->passed += root->weight;
}

void
join_index_sample(JoinIndex *index, int64 rows, uint64 seed, RowVisitor visit, void *context)
{
	Walk walk = {visit, context, .random = {seed}, .runs = Min(rows, join_index_size(index).rows)};

	walk.runs_left = walk.runs;
	start_run(&walk, index->size.rows);
	if (walk.runs > 0)
		match_table(index, index->branches, walk_sample, &walk);
}

/*
 * A table as it was is its present rows, plus the deleted and less the inserted.  Multiplying those
 * out gives the join as it was: the present one, and a signed term for each choice of rows of which
 * some are queued.  The changes are those terms, negated.
 */
static int
sign_of_chosen(const JoinIndex *index, const Match *root)
{
	bool is_queued = root->standing != ROW_PRESENT;
	int sign = root->standing == ROW_INSERTED ? 1 : -1;

	for (const Branch *branch = index->branches + 1; branch < index->branches + index->nbranches;
		 branch++)
		if (branch->chosen >= branch->npresent)
		{
			is_queued = true;
			sign *= -packed_sign(chosen_item(branch).data);
		}
	return is_queued ? sign : 0;
}

static void
walk_changes(JoinIndex *index, const Match *root, void *context)
{
	Walk *walk = context;

	if (root->weight == 0 ||
		(root->standing == ROW_PRESENT && !is_touched(root->branch, root->groups)))
		return;
	walk->has_root = false;
	for (int64 number = 0; number < root->weight; number++)
	{
		choose_rows(root->branch, root->groups, number);
		if (sign_of_chosen(index, root) == walk->sign)
			visit_chosen(index, root, walk);
		count_step(index);
	}
}

void
join_index_changes(JoinIndex *index, int sign, RowVisitor visit, void *context)
{
	Walk walk = {visit, context, .sign = sign};
	bool others_changed = false;

	for (int i = 1; i < index->nbranches; i++)
		others_changed |= index->branches[i].nrows > index->branches[i].npresent;
	if (others_changed)
		match_table(index, index->branches, walk_changes, &walk);
	match_queue(index, index->branches, walk_changes, &walk);
}

typedef struct Weighing
{
	ValueVisitor visit;
	void *context;
} Weighing;

static void
weigh_row(JoinIndex *index, const Match *match, void *context)
{
	const Weighing *weighing = context;
	const Branch *branch = match->branch;
	const Shape *part = branch->part;
	int64 rows = match->weight;

	if (branch->groups != NULL && rows > 0)
	{
		uint32 group = key_groups_find(branch->groups, branch->side, match->slot);

		rows *= group != NO_GROUP ? branch->above[group] : 0;
	}
	for (int i = 0; i < branch->nchildren && rows > 0; i++)
		branch->children[i]->above[match->groups[i]] +=
			rows / group_weight(branch->children[i], match->groups[i]);

	const Value *values = decode_slot(branch->decoder, match->slot, &part->inputs);

	for (int i = 0; i < part->ncolumns; i++)
		weighing->visit(weighing->context, part->places[i], &values[i], rows);
}

void
join_index_weigh(JoinIndex *index, ValueVisitor visit, void *context)
{
	for (int i = 1; i < index->nbranches; i++)
		index->branches[i].above =
			zeroed(key_groups_count(index->branches[i].groups), sizeof(int64));
	for (int i = 0; i < index->nbranches; i++)
	{
		match_table(index, &index->branches[i], weigh_row, &(Weighing){visit, context});
		index->branches[i].decoded = 0;
		if (i > 0)
			pfree(index->branches[i].above);
	}
}
