#include "postgres.h"

#include "pg/base/attempt.h"
#include "pg/base/locks.h"

#include <signal.h>

#include "access/xact.h"
#include "access/xlog.h"
#include "libpq/pqsignal.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "utils/guc.h"
#include "utils/resowner.h"
#include "utils/timestamp.h"

#define SHIELDED_LOCK_TIMEOUT_MS 100

static ErrorData *
attempt_and_end(void (*call)(void *argument), void *argument, void (*end)(void))
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	if (IsInParallelMode())
	{
		call(argument);
		return NULL;
	}
	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(context);
	PG_TRY();
	{
		call(argument);
		end();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;
	if (error != NULL && is_cancellation(error->sqlerrcode))
		ReThrowError(error);
	return error;
}

/* Rolling back resets the mask to UnBlockSig, so that is what must change. */
static void
hold_conflict_signal(bool holds)
{
	if (holds)
		sigaddset(&UnBlockSig, SIGUSR1);
	else
		sigdelset(&UnBlockSig, SIGUSR1);
	sigprocmask(SIG_SETMASK, &UnBlockSig, NULL);
}

/*
 * A recovery conflict cancels a query, but ends the session if it comes in a subtransaction.  So
 * its signal is held until ours is over.  Meanwhile nothing may wait long for a lock, which replay
 * might hold, or at all for parallel workers, which answer by that signal.
 */
static ErrorData *
attempt_shielded(void (*call)(void *argument), void *argument, void (*end)(void))
{
	int timeout = LockTimeout;
	int workers = max_parallel_workers;
	ErrorData *volatile error = NULL;

	hold_conflict_signal(true);
	LockTimeout = timeout > 0 ? Min(timeout, SHIELDED_LOCK_TIMEOUT_MS) : SHIELDED_LOCK_TIMEOUT_MS;
	max_parallel_workers = 0;
	PG_TRY();
	{
		CHECK_FOR_INTERRUPTS();
		error = attempt_and_end(call, argument, end);
	}
	PG_FINALLY();
	{
		LockTimeout = timeout;
		max_parallel_workers = workers;
		hold_conflict_signal(false);
	}
	PG_END_TRY();
	CHECK_FOR_INTERRUPTS();
	return error;
}

static bool
would_have_waited(const ErrorData *error, TimestampTz since)
{
	return error != NULL && error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE &&
		   !locks_are_impatient &&
		   (LockTimeout == 0 ||
			!TimestampDifferenceExceeds(since, GetCurrentTimestamp(), LockTimeout));
}

static ErrorData *
attempt_briefly(void (*call)(void *argument), void *argument, void (*end)(void))
{
	if (!RecoveryInProgress() || IsSubTransaction() || IsInParallelMode())
		return attempt_and_end(call, argument, end);

	TimestampTz since = GetCurrentTimestamp();

	for (;;)
	{
		TimestampTz tried_at = GetCurrentTimestamp();
		ErrorData *error = attempt_shielded(call, argument, end);

		/* A quicker refusal is the call's own, and would only come again. */
		if (!would_have_waited(error, since) ||
			!TimestampDifferenceExceeds(tried_at, GetCurrentTimestamp(), SHIELDED_LOCK_TIMEOUT_MS))
			return error;
		FreeErrorData(error);
	}
}

ErrorData *
attempt(void (*call)(void *argument), void *argument)
{
	return attempt_briefly(call, argument, ReleaseCurrentSubTransaction);
}

ErrorData *
attempt_at_length(void (*call)(void *argument), void *argument)
{
	return attempt_and_end(call, argument, ReleaseCurrentSubTransaction);
}

ErrorData *
attempt_and_unlock(void (*call)(void *argument), void *argument)
{
	return attempt_briefly(call, argument, RollbackAndReleaseCurrentSubTransaction);
}

ErrorData *
attempt_quietly(void (*call)(void *argument), void *argument)
{
	int level = client_min_messages;
	ErrorData *volatile error = NULL;

	client_min_messages = Max(level, WARNING);
	PG_TRY();
	{
		error = attempt(call, argument);
	}
	PG_FINALLY();
	{
		client_min_messages = level;
	}
	PG_END_TRY();
	return error;
}
