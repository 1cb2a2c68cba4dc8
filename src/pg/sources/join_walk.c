/* Reads a join's rows from its index: all, a sample, the changed ones, or each value's count. */
#include "postgres.h"

#include "core/random.h"
#include "pg/capture/packing.h"
#include "pg/sources/branches.h"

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
	MatchVisitor from_root;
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

static void
walk_slices(JoinIndex *index, void *walk)
{
	match_table(index, index->branches, ((Walk *) walk)->from_root, walk);
}

void
join_index_scan(JoinIndex *index, RowVisitor visit, void *context)
{
	visit_slices(index, walk_slices, &(Walk){visit, context, walk_all});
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
	Walk walk = {visit, context, walk_sample, .random = {seed},
				 .runs = Min(rows, join_index_size(index).rows)};

	walk.runs_left = walk.runs;
	start_run(&walk, index->size.rows);
	if (walk.runs > 0)
		visit_slices(index, walk_slices, &walk);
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
		(root->standing == ROW_PRESENT && !groups_are_touched(root->branch, root->groups)))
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

static void
walk_changed_slices(JoinIndex *index, void *walk)
{
	bool others_changed = false;

	for (int i = 1; i < index->nbranches; i++)
		others_changed |= index->branches[i].nrows > index->branches[i].npresent;
	if (others_changed)
		match_table(index, index->branches, walk_changes, walk);
	match_queue(index, index->branches, walk_changes, walk);
}

void
join_index_changes(JoinIndex *index, int sign, RowVisitor visit, void *context)
{
	visit_slices(index, walk_changed_slices, &(Walk){visit, context, .sign = sign});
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
	if (rows == 0)
		return;
	for (int i = 0; i < branch->nchildren; i++)
		branch->children[i]->above[match->groups[i]] +=
			rows / group_weight(branch->children[i], match->groups[i]);

	const Value *values = decode_slot(branch->decoder, match->slot, &part->inputs);

	for (int i = 0; i < part->ncolumns; i++)
		weighing->visit(weighing->context, part->places[i], &values[i], rows);
}

static void
weigh_slices(JoinIndex *index, void *weighing)
{
	for (int i = 1; i < index->nbranches; i++)
		index->branches[i].above =
			zeroed(key_groups_count(index->branches[i].groups), sizeof(int64));
	for (int i = 0; i < index->nbranches; i++)
	{
		match_table(index, &index->branches[i], weigh_row, weighing);
		index->branches[i].decoded = 0;
		if (i > 0)
			pfree(index->branches[i].above);
	}
}

void
join_index_weigh(JoinIndex *index, ValueVisitor visit, void *context)
{
	visit_slices(index, weigh_slices, &(Weighing){visit, context});
}
