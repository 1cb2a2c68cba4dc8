/*
 * Restoring a dump: the rows that go into unlearn.dumped are put back in place, as the current
 * user.  Anyone can write such a row, so only a superuser's are taken on trust.
 */
#ifndef UNLEARN_PG_RESTORE_H
#define UNLEARN_PG_RESTORE_H

#include "nodes/primnodes.h"

/* After ALTER TABLE.  pg_restore --disable-triggers must not turn off the one that restores. */
extern void restore_keep_trigger(const RangeVar *altered);

#endif
