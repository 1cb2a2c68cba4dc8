/*
 * The cells turned column by column, so that a filter meets all of them at once.
 *
 * Each cell has a lane in arrays that vector code runs along, with neighbours in the tree side by
 * side.  All of it is built when a question first needs it, and none of it changes an answer: rows
 * are counted in fixed point, which gives the same sums in any order.
 */
#ifndef UNLEARN_MODELS_TREE_INDEX_H
#define UNLEARN_MODELS_TREE_INDEX_H

#include "models/tree/tree.h"

#define BLOCK_LANES 32

/* Ends a list of blocks.  GCC would interleave a counted list's turns, and lose the vectors. */
#define NO_BLOCK UINT32_MAX

/* The cells that may still hold passing rows. */
typedef struct Live
{
	uint32_t *fewest; /* by lane, in the listed blocks: the least count so far */
	uint32_t *blocks; /* first lanes, and then NO_BLOCK */
	uint32_t nblocks;
} Live;

typedef struct BucketRange
{
	uint32_t first;
	uint32_t end;
	uint32_t weight; /* Index.unit if all its rows pass */
} BucketRange;

/* Of a cell's rows whose measure is a finite number. */
typedef struct Moments
{
	double rows;
	double sum;
	double squares;
	double scatter; /* squared deviations from their buckets' means, which no count reveals */
} Moments;

static inline void
moments_add(Moments *total, const Moments *moments, double times)
{
	total->rows += times * moments->rows;
	total->sum += times * moments->sum;
	total->squares += times * moments->squares;
	total->scatter += times * moments->scatter;
}

/* Adds a code that holds `share` of a bucket's rows to what one row of the bucket stands for. */
extern void moments_add_code(Moments *moments, const Column *column, Code code, double mean,
							 double share);

typedef struct ColumnIndex
{
	size_t bytes; /* of its histograms */
	int uses;
	struct Postings *postings;
	int64_t *below;
	uint16_t *sampled; /* of a run of columns, in the first of them */
	Moments *moments;
	bool owns_moments;
	double *means;      /* that the moments were made with */
	uint32_t *unpacked; /* see margin.c */
} ColumnIndex;

typedef struct Index
{
	Host *host;
	const Tree *tree;
	uint32_t nlanes; /* whole blocks */
	uint32_t unit;   /* one row in fixed point */
	int threads;     /* that build its parts */
	ColumnIndex *columns;
	size_t spare_bytes; /* for more postings */

	/* By lane.  Those past the last cell are empty. */
	const Cell **cells;
	float *rows;
	uint32_t *units;
	float *per_unit;  /* 1 / units */
	uint16_t *filled; /* a bit for each sampled row */
	float *unsampled; /* rows that each sampled one stands for, itself aside */

	int8_t *strengths[MOST_LINKS];
	Live all;

	/* Reused by each question, since fresh memory would cost more than the answer. */
	uint32_t *workspace;
	size_t workspace_rows;
} Index;

extern Index *index_of(Tree *tree);
extern void index_drop(Tree *tree);

/* Before many questions: indexes every column, and starts to use the host's threads. */
extern void index_prepare(Index *index);

/* [count][nlanes] words, which last until the next call. */
extern uint32_t *index_workspace(Index *index, size_t count);

/* Writes each live lane's weighted rows in the ranges, which ascend.  Others get any count. */
extern void index_count(Index *index, Host *scratch, int column, const BucketRange *ranges,
						int nranges, const Live *live, uint32_t *counts);

/* [ncodes + 1] the table's rows under each code. */
extern const int64_t *index_rows_below(Index *index, int column);

/* [nlanes / BLOCK_LANES][SAMPLE_SLOTS][BLOCK_LANES] codes of a column that has at most 2^16. */
extern const uint16_t *index_sampled_codes(Index *index, int column);

/* [nlanes] of a link. */
extern const int8_t *index_strengths(Index *index, int link);

/* [nlanes] */
extern const Moments *index_moments(Index *index, int column, const double *means);

/* Of a column's postings, or with ncolumns added of the sampled codes that start with it. */
static inline ArrayLabel
index_label(const Index *index, int column)
{
	return (ArrayLabel){index->tree->cells[0].bytes, column};
}

#endif
