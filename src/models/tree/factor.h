/* One filter of a box, put in terms of a tree's buckets. */
#ifndef UNLEARN_MODELS_TREE_FACTOR_H
#define UNLEARN_MODELS_TREE_FACTOR_H

#include "models/tree/index.h"

/* Which of the rows in a bucket that the filter cuts are counted. */
typedef enum Reading
{
	READING_LIKELY,
	READING_CERTAIN, /* none */
	READING_POSSIBLE /* all */
} Reading;

typedef struct Passage
{
	uint32_t first; /* buckets */
	uint32_t end;
	double rows; /* of the table */
	double passing;
	double certain;
} Passage;

typedef struct Factor
{
	const ColumnFilter *filter;
	int npassages;
	Passage *passages;
	double passing;     /* rows of the table */
	double passing_new; /* those with a value that training did not see */
	double certain;
	bool is_run; /* no bucket that it skips holds rows */

	/* The highest share of a bucket that passes.  Likely counts omit it, to keep their digits. */
	double scale;
	uint32_t *counts; /* [nlanes] in fixed point */
} Factor;

extern Factor factor_describe(Host *scratch, Index *index, const ColumnFilter *filter);

/* Fills `counts`, as index_count does. */
extern void factor_count(Host *scratch, Index *index, const Factor *factor, Reading reading,
						 const Live *live, uint32_t *counts);

/* The same for the rows that come before a run's. */
extern void factor_count_before(Host *scratch, Index *index, const Factor *factor, const Live *live,
								uint32_t *counts);

/* Squared error, for each of an answer's `rows`, from guessing how the cut buckets divide. */
extern double factor_blur(const Factor *factor, double rows);

#endif
