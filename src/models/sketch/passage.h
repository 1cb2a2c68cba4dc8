/* A box's filter on one column, as the slots that it lets through. */
#ifndef UNLEARN_MODELS_SKETCH_PASSAGE_H
#define UNLEARN_MODELS_SKETCH_PASSAGE_H

#include "models/pending.h"
#include "models/sketch/coding.h"

/* What to make of the bins that a filter cuts. */
typedef enum Cuts
{
	CUTS_OUT,
	CUTS_SHARED,
	CUTS_IN,
	CUTS_CHOICES
} Cuts;

typedef struct Passage
{
	Span span; /* the least that holds the slots; none if no row of the model passes */
	Span core; /* the same without cut bins, which may start far earlier, if any slot is left */
	Scatter moments[CUTS_CHOICES];
	bool is_everything;
	const char *objection; /* completes "was not trained for", if a network was not */
	bool is_unknown;       /* the profile cannot tell either */
	double most_rows;      /* that may pass now, pending ones included */
	ColumnFilter filter;   /* for pending rows */
} Passage;

/*
 * Slots at either end whose rows have all been deleted are left out, together with those deletes,
 * so that no estimate of their rows remains.
 */
extern Passage passage_of(Host *scratch, const Pending *pending, const ColumnFilter *filter);

#endif
