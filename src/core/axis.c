#include "core/axis.h"

#include <float.h>
#include <stdlib.h>

#include "core/numeric.h"

/* A bin whose mean lies further than this share of it from its middle is taken as part empty. */
#define MOST_TILT 0.125

/* Rounding may leave a multiple of the step this many steps off. */
#define STEP_TOLERANCE 1e-6

double
axis_position(double number)
{
	double limit = isinf(number) ? DBL_MAX : DBL_MAX * (1 - DBL_EPSILON);

	return isnan(number) ? INFINITY : CLAMP(number, -limit, limit);
}

static int
compare_slots(const void *left, const void *right)
{
	const Slot *a = left;
	const Slot *b = right;

	return a->position != b->position ? COMPARE(a->position, b->position)
									  : COMPARE(a->code, b->code);
}

static void
place_codes(Axis *axis, const Code *ranked, Code nranked)
{
	const Column *column = axis->column;
	double vacancy = axis->by_number ? -DBL_MAX : FIRST_RANK - 0.5;

	for (Code rank = 0; rank < nranked; rank++)
		axis->slots[ranked[rank]].position = (double) rank + FIRST_RANK;
	axis->slots[NULL_CODE].position = NULL_POSITION;
	for (Code code = NULL_CODE + 1; code < column->ncodes; code++)
	{
		const Entry *entry = &column->entries[code];
		Slot *slot = &axis->slots[code];

		slot->code = code;
		if (entry->kind == ENTRY_ERASED)
			slot->position = vacancy;
		else if (entry->kind == ENTRY_BIN)
		{
			slot->position = entry->bin.low;
			vacancy = entry->bin.high;
		}
		else if (axis->by_number)
		{
			slot->position = axis_position(entry->value.number);
			vacancy = GREATER(vacancy, slot->position);
		}
		else
			vacancy = slot->position + 0.5;
	}
}

Axis
axis_build(Host *host, const Column *column, const Code *ranked, Code nranked)
{
	Slot *slots = HOST_ARRAY(host, Slot, column->ncodes);
	Axis axis = {column, axis_is_by_number(column), column->ncodes, slots};
	bool sorted = true;

	place_codes(&axis, ranked, axis.by_number ? 0 : nranked);
	for (uint32_t i = 1; i < axis.nslots && sorted; i++)
		sorted = slots[i - 1].position <= slots[i].position;
	if (!sorted)
		qsort(slots, axis.nslots, sizeof(Slot), compare_slots);
	for (uint32_t i = 1; i < axis.nslots; i++)
		slots[i].last_bin =
			column->entries[slots[i].code].kind == ENTRY_BIN ? i : slots[i - 1].last_bin;
	for (uint32_t end = axis.nslots; end > 0; end--)
	{
		bool runs_on = end < axis.nslots && slots[end].code == slots[end - 1].code + 1;

		slots[end - 1].run_end = runs_on ? slots[end].run_end : end;
	}
	return axis;
}

static inline bool
lies_before(const Slot *slot, Cut cut)
{
	return (slot->position < cut.at) | ((slot->position == cut.at) & cut.after);
}

/* Of those in [first, end), and all before them. */
static uint32_t
slots_before(const Axis *axis, Cut cut, uint32_t first, uint32_t end)
{
	uint32_t count = end - first;

	for (; count > 1; count -= count / 2)
		first += lies_before(&axis->slots[first + count / 2], cut) ? count / 2 : 0;
	return first + (count > 0 && lies_before(&axis->slots[first], cut));
}

uint32_t
axis_slots_before(const Axis *axis, Cut cut)
{
	return slots_before(axis, cut, 0, axis->nslots);
}

/* The same if `known` of them do, and probably few more. */
static uint32_t
more_slots_before(const Axis *axis, Cut cut, uint32_t known)
{
	uint32_t step = 1;

	for (; step <= axis->nslots - known && lies_before(&axis->slots[known + step - 1], cut);
		 step *= 8)
		known += step;
	return slots_before(axis, cut, known, LESSER(known + step - 1, axis->nslots));
}

