/* The inside of a JoinIndex: join_index.c builds it, and join_walk.c reads rows from it. */
#ifndef UNLEARN_PG_BRANCHES_H
#define UNLEARN_PG_BRANCHES_H

#include "lib/stringinfo.h"
#include "nodes/execnodes.h"

#include "pg/capture/decoder.h"
#include "pg/sources/join_index.h"
#include "pg/sources/key_groups.h"

#define STEPS_PER_CHECK 1024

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
	const JoinEdge *edge; /* to its parent */
	int side;
	int nslices;
	int slice; /* holds the rows whose place in the scan, or the queue, leaves this remainder */
	KeyGroups *groups;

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
	MemoryContext held; /* what lasts for one combination of slices */
	int combinations;
	bool has_overflowed; /* while measuring: the slices are too large */
	ExprContext *evaluation;
	int nbranches;
	Branch *branches; /* each after its parent */
	JoinSize size;
	bool is_measured;
	Value *row;
	int64 steps;

	/* Look-ups miss the cache, so those of the root's first rows are kept while memory lasts. */
	uint32 *known_groups; /* [known_capacity][the root's nchildren] */
	int64 known_rows;
	int64 known_capacity;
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
	if (++index->steps % STEPS_PER_CHECK == 0)
		host_check(index->request.host);
}

static inline void *
zeroed(size_t count, size_t size)
{
	return palloc_extended(count * size, MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
}

/* Whether any of the children's groups is. */
extern bool groups_are_touched(const Branch *branch, const uint32 *groups);

/* Holds each combination of slices in turn, and calls `visit`. */
typedef void (*SliceVisitor)(JoinIndex *index, void *context);
extern void visit_slices(JoinIndex *index, SliceVisitor visit, void *context);

/* Visit the slice's rows, and its queued ones if the index has the queue. */
extern void match_table(JoinIndex *index, Branch *branch, MatchVisitor visit, void *context);
extern void match_queue(JoinIndex *index, Branch *branch, MatchVisitor visit, void *context);

#endif
