/*
 * The threads that help a training run.
 *
 * A job is a number of tasks, which go to whichever thread is free, the caller's included.  So
 * where a helper cannot be started or finds no core, the caller does the work, and no result may
 * depend on who did what.  Tasks use memory made ready beforehand, and call neither a Host nor the
 * crew.  Helpers block every signal, hold nothing between jobs, and end when no more come.
 */
#ifndef UNLEARN_CORE_CREW_H
#define UNLEARN_CORE_CREW_H

#include "core/host.h"

#define MOST_THREADS 64

/* `thread` is below the job's threads, and tells running tasks apart for their scratch memory. */
typedef void (*Task)(void *context, int task, int thread);

/* The caller's thread takes tasks from the first up, and helpers from the last down. */
extern void crew_run(int threads, int ntasks, Task task, void *context);

/* The same in two halves.  What may longjmp between them must be inside Host.protect. */
extern void crew_start(int threads, int ntasks, Task task, void *context);
extern void crew_finish(void);

typedef void (*RangeTask)(void *context, int64_t first, int64_t end, int thread);

/* Covers [0, count) in ranges of `grain` on the host's threads, with its checks in between. */
extern void crew_cover(Host *host, int64_t count, int64_t grain, RangeTask task, void *context);

/*
 * Takes memory that another thread has read out of its cache, ahead of writing to it.  The stores
 * would otherwise wait for each line in turn.  The addresses need not be valid.
 */
static inline void
crew_reclaim(uintptr_t address, size_t size)
{
	for (uintptr_t line = address; line < address + size; line += CACHE_LINE)
#if defined(__x86_64__)
		/* Without an option that names the processor, the builtin only fetches for reading. */
		__asm__ volatile("prefetchw (%0)" : : "r"(line));
#else
		__builtin_prefetch((const void *) line, 1);
#endif
}

#endif
