#include "postgres.h"

#include "pg/answers/holds.h"

#include "utils/memutils.h"

/* The parent of entries that were dropped while the cache was held; NULL until one is. */
static MemoryContext retired;
static bool is_held;

List *
cache_keep(List *list, void *entry, MemoryContext context)
{
	MemoryContext caller = MemoryContextSwitchTo(CacheMemoryContext);

	list = lappend(list, entry);
	MemoryContextSetParent(context, CacheMemoryContext);
	MemoryContextSwitchTo(caller);
	return list;
}

void
cache_retire(MemoryContext context)
{
	if (!is_held)
	{
		MemoryContextDelete(context);
		return;
	}
	if (retired == NULL)
		retired =
			AllocSetContextCreate(CacheMemoryContext, "unlearn retired", ALLOCSET_SMALL_SIZES);
	MemoryContextSetParent(context, retired);
}

void
cache_hold(bool holds)
{
	is_held = holds;
}

void
cache_sweep(void)
{
	if (retired != NULL && !is_held)
		MemoryContextDeleteChildren(retired);
}
