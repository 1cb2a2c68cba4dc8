#include "core/host.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static size_t
array_size(Host *host, size_t count, size_t item_size)
{
	size_t size;

	if (__builtin_mul_overflow(count, item_size, &size) || size > SIZE_MAX / 4)
		host_fail(host, FAILURE_LIMIT, NULL, "an array of %zu items is too large", count);
	return size;
}

void *
host_array(Host *host, size_t count, size_t item_size)
{
	return host->alloc(host, array_size(host, count, item_size));
}

void *
host_unset_array(Host *host, size_t count, size_t item_size)
{
	return host->alloc_unset(host, array_size(host, count, item_size));
}

void *
host_aligned_array(Host *host, size_t count, size_t item_size)
{
	char *memory = host->alloc(host, array_size(host, count, item_size) + CACHE_LINE);
	uint8_t skipped = CACHE_LINE - (uintptr_t) memory % CACHE_LINE;

	memory[skipped - 1] = (char) skipped;
	return memory + skipped;
}

static void *
share(Host *host, void *memory, void *items, size_t size)
{
	void *shared = host->intern != NULL ? host->intern(host, items, size) : NULL;

	if (shared == NULL)
		return items;
	host->release(host, memory);
	return shared;
}

void *
host_share(Host *host, void *items, size_t size)
{
	return share(host, items, items, size);
}

void *
host_share_aligned(Host *host, void *items, size_t size)
{
	return share(host, (char *) items - ((char *) items)[-1], items, size);
}

void *
host_share_labelled(Host *host, void *items, size_t size, ArrayLabel label)
{
	void *shared = host_share_aligned(host, items, size);

	if (shared != items)
		host->label(host, label, shared);
	return shared;
}

void *
host_recall(Host *host, ArrayLabel label)
{
	return host->label != NULL ? host->label(host, label, NULL) : NULL;
}

void *
host_copy(Host *host, const void *items, size_t count, size_t capacity, size_t item_size)
{
	void *copy = host_array(host, capacity, item_size);

	if (count > 0)
		memcpy(copy, items, count * item_size);
	return copy;
}

void *
host_grow(Host *host, void *items, size_t count, size_t capacity, size_t item_size)
{
	void *grown = host_copy(host, items, count, capacity, item_size);

	if (items != NULL)
		host->release(host, items);
	return grown;
}

void
host_fail(Host *host, Failure failure, const char *hint, const char *format, ...)
{
	char message[512];
	va_list arguments;

	va_start(arguments, format);
	(void) vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	host->fail(host, failure, message, hint);
	abort();
}
