/*
 * A line for a network to place a number on: equal slots, which hold its codes in value order.
 *
 * So a long tail takes no more of the line than it deserves, and the network holds no value of the
 * column, not even a range.  Evenly spaced values, one to a slot, make it DBEst++'s own scale.
 */
#ifndef UNLEARN_MODELS_SLOTS_H
#define UNLEARN_MODELS_SLOTS_H

#include "core/blob.h"
#include "core/column.h"

#define MAX_SLOTS 256

/* NULL has a slot of its own, which is off the line. */
#define NULL_SLOT 0

typedef struct Slots
{
	int count; /* at least 2 */
	Code ncodes;
	uint8_t *of_code;
} Slots;

extern Slots slots_plan(Host *host, const Column *column);

/* The same slots, with the column's later codes placed among them by value. */
extern Slots slots_extend(Host *host, const Slots *slots, const Column *column);

/* The same, but values past the last slot get new ones while there is room. */
extern Slots slots_lengthen(Host *host, const Slots *slots, const Column *column);

/*
 * Past the first `planned` slots, a code's slot tells its value.  So those without rows move to the
 * last planned one, and the line ends at the last that is still in use.
 */
extern void slots_shorten(Slots *slots, const Column *column, int planned);

/* Whether so many rows have brought new values to one slot that the line should be planned anew. */
extern bool slots_are_crowded(const Slots *slots, const Column *column);

/* Fills rows[MAX_SLOTS]. */
extern void slots_count_rows(const Slots *slots, const Column *column, double *rows);

extern void slots_save(const Slots *slots, Writer *writer);
extern bool slots_load(Slots *slots, Host *host, const Column *column, Reader *reader);

#endif
