/* A table or a view, and a model's queue, as a RowSource under one snapshot. */
#ifndef UNLEARN_PG_TABLE_SOURCE_H
#define UNLEARN_PG_TABLE_SOURCE_H

#include "executor/tuptable.h"
#include "utils/snapshot.h"

#include "core/source.h"
#include "pg/catalog/shape.h"

typedef struct SourceRequest
{
	Host *host;
	const Definition *definition;
	const Shape *shape;
	const Options *options;
	List *members; /* locked */
	Snapshot snapshot;
	void (*finish)(void *context);
	void *context;

	/* If not NULL, the table is read as if it had only the rows that this passes. */
	bool (*includes)(void *context, Relation leaf, TupleTableSlot *slot);
	bool includes_few; /* probably: one scan to list them may then spare all others */

	/* A sample may come from some of a large table's pages, and only estimate its rows. */
	bool may_skim;
} SourceRequest;

extern RowSource *table_source_create(const SourceRequest *request);

#endif
