/*
 * The frequency table: exactly how many rows have each combination of categories.
 *
 * A combination is a row of codes in which the measure's says only whether it is NULL.
 */
#ifndef UNLEARN_MODELS_MDN_FREQUENCIES_H
#define UNLEARN_MODELS_MDN_FREQUENCIES_H

#include "core/encoding.h"

#define MAX_CATEGORY_COMBINATIONS 50000

typedef struct Frequencies
{
	Host *host;
	int measure;
	Rows combinations;
	int64_t *counts;
	uint32_t capacity; /* of both; 0 until rows are added, and then a power of two */
	uint32_t *index;   /* [2 * capacity] open addressing: a combination's number plus 1 */
} Frequencies;

extern Frequencies frequencies_start(Host *host, int ncolumns, int measure);

/* Adding `more` rows then needs no Host. */
extern void frequencies_reserve(Frequencies *frequencies, size_t more);

/* Counts a row `sign` times, and returns the number of its combination. */
extern uint32_t frequencies_add(Frequencies *frequencies, const Code *row, int sign);

extern void frequencies_clear(Frequencies *frequencies);

/* Drops the combinations that no row has, and sorts the others, so that no history shows. */
extern void frequencies_settle(Frequencies *frequencies);

extern void frequencies_save(const Frequencies *frequencies, Writer *writer);

/* Fills an empty table.  False unless it has the encoding's codes and number of rows. */
extern bool frequencies_load(Frequencies *frequencies, const Encoding *encoding, Reader *reader);

#endif
