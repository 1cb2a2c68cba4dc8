/*
 * A model as it was published, and how far its table has moved on: what the planner works from.
 *
 * No queued row is decoded, and only so many items are counted, so the work is bounded however long
 * the queue.  A long one is counted less often, and the counts may then lag by a moment.
 */
#ifndef UNLEARN_PG_PUBLISHED_H
#define UNLEARN_PG_PUBLISHED_H

#include "datatype/timestamp.h"

#include "pg/base/horizon.h"
#include "pg/filter/ranking.h"

/* One table of a view. */
typedef struct PublishedPart
{
	ModelView view; /* without a definition or a shape */
	int64 deleted_rows;
	int64 inserted_rows;
	const char *objection; /* as the whole model's, for this table alone */
} PublishedPart;

typedef struct Published
{
	ModelView view;                  /* with no pending rows */
	const struct Subjoins *subjoins; /* of a view, or NULL */
	PublishedPart *parts;            /* one for each of their tables */
	TimestampTz at;
	int64 deleted_rows; /* since then */
	int64 inserted_rows;
	const char *objection; /* ends "the model ..." if plans should not rest on it, or NULL */

	/* When the queue was last counted */
	Horizon *seen; /* NULL if never */
	uint64 own_activity;
	TimestampTz rests_until; /* or 0 */
} Published;

extern bool published_needs_update(const Published *published, const Horizon *horizon);

/* The view's definition and shape, and the time, must be set.  Memory is the model's own. */
extern void published_update(Published *published, const Model *model, Snapshot snapshot,
							 const Horizon *horizon);

#endif
