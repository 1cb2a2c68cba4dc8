/*
 * Starts the database's one worker when there is work, with no shared memory of our own.
 *
 * No wake-up is lost.  A writer holds LOCK_WORK_COMING from before it looks for the worker until it
 * has committed.  A worker that wants to exit lets go of LOCK_WORKER_ALIVE, sees that nobody holds
 * LOCK_WORK_COMING, and only then reads the queue a last time.
 */
#ifndef UNLEARN_PG_LAUNCH_H
#define UNLEARN_PG_LAUNCH_H

#include "postmaster/bgworker.h"

#define WORKER_NAME "unlearn worker"

#define NO_SLOT "no background worker slot is free"

/* A backend launches at most once in this time, so a worker must stay for longer. */
#define LAUNCH_INTERVAL_MS 1000

/* The current transaction leaves work. */
extern void launch_at_commit(void);
extern void launch_before_commit(void);

/* The same for work that the user asked for, who is warned if it must wait for a slot. */
extern void launch_at_commit_or_warn(void);

extern void report_no_slot(int level);

/* False if there is no worker and no slot for one.  Raises no error. */
extern bool launch_if_absent(void);

/* Starts one whether or not there is one; false if there is no slot.  `handle` may be NULL. */
extern bool launch_in(Oid database, BackgroundWorkerHandle **handle);

/* A process of this library that starts once the server takes writes, and is not restarted. */
extern BackgroundWorker worker_description(const char *name, const char *function);

#endif
