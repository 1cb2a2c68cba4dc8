/*
 * Unique indexes and exclusion constraints: a row's key is in neither the table nor an earlier row.
 *
 * Earlier rows' keys are kept in a Bloom filter of bounded size, whose false alarms only cost
 * another try.  A key with a fresh field needs none.
 */
#ifndef UNLEARN_PG_KEYS_H
#define UNLEARN_PG_KEYS_H

#include "pg/synthesis/draft.h"

typedef struct UniqueKey UniqueKey;

/* Also chooses the fresh fields, and marks the references that share a field with a key. */
extern List *keys_read(Draft *draft, Relation table, const List *partitions,
					   const List *references);

/* The first key that the row would repeat, or NULL. */
extern UniqueKey *keys_conflict(Draft *draft, const List *keys);

/* Changes the row's key, more boldly each round.  False if no other row would fare better. */
extern bool key_evade(Draft *draft, UniqueKey *key, int round);

/* For a row in which keys_conflict has just found none. */
extern void keys_record(const List *keys);

/* The first that reads a field, or NULL. */
extern const UniqueKey *keys_with(const List *keys, const Field *field);

/* As in a message. */
extern const char *key_name(const UniqueKey *key);

#endif
