/*
 * The worker's job for a model of a private kind.  Each step commits before the next starts:
 *
 *	pay		 the request (ITEM_COLLECT) becomes a spend in the ledger, and an ITEM_PAID
 *	collect	 read the table, let it go, draw noise; the ITEM_PAID becomes a stored collection
 *	fit		 train on the stored collection, and publish
 *
 * The right to draw exists only in the memory of the process that paid, and drawing uses it
 * up.  So no crash, retry or copy of the database draws twice for one spend.
 */
#ifndef UNLEARN_PG_PRIVATE_JOB_H
#define UNLEARN_PG_PRIVATE_JOB_H

#include "pg/base/arena.h"

/* Outside any transaction. */
extern void private_job_run(int32 model, ProgressHook hook);

#endif
