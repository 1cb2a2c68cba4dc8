/* The Host of code that runs in the server: arenas are memory contexts, and failing is an ERROR. */
#ifndef UNLEARN_PG_ARENA_H
#define UNLEARN_PG_ARENA_H

#include "core/host.h"
#include "pg/base/commons.h"

#define ERRCODE_DIVERGED ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE

/* Told the finished share of a job, or a negative number.  It may throw. */
typedef void (*ProgressHook)(double done);

/* A host whose memory is that of `context`.  `hook` may be NULL. */
extern Host *arena_in(MemoryContext context, ProgressHook hook);

extern MemoryContext arena_context(const Host *host);

/* Where host_share puts the arrays of this arena, and of those opened from it later. */
extern void arena_share_in(Host *host, Commons *commons);

/* Maps a large new allocation in one system call, which beats a fault for each page. */
extern void arena_prefault(void *memory, size_t size);

#endif
