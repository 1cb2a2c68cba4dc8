/* unlearn.collection: each private model's latest noisy counts, which may be fitted for free. */
#ifndef UNLEARN_PG_COLLECTION_H
#define UNLEARN_PG_COLLECTION_H

#include "core/blob.h"

typedef struct Collection
{
	Datum snapshot; /* the pg_snapshot under which the table was read */
	Reader content;
} Collection;

/* Copies the latest into the current context.  False if the model has none. */
extern bool collection_read(int32 model, Collection *collection);

/* Replaces the model's.  Needs its lock. */
extern void collection_store(int32 model, Datum snapshot, const Writer *content);

#endif
