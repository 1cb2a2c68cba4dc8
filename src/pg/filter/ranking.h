/*
 * The order of a column's codes, and so its axis.  It is worked out in each backend on first use,
 * because collations can change under a stored model and pending rows bring new values.
 */
#ifndef UNLEARN_PG_RANKING_H
#define UNLEARN_PG_RANKING_H

#include "core/axis.h"
#include "models/pending.h"
#include "pg/catalog/shape.h"

typedef struct Ranking
{
	Axis axis;

	/* The dictionary in ascending order; empty for a column binned by size */
	Code count;
	Code *codes;
	Datum *values;
	SortSupport order;
} Ranking;

/* A model and its pending rows, with what filters need to know of its table. */
typedef struct ModelView
{
	const Definition *definition;
	const Shape *shape;
	uint64 generation; /* with the address of the shape, tells whether it is still the same one */
	int64 version;
	Pending *pending;
	Ranking *rankings; /* [ncolumns], in the Pending's arena; use view_ranking */
	bool for_planning; /* filters leave untaken what would be slow, or only a rough guess */
} ModelView;

extern const Ranking *view_ranking(const ModelView *view, int column);

#endif
