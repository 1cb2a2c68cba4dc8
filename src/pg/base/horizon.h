/*
 * Which transactions had ended for a snapshot, in a form that outlives it.
 *
 * Queued rows carry their top-level transaction, so a horizon says exactly which of them a
 * snapshot saw.  The caller's own transaction always counts as still running.
 */
#ifndef UNLEARN_PG_HORIZON_H
#define UNLEARN_PG_HORIZON_H

#include "utils/snapshot.h"

typedef struct Horizon
{
	uint64 end; /* this transaction and all later ones had not ended */
	int nrunning;
	uint64 running[FLEXIBLE_ARRAY_MEMBER]; /* nor had these; ascending */
} Horizon;

extern Horizon *horizon_of(Snapshot snapshot);
extern Horizon *horizon_copy(MemoryContext context, const Horizon *horizon);
extern bool horizon_covers(const Horizon *horizon, uint64 transaction);

/* Whether `later` covers every transaction that `earlier` does. */
extern bool horizon_includes(const Horizon *later, const Horizon *earlier);

extern Datum horizon_to_pg_snapshot(const Horizon *horizon);

/* 0 if the current transaction has written nothing. */
extern uint64 own_transaction(void);

#endif
