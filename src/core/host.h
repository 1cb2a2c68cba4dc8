/*
 * What code outside src/pg/ needs from the program that it runs in.
 *
 * A Host is an arena: its memory goes when it is closed, and so does that of the arenas opened
 * from it.  Any callback may longjmp, so callers hold nothing but arena memory, need no clean-up
 * paths, and finish the crew's job (crew.h) before calling one, unless inside `protect`.
 */
#ifndef UNLEARN_CORE_HOST_H
#define UNLEARN_CORE_HOST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CACHE_LINE 64

typedef enum Failure
{
	FAILURE_OPTION,      /* an option or argument is wrong */
	FAILURE_LIMIT,       /* the job is too large */
	FAILURE_UNSUPPORTED, /* this model cannot do that */
	FAILURE_DIVERGED,    /* training produced numbers that are not finite */
	FAILURE_SYSTEM       /* a library is missing */
} Failure;

typedef struct Host Host;

/* Names an array that follows from a loaded model alone: a place in its bytes, and a number. */
typedef struct ArrayLabel
{
	const void *place;
	int number;
} ArrayLabel;

struct Host
{
	void *(*alloc)(Host *host, size_t size);       /* zeroed, aligned to 8 bytes */
	void *(*alloc_unset)(Host *host, size_t size); /* the same, holding anything */
	void (*release)(Host *host, void *memory);
	Host *(*open_arena)(Host *parent);
	void (*close_arena)(Host *arena);

	/* An arena for many arrays that keep changing size: what they release can serve any other. */
	Host *(*open_heap)(Host *parent);

	/* Call every few milliseconds of work.  `done` is the job's finished share, or negative. */
	void (*check)(Host *host, double done);

	/* Does not return.  Neither text may hold a value from the table; `hint` may be NULL. */
	void (*fail)(Host *host, Failure failure, const char *message, const char *hint);

	/* Runs `work`.  If that does not return, `rescue` runs before any memory goes. */
	void (*protect)(Host *host, void (*work)(void *context), void *context, void (*rescue)(void));

	/* Optional: a read-only copy that other processes share, aligned to a cache line; or NULL. */
	void *(*intern)(Host *host, const void *items, size_t size);

	/* With that: labels such a copy, or finds the one that any process labelled if it is NULL. */
	void *(*label)(Host *host, ArrayLabel label, const void *copy);

	size_t memory; /* bytes that one training run may hold, its sample included */
	int threads;   /* threads that one training run may use, as in its parent */
};

#define HOST_NEW(host, type) ((type *) host_array((host), 1, sizeof(type)))
#define HOST_ARRAY(host, type, count) ((type *) host_array((host), (count), sizeof(type)))

/* Zeroed memory for `count` items. */
extern void *host_array(Host *host, size_t count, size_t item_size);

/* Not zeroed, so the cost of fresh pages falls on whichever thread first writes to them. */
extern void *host_unset_array(Host *host, size_t count, size_t item_size);

/* Zeroed, and aligned to a cache line.  It goes only with its arena, or by host_share_aligned. */
extern void *host_aligned_array(Host *host, size_t count, size_t item_size);

/* A new array of `capacity` items that starts with a copy of `count` items. */
extern void *host_copy(Host *host, const void *items, size_t count, size_t capacity,
					   size_t item_size);

/* The same, releasing the old array, which may be NULL. */
extern void *host_grow(Host *host, void *items, size_t count, size_t capacity, size_t item_size);

/*
 * Returns what to use in place of a finished array without pointers.  The host of a model that only
 * answers may swap it for a read-only one, which must not be released; any other leaves it as it
 * is.
 */
extern void *host_share(Host *host, void *items, size_t size);
extern void *host_share_aligned(Host *host, void *items, size_t size);

/* As host_share_aligned, and other processes may then recall the array rather than work it out. */
extern void *host_share_labelled(Host *host, void *items, size_t size, ArrayLabel label);

/* NULL unless some process has shared it. */
extern void *host_recall(Host *host, ArrayLabel label);

static inline void
host_check(Host *host)
{
	host->check(host, -1);
}

extern void host_fail(Host *host, Failure failure, const char *hint, const char *format, ...)
	__attribute__((noreturn, format(printf, 4, 5)));

#endif
