/*
 * The extension's own heavyweight locks, which pg_locks shows as advisory with objsubid 30060.
 *
 * Whoever changes a model's definition, state or parts, or removes its queued rows, holds the
 * model's lock until the transaction ends.  Locks on its table come first.
 */
#ifndef UNLEARN_PG_LOCKS_H
#define UNLEARN_PG_LOCKS_H

#include "storage/lock.h"

typedef enum LockPurpose
{
	LOCK_MODEL,
	LOCK_WORKER_ALIVE, /* held by the database's worker */
	LOCK_WORK_COMING   /* shared by transactions that are about to commit work for it */
} LockPurpose;

/* While this is set, a scan of the catalog that would wait for a lock raises an error instead. */
extern bool locks_are_impatient;

extern LOCKTAG lock_tag(LockPurpose purpose, int32 model);

/* Whether the lock could be had now.  Works outside transactions too. */
extern bool lock_is_free(LOCKTAG tag, LOCKMODE mode);

extern void model_lock(int32 model);
extern bool model_try_lock(int32 model);
extern bool model_is_locked_by_me(int32 model);

#endif
