/* A table as it would be after a DELETE. */
#ifndef UNLEARN_PG_SUPPOSED_DELETE_H
#define UNLEARN_PG_SUPPOSED_DELETE_H

#include "metrics/classification.h"
#include "pg/evidence/rehearsal.h"

typedef struct SupposedDelete
{
	RowSource *kept;       /* its changes are the queued ones, and then the supposed deletes */
	RowSource *kept_fresh; /* the same without the queued ones, for a model of the table as it is */
	RowSource *deleted;
	RowSource *before; /* the kept and the deleted rows */
	Sides held_out;    /* of a classifier, rows that are in none of those; otherwise NULLs */
} SupposedDelete;

/* Raises an error if the caller cannot read the filter's columns, or it takes no row or all. */
extern SupposedDelete suppose_delete(const Rehearsal *rehearsal, const char *filter);

#endif
