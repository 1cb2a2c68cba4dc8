#include "models/completion/keys.h"

#include "core/random.h"

uint64_t
key_of_row(const Neighbour *neighbour, const Value *row, const int *columns)
{
	Random mixer = {0};

	for (int i = 0; i < neighbour->nkeys; i++)
	{
		const Value *value = &row[columns[i]];

		if (value->is_null)
			return NULL_KEY;
		mixer.state = random_next(&mixer) ^
					  (uint64_t) (value->bytes != NULL ? neighbour->key_word(neighbour, i, value)
													   : value->word);
	}
	return random_next(&mixer) | 1;
}

KeyTable
key_table_create(Host *host, int32_t capacity)
{
	uint32_t slots = 2;

	while (slots < 2 * (uint32_t) capacity)
		slots *= 2;
	return (KeyTable){0, capacity, slots - 1, HOST_ARRAY(host, uint64_t, slots),
					  HOST_ARRAY(host, int32_t, slots)};
}

static uint32_t
slot_of(const KeyTable *table, uint64_t key)
{
	uint32_t slot = (uint32_t) (key >> 1) & table->mask;

	while (table->keys[slot] != NULL_KEY && table->keys[slot] != key)
		slot = (slot + 1) & table->mask;
	return slot;
}

int32_t
key_table_find(const KeyTable *table, uint64_t key)
{
	uint32_t slot = slot_of(table, key);

	return table->keys[slot] != NULL_KEY ? table->numbers[slot] : NO_NUMBER;
}

int32_t
key_table_add(KeyTable *table, uint64_t key)
{
	uint32_t slot = slot_of(table, key);

	if (key != NULL_KEY && table->keys[slot] == NULL_KEY && table->count < table->capacity)
	{
		table->keys[slot] = key;
		table->numbers[slot] = table->count++;
	}
	return key_table_find(table, key);
}
