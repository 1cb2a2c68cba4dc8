/*
 * A column's codes laid out on a line, so that conditions become intervals and then code ranges.
 *
 * NULL lies first.  In a column binned by size, values and bins lie at their numbers.  In any other
 * the dictionary's values lie at their ranks, counted from FIRST_RANK, and hash bins in [0, 1); a
 * value that the dictionary lacks lies halfway between two ranks.  Erased codes stay beside their
 * old neighbours, so that ranges need not break at them.
 */
#ifndef UNLEARN_CORE_AXIS_H
#define UNLEARN_CORE_AXIS_H

#include "core/box.h"
#include "core/value_set.h"

#define FIRST_RANK 2

typedef struct Slot
{
	double position; /* of a bin, its lower edge */
	Code code;
	uint32_t run_end;  /* the codes count up by one as far as this slot */
	uint32_t last_bin; /* the nearest slot, this or earlier, that is a bin; 0 if none is */
} Slot;

typedef struct Axis
{
	const Column *column;
	bool by_number;
	uint32_t nslots;
	Slot *slots; /* ascending */
} Axis;

static inline bool
axis_is_by_number(const Column *column)
{
	return column->binned && column->spec.scale != SCALE_NONE;
}

/* Moves the infinities inward, to leave room for NULL at one end and NaN at the other. */
extern double axis_position(double number);

/* `ranked` lists the dictionary's codes in value order; a column binned by size needs none. */
extern Axis axis_build(Host *host, const Column *column, const Code *ranked, Code nranked);

/* How many slots lie before a cut. */
extern uint32_t axis_slots_before(const Axis *axis, Cut cut);

/* The codes in a set.  Bins that it cuts are weighted by the rows that `trained` has in them. */
extern ColumnFilter axis_filter(Host *host, const Axis *axis, const Column *trained, ValueSet set);

/* The share of a bin's rows that probably lie between two cuts. */
extern double bin_share(const Column *column, Code code, Cut from, Cut to);

#endif