/* The share of a bin's rows before a cut, from a straight density that has the bin's mean. */
static double
share_before(const Column *column, Code code, Cut cut)
{
	const Bin *bin = &column->entries[code].bin;
	double width = bin->high - bin->low;
	double step = column->step < width ? column->step : 0;
	double offset = cut.at - bin->low;

	/* The rows at a multiple of the step count as spread over the step that follows. */
	if (step > 0)
		offset = step * (cut.after ? floor(offset / step + STEP_TOLERANCE) + 1
								   : ceil(offset / step - STEP_TOLERANCE));

	double x = CLAMP(offset / width, 0, 1);
	double mean = (column_mean(column, code) - bin->low + step / 2) / width;

	if (x == 0 || x == 1 || column->spec.scale == SCALE_NONE)
		return x;
	if (mean < 0.5 - MOST_TILT)
		return mean > 0 ? LESSER(x / (2 * mean), 1) : 1;
	if (mean > 0.5 + MOST_TILT)
		return mean < 1 ? 1 - LESSER((1 - x) / (2 * (1 - mean)), 1) : 0;
	return x - 6 * (mean - 0.5) * x * (1 - x);
}

/* A value that is asked for by name is taken to be one that the bin holds. */
double
bin_share(const Column *column, Code code, Cut from, Cut to)
{
	if (from.at == to.at)
		return 1 / column_distinct(column, code);
	return share_before(column, code, to) - share_before(column, code, from);
}

typedef struct RangeList
{
	Host *host;
	const Axis *axis;
	const Column *trained;
	CodeRange *ranges;
	int count;
	int capacity;
	uint32_t passed; /* slots before the end of the last interval */
} RangeList;

static void
add_range(RangeList *list, CodeRange range)
{
	if (list->count == list->capacity)
	{
		list->capacity = 2 * list->capacity + 8;
		list->ranges =
			host_grow(list->host, list->ranges, list->count, list->capacity, sizeof(CodeRange));
	}
	list->ranges[list->count++] = range;
}

static void
add_slots(RangeList *list, uint32_t first, uint32_t end)
{
	while (first < end)
	{
		const Slot *slot = &list->axis->slots[first];
		uint32_t length = LESSER(slot->run_end, end) - first;

		add_range(list, (CodeRange){slot->code, slot->code + length, 1, false});
		first += length;
	}
}

/* Whether some position that the slot's bin can hold lies past the cut. */
static bool
bin_reaches_past(const Axis *axis, uint32_t slot, Cut cut)
{
	Code code = axis->slots[slot].code;
	double low;
	double high;

	if (slot == 0 || cut.at >= axis->column->entries[code].bin.high)
		return false;
	column_extent(axis->column, code, &low, &high);
	return cut.at < high || (cut.at == high && !cut.after);
}

/* `follows_hole`: the set lacks only the position at which this interval starts. */
static void
add_cut_bin(RangeList *list, uint32_t slot, Cut from, Cut to, bool follows_hole)
{
	Code code = list->axis->slots[slot].code;
	const Column *column = code < list->trained->ncodes ? list->trained : list->axis->column;
	double share = bin_share(column, code, from, to);
	Cut hole = {from.at, false};

	if (follows_hole)
		share += share_before(column, code, from) - share_before(column, code, hole) -
				 bin_share(column, code, hole, from);
	add_range(list, (CodeRange){code, code + 1, share, true});
}

static void
add_interval(RangeList *list, Cut from, Cut to, bool follows_hole)
{
	const Axis *axis = list->axis;
	uint32_t first = more_slots_before(axis, from, list->passed);
	uint32_t end = list->passed = more_slots_before(axis, to, first);
	uint32_t opening_bin = first > 0 ? axis->slots[first - 1].last_bin : 0;
	uint32_t closing_bin = end > first ? axis->slots[end - 1].last_bin : 0;

	if (bin_reaches_past(axis, opening_bin, from))
		add_cut_bin(list, opening_bin, from, to, follows_hole);
	if (closing_bin >= first && bin_reaches_past(axis, closing_bin, to))
	{
		add_slots(list, first, closing_bin);
		add_cut_bin(list, closing_bin, from, to, false);
		first = closing_bin + 1;
	}
	add_slots(list, first, end);
}

/* The dictionary as a sample of the hashed values, which are most like its rarest. */
typedef struct Witnesses
{
	double rows;
	double weight;
	double squares; /* of the weights */
} Witnesses;

