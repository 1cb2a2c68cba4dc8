/* A private copy of a model, and its table and queue as the caller sees them.  Changes nothing. */
#ifndef UNLEARN_PG_REHEARSAL_H
#define UNLEARN_PG_REHEARSAL_H

#include "pg/catalog/state.h"
#include "pg/sources/table_source.h"

typedef struct Rehearsal
{
	SourceRequest request;
	Relation table;
	Options options;
	State state;
	bool has_pending;
} Rehearsal;

/* Raises an error unless the model can answer and the caller can read all that it does. */
extern Rehearsal *rehearsal_start(const char *name);

/* A new copy each time, that lives in `host`. */
extern Model *rehearsal_model(const Rehearsal *rehearsal, Host *host);

/* For when the queue does not lead from the model to the table. */
extern void rehearsal_report_inconsistent(const Rehearsal *rehearsal) __attribute__((noreturn));

extern void rehearsal_end(Rehearsal *rehearsal);

#endif
