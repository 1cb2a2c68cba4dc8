/*
 * Read-only memory that all connections using one version of a model have in common: its stored
 * bytes, and the large arrays that each would derive from them.
 *
 * It lasts while any connection holds it, and needs no preloading.  Sharing only saves memory:
 * where there is no room, a connection keeps a copy of its own.
 */
#ifndef UNLEARN_PG_COMMONS_H
#define UNLEARN_PG_COMMONS_H

#include "core/host.h"

typedef struct Commons Commons;

/* Writes the stored bytes.  False if they are damaged. */
typedef bool (*CommonsFiller)(uint8 *bytes, void *argument);

/*
 * Joins the commons of this database's model version with that stamp, until `context` goes.  The
 * first to come fills it.  NULL if it cannot be shared.
 */
extern Commons *commons_join(MemoryContext context, int64 stamp, size_t size, CommonsFiller fill,
							 void *argument);

extern const uint8 *commons_bytes(const Commons *commons);

/* An equal array in common, aligned to a cache line; or NULL. */
extern void *commons_intern(Commons *commons, const void *items, size_t size);

/*
 * Labels an array that commons_intern returned.  Without one, returns that which has the label, or
 * NULL.  A label's place lies in commons_bytes.
 */
extern void *commons_label(Commons *commons, ArrayLabel label, const void *shared);

#endif
