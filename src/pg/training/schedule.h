/* When a model's next version is due, and what the worker records about its attempts. */
#ifndef UNLEARN_PG_SCHEDULE_H
#define UNLEARN_PG_SCHEDULE_H

#include "pg/catalog/definition.h"

typedef struct Due
{
	bool has_work;
	const char *reason; /* NULL unless it is due now */
} Due;

extern Due schedule_check(const Definition *definition);

/* Counts an attempt beforehand, so that even a crash backs off.  False if the model is in use. */
extern bool schedule_record_attempt(int32 model, int64 *stamp);

/* Records why the attempt on that stamp failed, tells the waiters, and bounds the queue. */
extern void schedule_record_failure(int32 model, int64 stamp, const ErrorData *error);

#endif
