#include "postgres.h"

#include "pg/base/arena.h"

#include <sys/mman.h>

#include "miscadmin.h"
#include "storage/ipc.h"
#include "utils/memutils.h"

#include "pg/base/settings.h"

#define PREFAULT_BYTES ((size_t) 256 * 1024)
#define PREFAULT_ALIGNMENT ((size_t) 4096)

typedef struct Arena
{
	Host host;
	MemoryContext context;
	ProgressHook hook;
	Commons *commons; /* or NULL */
} Arena;

static const int failure_codes[] = {
	[FAILURE_OPTION] = ERRCODE_INVALID_PARAMETER_VALUE,
	[FAILURE_LIMIT] = ERRCODE_PROGRAM_LIMIT_EXCEEDED,
	[FAILURE_UNSUPPORTED] = ERRCODE_FEATURE_NOT_SUPPORTED,
	[FAILURE_DIVERGED] = ERRCODE_DIVERGED,
	[FAILURE_SYSTEM] = ERRCODE_UNDEFINED_FILE,
};

MemoryContext
arena_context(const Host *host)
{
	return ((const Arena *) host)->context;
}

void
arena_share_in(Host *host, Commons *commons)
{
	((Arena *) host)->commons = commons;
}

void
arena_prefault(void *memory, size_t size)
{
#ifdef MADV_POPULATE_WRITE
	char *first = (char *) TYPEALIGN(PREFAULT_ALIGNMENT, memory);

	/* Only advice: where the kernel lacks it, pages come one at a time as usual. */
	if (size >= PREFAULT_BYTES)
		(void) madvise(first, TYPEALIGN_DOWN(PREFAULT_ALIGNMENT, (char *) memory + size - first),
					   MADV_POPULATE_WRITE);
#endif
}

static void *
arena_alloc_unset(Host *host, size_t size)
{
	return MemoryContextAllocHuge(arena_context(host), size);
}

static void *
arena_alloc(Host *host, size_t size)
{
	void *memory = arena_alloc_unset(host, size);

	arena_prefault(memory, size);
	return memset(memory, 0, size);
}

static void
arena_release(Host *host, void *memory)
{
	pfree(memory);
}

static Host *
child_in(Host *parent, MemoryContext context)
{
	Host *host = arena_in(context, ((Arena *) parent)->hook);

	host->threads = parent->threads;
	arena_share_in(host, ((Arena *) parent)->commons);
	return host;
}

static Host *
arena_open(Host *parent)
{
	return child_in(parent, AllocSetContextCreate(arena_context(parent), "unlearn arena",
												  ALLOCSET_DEFAULT_SIZES));
}

/* A context keeps a freed chunk for its own size.  With small blocks, that stops at 1 kB, not 8. */
static Host *
arena_open_heap(Host *parent)
{
	return child_in(
		parent, AllocSetContextCreate(arena_context(parent), "unlearn heap", ALLOCSET_SMALL_SIZES));
}

static void
arena_close(Host *host)
{
	MemoryContextDelete(arena_context(host));
}

static void *
arena_intern(Host *host, const void *items, size_t size)
{
	Commons *commons = ((Arena *) host)->commons;

	return commons != NULL ? commons_intern(commons, items, size) : NULL;
}

static void *
arena_label(Host *host, ArrayLabel label, const void *copy)
{
	Commons *commons = ((Arena *) host)->commons;

	return commons != NULL ? commons_label(commons, label, copy) : NULL;
}

static void
arena_check(Host *host, double done)
{
	CHECK_FOR_INTERRUPTS();
	if (((Arena *) host)->hook != NULL)
		((Arena *) host)->hook(done);
}

static void
arena_fail(Host *host, Failure failure, const char *message, const char *hint)
{
	ereport(ERROR, errcode(failure_codes[failure]), errmsg("%s", message),
			hint != NULL ? errhint("%s", hint) : 0);
}

static void
call_rescue(int code, Datum rescue)
{
	(*(void (**)(void)) DatumGetPointer(rescue))();
}

/* FATAL skips PG_CATCH, and yet frees memory as it aborts the transaction. */
static void
arena_protect(Host *host, void (*work)(void *context), void *context, void (*rescue)(void))
{
	PG_ENSURE_ERROR_CLEANUP(call_rescue, PointerGetDatum(&rescue));
	work(context);
	PG_END_ENSURE_ERROR_CLEANUP(call_rescue, PointerGetDatum(&rescue));
}

Host *
arena_in(MemoryContext context, ProgressHook hook)
{
	Arena *arena = MemoryContextAlloc(context, sizeof(Arena));

	arena->host = (Host){.alloc = arena_alloc,
						 .alloc_unset = arena_alloc_unset,
						 .release = arena_release,
						 .open_arena = arena_open,
						 .open_heap = arena_open_heap,
						 .close_arena = arena_close,
						 .check = arena_check,
						 .fail = arena_fail,
						 .protect = arena_protect,
						 .intern = arena_intern,
						 .label = arena_label,
						 .memory = (size_t) setting_training_memory * 1024,
						 .threads = setting_training_threads};
	arena->context = context;
	arena->hook = hook;
	arena->commons = NULL;
	return &arena->host;
}
