/* Foreign keys, known by their hashes, and numbered as they are met. */
#ifndef UNLEARN_MODELS_COMPLETION_KEYS_H
#define UNLEARN_MODELS_COMPLETION_KEYS_H

#include "core/source.h"

#define NULL_KEY 0
#define NO_NUMBER (-1)

typedef struct KeyTable
{
	int32_t count;
	int32_t capacity;
	uint32_t mask;
	uint64_t *keys; /* [mask + 1], NULL_KEY where free */
	int32_t *numbers;
} KeyTable;

/* `columns` are the neighbour's `keys` or its `own_keys`.  NULL_KEY if any is NULL. */
extern uint64_t key_of_row(const Neighbour *neighbour, const Value *row, const int *columns);

extern KeyTable key_table_create(Host *host, int32_t capacity);

/* These give NO_NUMBER for NULL_KEY, and for a key that is absent or finds no room. */
extern int32_t key_table_find(const KeyTable *table, uint64_t key);
extern int32_t key_table_add(KeyTable *table, uint64_t key);

#endif
