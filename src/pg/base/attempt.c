#include "postgres.h"

#include "pg/base/attempt.h"

#include "access/xact.h"
#include "utils/guc.h"
#include "utils/resowner.h"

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
	if (error != NULL && ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_OPERATOR_INTERVENTION)
		ReThrowError(error);
	return error;
}

ErrorData *
attempt(void (*call)(void *argument), void *argument)
{
	return attempt_and_end(call, argument, ReleaseCurrentSubTransaction);
}

ErrorData *
attempt_and_unlock(void (*call)(void *argument), void *argument)
{
	return attempt_and_end(call, argument, RollbackAndReleaseCurrentSubTransaction);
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
