/*
 * Makes a model's next version, in three phases: read the table and the queue under one snapshot,
 * train, and publish while removing exactly the queued items that the snapshot saw.
 *
 * The worker commits after the first phase, so it trains without locks or a snapshot, and drops its
 * work if someone else has changed the model by the third.
 */
#ifndef UNLEARN_PG_JOB_H
#define UNLEARN_PG_JOB_H

#include "pg/base/arena.h"
#include "pg/catalog/definition.h"

/* In the caller's transaction, which holds the model's lock.  Returns the version. */
extern int64 job_run_here(const Definition *definition, const char *method);

/* Outside any transaction.  `reason` is for the receipt, unless the job finds a better one. */
extern void job_run_in_worker(int32 model, const char *reason, ProgressHook hook);

#endif
