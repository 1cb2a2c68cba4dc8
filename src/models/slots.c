#include "models/slots.h"

#include <math.h>
#include <string.h>

#include "core/axis.h"
#include "core/numeric.h"
#include "core/placed.h"
#include "models/tokens.h"

#define CROWDED_SHARE 0.05

Slots
slots_plan(Host *host, const Column *column)
{
	Column ordered = *column;

	ordered.ncodes = column->ordered;

	Tokens runs = tokens_plan(host, &ordered, MAX_SLOTS);
	Slots slots = {GREATER(runs.count, 2), ordered.ncodes,
				   HOST_ARRAY(host, uint8_t, ordered.ncodes)};

	for (int slot = 0; slot < runs.count; slot++)
		memset(slots.of_code + runs.starts[slot], slot, runs.starts[slot + 1] - runs.starts[slot]);
	return slots_extend(host, &slots, column);
}

static double
code_position(const Column *column, Code code)
{
	double low;
	double high;

	column_extent(column, code, &low, &high);
	return axis_position(low);
}

/* At the marks' own spacing, but an outlier goes no farther than they reach. */
static int
slots_beyond(const Placed *first, const Placed *last, double position)
{
	double reach = (double) last->code - first->code;
	double share = (position - last->position) / (last->position - first->position);

	return (int) fmax(round(fmin(share, 1) * reach), 1);
}

/*
 * The marks have slots in place of codes.  Interpolating puts a value that was erased, and has come
 * back, in the slot that it left.
 */
static int
slot_among(const Placed *marks, Code count, double position)
{
	Code below = 0;

	for (Code above = count; below < above;)
	{
		Code middle = below + (above - below) / 2;

		if (marks[middle].position < position)
			below = middle + 1;
		else
			above = middle;
	}
	if (below == 0)
		return count > 0 ? (int) marks[0].code - 1 : 0;

	const Placed *left = &marks[below - 1];

	if (below == count)
		return (int) left->code + slots_beyond(marks, left, position);

	double share = (position - left->position) / (left[1].position - left->position);

	return (int) left->code +
		   (int) lround(fmin(share, 1) * ((int) left[1].code - (int) left->code));
}

static Slots
place_new_codes(Host *host, const Slots *slots, const Column *column, int most_slots)
{
	if (column->ncodes == slots->ncodes)
		return *slots;

	Slots all = {slots->count, column->ncodes,
				 host_copy(host, slots->of_code, slots->ncodes, column->ncodes, 1)};
	Placed *marks = HOST_ARRAY(host, Placed, slots->ncodes);
	Code nmarks = 0;

	for (Code code = NULL_CODE + 1; code < slots->ncodes; code++)
		if (column->entries[code].kind != ENTRY_ERASED)
			marks[nmarks++] = (Placed){code_position(column, code), slots->of_code[code]};
	placed_sort(marks, nmarks);
	for (Code code = slots->ncodes; code < all.ncodes; code++)
	{
		int slot = slot_among(marks, nmarks, code_position(column, code));

		all.of_code[code] = (uint8_t) CLAMP(slot, NULL_SLOT + 1, most_slots - 1);
		all.count = GREATER(all.count, all.of_code[code] + 1);
	}
	host->release(host, marks);
	return all;
}

Slots
slots_extend(Host *host, const Slots *slots, const Column *column)
{
	return place_new_codes(host, slots, column, slots->count);
}

Slots
slots_lengthen(Host *host, const Slots *slots, const Column *column)
{
	return place_new_codes(host, slots, column, MAX_SLOTS);
}

void
slots_shorten(Slots *slots, const Column *column, int planned)
{
	slots->count = planned;
	for (Code code = 0; code < slots->ncodes; code++)
	{
		if (slots->of_code[code] >= planned && column->counts[code] == 0)
			slots->of_code[code] = (uint8_t) (planned - 1);
		slots->count = GREATER(slots->count, slots->of_code[code] + 1);
	}
}

bool
slots_are_crowded(const Slots *slots, const Column *column)
{
	int64_t new_rows[MAX_SLOTS] = {0};
	Code held_codes[MAX_SLOTS] = {0};
	int64_t rows = 0;

	for (Code code = NULL_CODE + 1; code < slots->ncodes; code++)
	{
		rows += column->counts[code];
		held_codes[slots->of_code[code]] += column->counts[code] > 0;
		if (code >= column->ordered)
			new_rows[slots->of_code[code]] += column->counts[code];
	}
	for (int slot = 0; slot < slots->count; slot++)
		if (held_codes[slot] > 1 && (double) new_rows[slot] > CROWDED_SHARE * (double) rows)
			return true;
	return false;
}

void
slots_count_rows(const Slots *slots, const Column *column, double *rows)
{
	memset(rows, 0, MAX_SLOTS * sizeof(double));
	for (Code code = 0; code < slots->ncodes; code++)
		rows[slots->of_code[code]] += (double) column->counts[code];
}

void
slots_save(const Slots *slots, Writer *writer)
{
	write_varint(writer, (uint64_t) slots->count);
	write_array(writer, slots->of_code, slots->ncodes, 1);
}

bool
slots_load(Slots *slots, Host *host, const Column *column, Reader *reader)
{
	*slots = (Slots){(int) read_varint(reader, MAX_SLOTS), column->ncodes,
					 HOST_ARRAY(host, uint8_t, column->ncodes)};
	read_array(reader, slots->of_code, slots->ncodes, 1);
	for (Code code = 0; code < slots->ncodes; code++)
		if (slots->of_code[code] >= slots->count ||
			(slots->of_code[code] == NULL_SLOT) != (code == NULL_CODE))
			return false;
	return slots->count >= 2;
}
