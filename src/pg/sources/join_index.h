/*
 * Numbers the rows of a join without making them, by weights as in NeuroCard (Yang et al. 2020).
 *
 * The largest table is the root of the tree, and is only ever scanned.  The others are held in
 * memory, grouped by their key toward the root.  A row's weight is how many rows it makes with the
 * tables below it, so a row of the join is found from its number by one search in each table.
 *
 * Tables that do not fit are held a slice at a time.  A row of the join has one row of each table,
 * so it arises in exactly one combination of slices.
 */
#ifndef UNLEARN_PG_JOIN_INDEX_H
#define UNLEARN_PG_JOIN_INDEX_H

#include "pg/sources/table_source.h"

typedef struct JoinIndex JoinIndex;

typedef struct JoinSize
{
	int64 rows;
	int64 table_rows; /* of all its tables together */
} JoinSize;

/*
 * `with_queue` adds each queued row to its table as one more, for join_index_changes alone.  The
 * queue must have the tables' layouts.
 */
extern JoinIndex *join_index_create(const SourceRequest *request, bool with_queue);
extern void join_index_free(JoinIndex *index);

extern JoinSize join_index_size(JoinIndex *index);

/* Cuts the rows into so many even runs, and visits a random one of each. */
extern void join_index_sample(JoinIndex *index, int64 rows, uint64 seed, RowVisitor visit,
							  void *context);
extern void join_index_scan(JoinIndex *index, RowVisitor visit, void *context);

/* As a RowSource's */
extern void join_index_weigh(JoinIndex *index, ValueVisitor visit, void *context);
extern void join_index_changes(JoinIndex *index, int sign, RowVisitor visit, void *context);

#endif
