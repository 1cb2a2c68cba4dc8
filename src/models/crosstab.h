/*
 * A filter's rows by combinations of labels, where a bin may straddle labels and several
 * labellings may share a column.
 *
 * Codes that fall alike form one class, a bin that is cut forms its own, and answer_tabulate is
 * asked once, about the classes.  A cut bin's rows are then divided by its probable shape.
 */
#ifndef UNLEARN_MODELS_CROSSTAB_H
#define UNLEARN_MODELS_CROSSTAB_H

#include "models/answer.h"

/* Bounds the combinations of classes, and those of labels that may hold rows. */
#define MAX_COMBINATIONS 1000000

/* A code, or a bin's stretch from a position up to its next piece. */
typedef struct Piece
{
	uint32_t label;
	double from;
} Piece;

typedef struct Labelling
{
	int column;
	uint32_t nlabels;
	uint32_t *starts; /* [ncodes + 1] each code's pieces; with none its rows are dropped */
	Piece *pieces;
} Labelling;

/* What is left of a bin that labels or the filter cut. */
typedef struct Stretch
{
	bool is_cut;
	double share; /* of the bin's rows */
	double low;
	double high;
} Stretch;

typedef struct Combined
{
	uint64_t index; /* over the labellings' labels, the last varying fastest */
	Partial partial;
	Stretch stretch; /* in the last labelling's column */
} Combined;

typedef struct Crosstab
{
	size_t count;
	Combined *items; /* by ascending index; only those that may hold rows */
} Crosstab;

/* [ncodes] whether some row holds the code and some box lets it through. */
extern bool *crosstab_live_codes(Host *host, const Pending *pending, Filter filter, int column);

/* The labellings, at most MAX_KEYS, take the place of the request's keys. */
extern Crosstab crosstab_compute(Host *host, Pending *pending, Request request,
								 const Labelling *const *labellings, int nlabellings);

#endif
