/* The receipts behind unlearn.history: one for each version, holding no value from the table. */
#ifndef UNLEARN_PG_RECEIPT_H
#define UNLEARN_PG_RECEIPT_H

#include "datatype/timestamp.h"

#include "pg/base/horizon.h"
#include "pg/catalog/definition.h"

typedef struct Receipt
{
	int64 version;
	const char *method;
	const char *reason;
	int64 deleted_rows;
	int64 inserted_rows;
	const Horizon *horizon;
	TimestampTz started_at;
	Datum collected_under; /* of a private model: a pg_snapshot, in place of counts and horizon */
} Receipt;

extern void receipt_write(const Definition *definition, const Receipt *receipt);

/* Deletes those older than unlearn.history_retention.  Only the worker does, so none collide. */
extern void receipt_prune(void);

#endif
