#include "postgres.h"

#include "pg/base/horizon.h"

#include "access/transam.h"
#include "access/xact.h"
#include "lib/qunique.h"
#include "lib/stringinfo.h"
#include "utils/fmgrprotos.h"

#include "core/numeric.h"

static Size
horizon_size(int nrunning)
{
	return offsetof(Horizon, running) + nrunning * sizeof(uint64);
}

static int
compare_transactions(const void *a, const void *b)
{
	return COMPARE(*(const uint64 *) a, *(const uint64 *) b);
}

uint64
own_transaction(void)
{
	return U64FromFullTransactionId(GetTopFullTransactionIdIfAny());
}

/* Adds the epoch to an ID that lies within two billion of a known one. */
static uint64
widen(TransactionId id, uint64 known)
{
	return known + (int64) (int32) (id - (TransactionId) known);
}

Horizon *
horizon_of(Snapshot snapshot)
{
	const TransactionId *ids = snapshot->takenDuringRecovery ? snapshot->subxip : snapshot->xip;
	int count = snapshot->takenDuringRecovery ? snapshot->subxcnt : (int) snapshot->xcnt;
	Horizon *horizon = palloc(horizon_size(count + 1));
	uint64 own = own_transaction();

	horizon->end = widen(snapshot->xmax, U64FromFullTransactionId(ReadNextFullTransactionId()));
	for (int i = 0; i < count; i++)
		horizon->running[i] = widen(ids[i], horizon->end);
	if (own != 0 && own < horizon->end)
		horizon->running[count++] = own;
	qsort(horizon->running, count, sizeof(uint64), compare_transactions);
	horizon->nrunning =
		(int) qunique(horizon->running, count, sizeof(uint64), compare_transactions);
	return horizon;
}

Horizon *
horizon_copy(MemoryContext context, const Horizon *horizon)
{
	Size size = horizon_size(horizon->nrunning);

	return memcpy(MemoryContextAlloc(context, size), horizon, size);
}

bool
horizon_covers(const Horizon *horizon, uint64 transaction)
{
	return transaction < horizon->end && bsearch(&transaction, horizon->running, horizon->nrunning,
												 sizeof(uint64), compare_transactions) == NULL;
}

bool
horizon_includes(const Horizon *later, const Horizon *earlier)
{
	for (int i = 0; i < later->nrunning; i++)
		if (horizon_covers(earlier, later->running[i]))
			return false;
	return later->end >= earlier->end;
}

Datum
horizon_to_pg_snapshot(const Horizon *horizon)
{
	StringInfoData text;

	initStringInfo(&text);
	appendStringInfo(&text, UINT64_FORMAT ":" UINT64_FORMAT ":",
					 horizon->nrunning > 0 ? horizon->running[0] : horizon->end, horizon->end);
	for (int i = 0; i < horizon->nrunning; i++)
		appendStringInfo(&text, "%s" UINT64_FORMAT, i > 0 ? "," : "", horizon->running[i]);
	return DirectFunctionCall1(pg_snapshot_in, CStringGetDatum(text.data));
}