static void
add_witnesses(Witnesses *witnesses, const RangeList *list, uint32_t first, uint32_t end)
{
	for (uint32_t slot = first; slot < end; slot++)
	{
		Code code = list->axis->slots[slot].code;
		const Column *column = code < list->trained->ncodes ? list->trained : list->axis->column;
		double rows = (double) column->counts[code];
		double weight = rows > 0 && column->entries[code].kind == ENTRY_VALUE ? 1 / rows : 0;

		witnesses->rows += rows;
		witnesses->weight += weight;
		witnesses->squares += weight * weight;
	}
}

/* Every hash bin gets the share of the witnesses that is in the set. */
static void
add_blurred(RangeList *list, ValueSet set, ColumnFilter *filter)
{
	const Axis *axis = list->axis;
	ValueSet hashes = value_set_between(list->host, CUT_AFTER_NULL, (Cut){1, false});
	ValueSet ranks = value_set_combine(list->host, set, SET_DIFFERENCE, hashes);
	uint32_t bins_end = axis_slots_before(axis, (Cut){1, false});
	Witnesses hashed = {0};
	Witnesses all = {0};
	Witnesses inside = {0};
	bool holds_values = false;
	double named = 0;

	for (int i = 0; i < ranks.ncuts; i += 2)
	{
		uint32_t first = axis_slots_before(axis, ranks.cuts[i]);
		uint32_t end = axis_slots_before(axis, ranks.cuts[i + 1]);

		add_slots(list, first, end);
		if (ranks.cuts[i + 1].at == NULL_POSITION)
			continue;
		add_witnesses(&inside, list, first, end);
		holds_values = true;
		named += first == end;
	}
	if (!holds_values)
		return;
	add_witnesses(&hashed, list, 1, bins_end);
	add_witnesses(&all, list, bins_end, axis->nslots);

	double share = all.weight > 0 ? LESSER(inside.weight / all.weight, 1) : 0.5;
	double one_in = all.weight > 0 ? all.squares / (all.weight * all.weight) : 1;

	filter->sampling_error = hashed.rows * sqrt(one_in * (share * (1 - share) + one_in));
	filter->relative_sampling_error =
		filter->sampling_error / GREATER(inside.rows + share * hashed.rows, 1);
	for (uint32_t slot = 1; slot < bins_end; slot++)
	{
		Code code = axis->slots[slot].code;
		double one_value = 1 / (HASH_BINS * GREATER(column_distinct(axis->column, code), 1));

		add_range(list, (CodeRange){code, code + 1, share + named * one_value, true});
	}
}

static int
compare_ranges(const void *a, const void *b)
{
	return COMPARE(((const CodeRange *) a)->first, ((const CodeRange *) b)->first);
}

/* Sorts the ranges, adds up the pieces of each cut bin, and joins whole neighbours. */
static void
tidy_ranges(RangeList *list)
{
	CodeRange *ranges = list->ranges;
	bool is_sorted = true;
	int kept = 0;

	for (int i = 1; i < list->count; i++)
		is_sorted &= ranges[i - 1].first <= ranges[i].first;
	if (!is_sorted)
		qsort(ranges, list->count, sizeof(CodeRange), compare_ranges);
	for (int i = 0; i < list->count; i++)
	{
		CodeRange *last = &ranges[GREATER(kept - 1, 0)];

		if (kept > 0 && last->first == ranges[i].first)
			last->weight += ranges[i].weight;
		else if (kept > 0 && last->end == ranges[i].first && !last->partial && !ranges[i].partial)
			last->end = ranges[i].end;
		else
			ranges[kept++] = ranges[i];
	}
	for (int i = 0; i < kept; i++)
		ranges[i].weight = CLAMP(ranges[i].weight, 0, 1);
	list->count = kept;
}

ColumnFilter
axis_filter(Host *host, const Axis *axis, const Column *trained, ValueSet set)
{
	RangeList list = {.host = host, .axis = axis, .trained = trained};
	ColumnFilter filter = {0};

	if (set.blurred)
		add_blurred(&list, set, &filter);
	else
		for (int i = 0; i < set.ncuts; i += 2)
			add_interval(&list, set.cuts[i], set.cuts[i + 1],
						 i > 0 && set.cuts[i - 1].at == set.cuts[i].at);
	tidy_ranges(&list);
	if (axis->column->binned && !set.blurred)
		filter.positions = host_copy(host, &set, 1, 1, sizeof(ValueSet));
	filter.nranges = list.count;
	filter.ranges = list.ranges;
	return filter;
}
