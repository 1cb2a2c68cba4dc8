/* When a model's next version is due, and what the worker records about its attempts. */
#ifndef UNLEARN_PG_SCHEDULE_H
#define UNLEARN_PG_SCHEDULE_H

#include "pg/base/horizon.h"
#include "pg/catalog/definition.h"

typedef struct Due
{
	bool has_work;
	const char *reason; /* NULL unless it is due now */
} Due;

extern Due schedule_check(const Definition *definition);

typedef struct Attempt
{
	int64 stamp;      /* of the state that it starts from; 0 until it is recorded */
	Horizon *horizon; /* later waiters may have mended what makes it fail */
} Attempt;

/*
 * Counts an attempt beforehand, so that even a crash backs off.  False if the model or its table
 * is in use.
 */
extern bool schedule_record_attempt(int32 model, Attempt *attempt);

/* Records why the attempt failed, tells its waiters, and bounds the queue. */
extern void schedule_record_failure(int32 model, const Attempt *attempt, const ErrorData *error);

#endif
