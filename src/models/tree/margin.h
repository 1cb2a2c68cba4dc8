/*
 * A short cut for questions with one key that want no bounds.
 *
 * Their groups are linear in the cells' histograms, so these are summed bucket by bucket, and the
 * buckets are divided among the labels once rather than in every cell.  Only rows and sums are
 * filled in.  Variances are quadratic, and can be had in this way only without a measure and where
 * each label lies in one bucket.
 */
#ifndef UNLEARN_MODELS_TREE_MARGIN_H
#define UNLEARN_MODELS_TREE_MARGIN_H

#include "models/tree/axis.h"
#include "models/tree/estimate.h"

typedef struct Margin Margin;

/* NULL if the question is not of that kind.  The axes are the key's and then the measure's. */
extern Margin *margin_start(Host *scratch, Index *index, const Question *question,
							const Estimate *estimate, Axis *axes);

/* Adds a cell's passing rows.  The key's `passing` and the measure's slices must be this cell's. */
extern void margin_add_cell(Margin *margin, uint32_t lane, double rows);

extern void margin_finish(const Margin *margin, Partial *groups);

#endif
