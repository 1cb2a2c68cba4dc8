/* The memory of the cache's entries, and how long it outlives them. */
#ifndef UNLEARN_PG_HOLDS_H
#define UNLEARN_PG_HOLDS_H

#include "nodes/pg_list.h"

/* Appends an entry to one of the cache's lists, and has its context outlast the transaction. */
extern List *cache_keep(List *list, void *entry, MemoryContext context);

/* Frees the context of an entry that was dropped, now or after the hold. */
extern void cache_retire(MemoryContext context);

/* While the cache is held, nothing in it is freed.  A later sweep frees what it has dropped. */
extern void cache_hold(bool holds);
extern void cache_sweep(void);

#endif
