#include "postgres.h"

#include "pg/base/locks.h"

#include "miscadmin.h"
#include "utils/inval.h"

#include "pg/base/compat.h"

/* SQL's advisory lock functions use classes 1 and 2, so they cannot collide with these. */
#define LOCK_CLASS ('u' << 8 | 'l')

bool locks_are_impatient;

LOCKTAG
lock_tag(LockPurpose purpose, int32 model)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, purpose, model, LOCK_CLASS);
	return tag;
}

bool
lock_is_free(LOCKTAG tag, LOCKMODE mode)
{
	if (LockAcquire(&tag, mode, true, true) == LOCKACQUIRE_NOT_AVAIL)
		return false;
	LockRelease(&tag, mode, true);
	return true;
}

static bool
acquire_model(int32 model, bool give_up)
{
	LOCKTAG tag = lock_tag(LOCK_MODEL, model);

	if (LockAcquire(&tag, ExclusiveLock, false, give_up) == LOCKACQUIRE_NOT_AVAIL)
		return false;
	AcceptInvalidationMessages();
	return true;
}

void
model_lock(int32 model)
{
	acquire_model(model, false);
}

bool
model_try_lock(int32 model)
{
	return acquire_model(model, true);
}

bool
model_is_locked_by_me(int32 model)
{
	LOCKTAG tag = lock_tag(LOCK_MODEL, model);

	return holds_lock(&tag, ExclusiveLock);
}
