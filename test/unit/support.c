#include "support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "update/stored.h"

/* Every allocation is one calloc, so that ASan sees overruns and use after release. */
typedef struct Block
{
	LIST_ENTRY(Block) link;
	size_t size;
} Block;

typedef struct Arena
{
	Host host;
	HostRecord *record;
	struct Arena *parent;
	LIST_HEAD(, Block) blocks;
	LIST_HEAD(, Arena) children;
	LIST_ENTRY(Arena) link;
} Arena;

static void *
allocate(size_t size)
{
	void *memory = calloc(1, size);

	if (memory == NULL)
		abort();
	return memory;
}

HostRecord *
test_host_record(Host *host)
{
	return ((Arena *) host)->record;
}

static void *
arena_alloc(Host *host, size_t size)
{
	HostRecord *record = test_host_record(host);
	Block *block = allocate(sizeof(Block) + size);

	block->size = size;
	LIST_INSERT_HEAD(&((Arena *) host)->blocks, block, link);
	record->bytes += size;
	if (record->bytes > record->peak_bytes)
		record->peak_bytes = record->bytes;
	return block + 1;
}

static void *
arena_alloc_unset(Host *host, size_t size)
{
	return memset(arena_alloc(host, size), 0xa5, size);
}

static void
arena_release(Host *host, void *memory)
{
	Block *block = (Block *) memory - 1;

	test_host_record(host)->bytes -= block->size;
	LIST_REMOVE(block, link);
	free(block);
}

static Host *
arena_open(Host *parent)
{
	Arena *arena = allocate(sizeof(Arena));

	arena->host = *parent;
	arena->parent = (Arena *) parent;
	arena->record = arena->parent->record;
	LIST_INSERT_HEAD(&arena->parent->children, arena, link);
	return &arena->host;
}

static void
arena_close(Host *host)
{
	Arena *arena = (Arena *) host;

	for (Arena *child = LIST_FIRST(&arena->children), *next; child != NULL; child = next)
	{
		next = LIST_NEXT(child, link);
		arena_close(&child->host);
	}
	for (Block *block = LIST_FIRST(&arena->blocks), *next; block != NULL; block = next)
	{
		next = LIST_NEXT(block, link);
		arena_release(host, block + 1);
	}
	if (arena->parent != NULL)
		LIST_REMOVE(arena, link);
	else
		free(arena->record);
	free(arena);
}

static void
count_check(Host *host, double done)
{
	if (++test_host_record(host)->checks == test_host_record(host)->cancel_at)
		host_fail(host, FAILURE_SYSTEM, NULL, "cancelled");
}

static void
throw_failure(Host *host, Failure failure, const char *message, const char *hint)
{
	HostRecord *record = test_host_record(host);
	jmp_buf *catcher = record->catcher;

	if (record->rescue != NULL)
		record->rescue();
	record->rescue = NULL;
	record->failure = failure;
	record->catcher = NULL;
	(void) snprintf(record->message, sizeof(record->message), "%s", message);
	(void) snprintf(record->hint, sizeof(record->hint), "%s", hint != NULL ? hint : "");
	if (catcher != NULL)
		longjmp(*catcher, 1);
	fail_msg("unexpected failure: %s", message);
}

static void
protect(Host *host, void (*work)(void *context), void *context, void (*rescue)(void))
{
	test_host_record(host)->rescue = rescue;
	work(context);
	test_host_record(host)->rescue = NULL;
}

Host *
test_host_open(void)
{
	Arena *arena = allocate(sizeof(Arena));

	arena->record = allocate(sizeof(HostRecord));
	arena->host = (Host){.alloc = arena_alloc,
						 .alloc_unset = arena_alloc_unset,
						 .release = arena_release,
						 .open_arena = arena_open,
						 .open_heap = arena_open,
						 .close_arena = arena_close,
						 .check = count_check,
						 .fail = throw_failure,
						 .protect = protect,
						 .memory = (size_t) 256 << 20,
						 .threads = 1};
	return &arena->host;
}

int
test_host_setup(void **state)
{
	*state = test_host_open();
	return 0;
}

int
test_host_teardown(void **state)
{
	arena_close(*state);
	return 0;
}

void
check_between(double value, double low, double high, const char *text, const char *file, int line)
{
	if (value >= low && value <= high)
		return;
	print_error("%s is %.9g, outside [%.9g, %.9g]\n", text, value, low, high);
	_fail(file, line);
}

Model *
reload(const Model *model)
{
	Writer writer = model_save(model->host, model);
	Model *loaded = model_load(model->host, writer.bytes, writer.size);

	assert_non_null(loaded);
	return loaded;
}
