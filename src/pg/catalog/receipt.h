/* The receipts behind unlearn.history: one for each version, holding no value from the table. */
#ifndef UNLEARN_PG_RECEIPT_H
#define UNLEARN_PG_RECEIPT_H

#include "datatype/timestamp.h"

#include "pg/base/horizon.h"
#include "pg/catalog/definition.h"

enum
{
	RECEIPT_FINISHED_AT,
	RECEIPT_ID,
	RECEIPT_MODEL,
	RECEIPT_SOURCE,
	RECEIPT_SOURCE_NAME,
	RECEIPT_OWNER,
	RECEIPT_VERSION,
	RECEIPT_METHOD,
	RECEIPT_REASON,
	RECEIPT_DELETED_ROWS,
	RECEIPT_INSERTED_ROWS,
	RECEIPT_SNAPSHOT,
	RECEIPT_STARTED_AT,
	RECEIPT_RESTORED_BY,
	RECEIPT_FIELDS
};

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

/* Stores a dumped row under a new number, unless it is there already. */
extern void receipt_restore(Datum *values, bool *nulls);

/* Deletes those older than unlearn.history_retention.  Only the worker does, so none collide. */
extern void receipt_prune(void);

#endif
