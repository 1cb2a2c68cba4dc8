/*
 * The best cuts minimise the mean, over the rows, of the logarithm of their mode's width.  That
 * sets a frequent value apart, cuts at gaps, and splits smooth stretches evenly.
 */
#include "models/vae/modes.h"

#include <float.h>
#include <math.h>

#include "core/axis.h"
#include "core/numeric.h"

/* Of the middle slots' span.  A narrower mode gains nothing. */
#define FINEST_SHARE (1.0 / 1024)

typedef struct Extents
{
	double rows[MAX_SLOTS];
	double low[MAX_SLOTS]; /* positions are halved, so that differences are finite */
	double high[MAX_SLOTS];
	double grain; /* the width of a single value */
} Extents;

/* NaN lies at infinity on the axis, and a mode of infinite width would never be chosen. */
static double
half_position(double number)
{
	return fmin(axis_position(number), DBL_MAX) / 2;
}

/* A slot whose values are all erased lies where the one before it ends. */
static void
measure_slots(Extents *extents, const Slots *slots, const Column *column)
{
	bool seen[MAX_SLOTS] = {0};
	double least_gap = INFINITY;

	slots_count_rows(slots, column, extents->rows);
	for (Code code = NULL_CODE + 1; code < column->ordered; code++)
	{
		int slot = slots->of_code[code];
		double low;
		double high;

		if (column->entries[code].kind == ENTRY_ERASED)
			continue;
		column_extent(column, code, &low, &high);
		if (!seen[slot])
			extents->low[slot] = half_position(low);
		extents->high[slot] = half_position(high);
		seen[slot] = true;
	}
	for (int slot = NULL_SLOT + 2; slot < slots->count; slot++)
		if (!seen[slot])
			extents->low[slot] = extents->high[slot] = extents->high[slot - 1];
		else if (extents->low[slot] > extents->low[slot - 1])
			least_gap = fmin(least_gap, extents->low[slot] - extents->low[slot - 1]);

	int quarter = slots->count / 4;
	double span = extents->high[slots->count - 1 - quarter] - extents->low[NULL_SLOT + 1 + quarter];

	extents->grain = isfinite(least_gap) ? fmax(least_gap, span * FINEST_SHARE) : 1;
}

Tokens
modes_plan(Host *host, const Slots *slots, const Column *column, int limit)
{
	Extents extents = {0};
	int nmodes = LESSER(limit, slots->count - 1);
	Tokens modes = {nmodes + 1, HOST_ARRAY(host, Code, nmodes + 2)};

	/* [mode][end]: the best way to cut the slots before `end` into that many modes */
	struct
	{
		double cost;
		int first;
	}(*best)[MAX_SLOTS + 1] = host_array(host, modes.count, sizeof(*best));

	measure_slots(&extents, slots, column);
	for (int mode = 0; mode <= nmodes; mode++)
		for (int end = 0; end <= slots->count; end++)
			best[mode][end].cost = mode == 0 && end == NULL_SLOT + 1 ? 0 : INFINITY;
	for (int end = NULL_SLOT + 2; end <= slots->count; end++)
	{
		double rows = 0;

		for (int first = end - 1; first > NULL_SLOT; first--)
		{
			double width = fmax(extents.high[end - 1] - extents.low[first], 0);

			rows += extents.rows[first];

			double cost = rows * log(width / 2 + extents.grain / 2 + DBL_MIN);

			for (int mode = 1; mode <= nmodes; mode++)
				if (best[mode - 1][first].cost + cost < best[mode][end].cost)
				{
					best[mode][end].cost = best[mode - 1][first].cost + cost;
					best[mode][end].first = first;
				}
		}
	}
	modes.starts[modes.count] = slots->count;
	for (int mode = nmodes; mode > 0; mode--)
		modes.starts[mode] = best[mode][modes.starts[mode + 1]].first;
	host->release(host, best);
	return modes;
}
