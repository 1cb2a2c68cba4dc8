#include "models/mdn/frequencies.h"

#include <string.h>

#include "core/numeric.h"

#define LEAST_CAPACITY 128

/* An update counts its inserts before its deletes, and may replace every combination. */
#define MOST_UNSETTLED (2 * MAX_CATEGORY_COMBINATIONS)

Frequencies
frequencies_start(Host *host, int ncolumns, int measure)
{
	return (Frequencies){.host = host, .measure = measure, .combinations = {.ncolumns = ncolumns}};
}

static void
refuse_more(Host *host)
{
	host_fail(host, FAILURE_LIMIT, "List fewer columns, or use a model of kind tree.",
			  "the columns besides the measure have more than %d combinations of values",
			  MAX_CATEGORY_COMBINATIONS);
}

/* The place that holds the combination's number, or the free one where it would go. */
static uint32_t *
find_place(const Frequencies *frequencies, const Code *combination)
{
	const Rows *known = &frequencies->combinations;

	for (uint64_t at = row_hash(combination, known->ncolumns);; at++)
	{
		uint32_t *place = &frequencies->index[at & (2 * frequencies->capacity - 1)];

		if (*place == 0 ||
			memcmp(rows_at(known, *place - 1), combination, known->ncolumns * sizeof(Code)) == 0)
			return place;
	}
}

void
frequencies_reserve(Frequencies *frequencies, size_t more)
{
	Host *host = frequencies->host;
	Rows *known = &frequencies->combinations;
	size_t count = (size_t) known->count;
	size_t capacity = LEAST_CAPACITY;

	while (capacity < count + more)
		capacity *= 2;
	known->codes = host_grow(host, known->codes, count, capacity, known->ncolumns * sizeof(Code));
	frequencies->counts = host_grow(host, frequencies->counts, count, capacity, sizeof(int64_t));
	frequencies->index = host_grow(host, frequencies->index, 0, 2 * capacity, sizeof(uint32_t));
	frequencies->capacity = (uint32_t) capacity;
	for (uint32_t i = 0; i < count; i++)
		*find_place(frequencies, rows_at(known, i)) = i + 1;
}

uint32_t
frequencies_add(Frequencies *frequencies, const Code *row, int sign)
{
	Rows *known = &frequencies->combinations;

	if (known->count > MOST_UNSETTLED)
		refuse_more(frequencies->host);
	if (known->count >= frequencies->capacity)
		frequencies_reserve(frequencies, 1);

	Code *combination = rows_at(known, known->count);

	for (int i = 0; i < known->ncolumns; i++)
		combination[i] = i == frequencies->measure ? row[i] != NULL_CODE : row[i];

	uint32_t *place = find_place(frequencies, combination);

	if (*place == 0)
	{
		frequencies->counts[known->count++] = 0;
		*place = (uint32_t) known->count;
	}
	frequencies->counts[*place - 1] += sign;
	return *place - 1;
}

void
frequencies_clear(Frequencies *frequencies)
{
	frequencies->combinations.count = 0;
	if (frequencies->capacity > 0)
		memset(frequencies->index, 0, sizeof(uint32_t) * 2 * frequencies->capacity);
}

void
frequencies_settle(Frequencies *frequencies)
{
	Host *host = frequencies->host;
	const Rows *all = &frequencies->combinations;
	uint32_t *order = rows_order(host, all);
	Rows held = rows_allocate(host, all->count, all->ncolumns);
	int64_t *counts = HOST_ARRAY(host, int64_t, all->count);

	for (int64_t i = 0; i < all->count; i++)
		if (frequencies->counts[order[i]] > 0)
		{
			counts[held.count] = frequencies->counts[order[i]];
			memcpy(rows_at(&held, held.count++), rows_at(all, order[i]),
				   held.ncolumns * sizeof(Code));
		}
	host->release(host, order);
	if (held.count > MAX_CATEGORY_COMBINATIONS)
		refuse_more(host);
	frequencies->combinations = held;
	frequencies->counts = counts;
	frequencies->capacity = 0;
}

void
frequencies_save(const Frequencies *frequencies, Writer *writer)
{
	const Rows *known = &frequencies->combinations;

	write_varint(writer, (uint64_t) known->count);
	for (int64_t row = 0; row < known->count; row++)
	{
		for (int i = 0; i < known->ncolumns; i++)
			write_varint(writer, rows_at(known, row)[i]);
		write_varint(writer, (uint64_t) frequencies->counts[row]);
	}
}

bool
frequencies_load(Frequencies *frequencies, const Encoding *encoding, Reader *reader)
{
	Rows *known = &frequencies->combinations;
	size_t fitting = reader_left(reader) / (known->ncolumns + 1);
	int64_t count = (int64_t) read_varint(reader, LESSER(fitting, MAX_CATEGORY_COMBINATIONS));
	int64_t uncounted = encoding->rows;

	*known = rows_allocate(frequencies->host, count, known->ncolumns);
	frequencies->counts = HOST_ARRAY(frequencies->host, int64_t, count);
	for (; known->count < count; known->count++)
	{
		for (int i = 0; i < known->ncolumns; i++)
			rows_at(known, known->count)[i] =
				(Code) read_varint(reader, encoding->columns[i].ncodes - 1);
		frequencies->counts[known->count] = (int64_t) read_varint(reader, (uint64_t) uncounted);
		uncounted -= frequencies->counts[known->count];
	}
	return uncounted == 0 && !reader->damaged;
}
