#include "models/crosstab.h"

#include <math.h>
#include <stdlib.h>

#include "core/axis.h"
#include "core/numeric.h"

#define MAX_INDEX 0x1p63

/* The part of a class's rows that has one label of each of its column's labellings. */
typedef struct Portion
{
	uint64_t offset; /* what those labels add to an index */
	double share;    /* of the class's passing rows */
	Stretch stretch;
} Portion;

typedef struct Class
{
	uint64_t offset; /* of its first portion */
	Code code;       /* its first */
	uint32_t first;
	uint32_t count;
	bool is_cut;
} Class;

/* One column, with all its labellings. */
typedef struct Side
{
	int index;
	const Column *column;
	int nlabellings;
	const Labelling *labellings[MAX_KEYS];
	uint64_t strides[MAX_KEYS];

	ValueSet passing;  /* the positions that some box lets through */
	bool *filter_cuts; /* [ncodes] */
	Class *classes;
	Portion *portions;
	uint32_t nportions;
	const Class *class; /* the one being divided */
} Side;

typedef struct Crossing
{
	Host *scratch;
	Pending *pending;
	const Request *request;
	int nsides;
	Side sides[MAX_KEYS];
	const Side *last; /* of the last labelling */
	Crosstab result;
} Crossing;

static void
require_few(Host *host, double combinations, double limit)
{
	if (combinations > limit)
		host_fail(host, FAILURE_LIMIT,
				  "Group by fewer or coarser columns, or narrow the filter on them.",
				  "the answer needs more than %d combinations of values", MAX_COMBINATIONS);
}

bool *
crosstab_live_codes(Host *host, const Pending *pending, Filter filter, int index)
{
	const Column *column = &pending->encoding->columns[index];
	int *openings = HOST_ARRAY(host, int, column->ncodes + 1);
	bool *live = HOST_ARRAY(host, bool, column->ncodes);
	int open = 0;

	for (int i = 0; i < filter.nboxes; i++)
	{
		const ColumnFilter *own = box_filter(&filter.boxes[i], index);

		open += own == NULL;
		for (int j = 0; own != NULL && j < own->nranges; j++)
		{
			openings[own->ranges[j].first]++;
			openings[own->ranges[j].end]--;
		}
	}
	for (Code code = 0; code < column->ncodes; code++)
	{
		open += openings[code];
		live[code] = open > 0 && column->counts[code] > 0;
	}
	host->release(host, openings);
	return live;
}

static void
read_filter(Host *scratch, Side *side, Filter filter)
{
	ValueSet *sets = HOST_ARRAY(scratch, ValueSet, filter.nboxes + 1);

	side->filter_cuts = HOST_ARRAY(scratch, bool, side->column->ncodes);
	for (int i = 0; i < filter.nboxes; i++)
	{
		const ColumnFilter *own = box_filter(&filter.boxes[i], side->index);

		sets[i] = own != NULL && own->positions != NULL ? *own->positions : value_set_everything;
		for (int j = 0; own != NULL && j < own->nranges; j++)
			side->filter_cuts[own->ranges[j].first] |= own->ranges[j].partial;
	}
	side->passing = value_set_fold(scratch, SET_UNION, sets, filter.nboxes + 1);
}

/* False if the filter lets nothing in [from, to) through. */
static bool
measure_stretch(Host *scratch, const Side *side, Code code, double from, double to,
				Stretch *stretch)
{
	Cut ends[] = {{from, false}, {to, false}};
	ValueSet set = {2, ends, false};

	if (side->filter_cuts[code])
		set = value_set_combine(scratch, set, SET_INTERSECTION, side->passing);
	*stretch = (Stretch){.is_cut = true};
	for (int i = 0; i < set.ncuts; i += 2)
		stretch->share += fmax(bin_share(side->column, code, set.cuts[i], set.cuts[i + 1]), 0);
	if (set.ncuts > 0)
	{
		Cut first = set.cuts[0];
		Cut last = set.cuts[set.ncuts - 1];
		Scale scale = side->column->spec.scale;
		bool whole_numbers = scale == SCALE_INTEGER || scale == SCALE_TIME;

		stretch->low = first.at + (whole_numbers && first.after);
		stretch->high = fmax(last.at - (whole_numbers && !last.after), stretch->low);
	}
	if (set.cuts != ends)
		scratch->release(scratch, (void *) set.cuts);
	host_check(scratch);
	return set.ncuts > 0;
}

/* Adds a portion for each stretch of the code in which no labelling changes its label. */
static Class
divide_code(Host *scratch, Side *side, Code code)
{
	const Entry *entry = &side->column->entries[code];
	Class class = {.code = code, .first = side->nportions, .is_cut = side->filter_cuts[code]};
	Portion *portions = side->portions + class.first;
	uint32_t at[MAX_KEYS] = {0};
	double total = 0;

	for (int i = 0; i < side->nlabellings; i++)
	{
		const uint32_t *starts = side->labellings[i]->starts + code;

		if (starts[0] == starts[1])
			return class;
		at[i] = starts[0];
		class.is_cut |= starts[1] - starts[0] > 1;
	}

	double to = class.is_cut ? entry->bin.low : 0;
	double end = class.is_cut ? entry->bin.high : 1;

	while (to < end)
	{
		Portion portion = {0};
		double from = to;

		to = end;
		for (int i = 0; i < side->nlabellings; i++)
		{
			const Piece *pieces = side->labellings[i]->pieces;
			uint32_t last = side->labellings[i]->starts[code + 1] - 1;

			while (at[i] < last && pieces[at[i] + 1].from <= from)
				at[i]++;
			if (at[i] < last)
				to = fmin(to, pieces[at[i] + 1].from);
			portion.offset += pieces[at[i]].label * side->strides[i];
		}
		if (class.is_cut && !measure_stretch(scratch, side, code, from, to, &portion.stretch))
			continue;
		portions[class.count++] = portion;
		total += portion.stretch.share;
	}
	for (uint32_t i = 0; i < class.count; i++)
		portions[i].share = total > 0 ? portions[i].stretch.share / total : 1.0 / class.count;
	class.offset = portions->offset;
	side->nportions += class.count;
	return class;
}

static int
compare_classes(const void *left, const void *right)
{
	const Class *a = left;
	const Class *b = right;

	return a->offset != b->offset ? COMPARE(a->offset, b->offset) : COMPARE(a->code, b->code);
}

static void
sort_unless_sorted(void *items, size_t count, size_t size,
				   int (*compare)(const void *, const void *))
{
	for (size_t i = 1; i < count; i++)
		if (compare((char *) items + (i - 1) * size, (char *) items + i * size) > 0)
		{
			qsort(items, count, size, compare);
			return;
		}
}

static Key
classify(Host *scratch, Side *side, Filter filter)
{
	Code ncodes = side->column->ncodes;
	uint32_t *labels = HOST_ARRAY(scratch, uint32_t, ncodes);
	Class *classes = side->classes = HOST_ARRAY(scratch, Class, ncodes);
	size_t npieces = 1;
	uint32_t count = 0;
	uint32_t kept = 0;

	for (int i = 0; i < side->nlabellings; i++)
		npieces += side->labellings[i]->starts[ncodes];
	side->portions = HOST_ARRAY(scratch, Portion, npieces);
	read_filter(scratch, side, filter);
	for (Code code = 0; code < ncodes; code++)
	{
		labels[code] = NO_LABEL;
		classes[count] = divide_code(scratch, side, code);
		count += classes[count].count > 0;
	}
	sort_unless_sorted(classes, count, sizeof(Class), compare_classes);
	for (uint32_t i = 0; i < count; i++)
	{
		if (kept == 0 || classes[i].is_cut || classes[kept - 1].is_cut ||
			classes[i].offset != classes[kept - 1].offset)
			classes[kept++] = classes[i];
		labels[classes[i].code] = kept - 1;
	}
	return (Key){side->index, kept, labels};
}

/* Any number of the rows may really be in the share. */
static void
take_share(const Crossing *crossing, Partial *partial, double share)
{
	Partial whole = *partial;
	double blur = answer_cut_variance(whole.rows, share);
	double deviations = whole.rows > 0 ? whole.sum_squares - whole.sum * whole.sum / whole.rows : 0;

	*partial = (Partial){.rows = share * whole.rows,
						 .sum = share > 0 ? share * whole.sum : 0,
						 .sum_squares = share > 0 ? share * whole.sum_squares : 0,
						 .variance = share * share * whole.variance + blur,
						 .blur = share * share * whole.blur + blur,
						 .spread = share * share * whole.spread +
								   share * (1 - share) * fmax(deviations, 0),
						 .rows_high = whole.rows_high};
	if (crossing->request->measure == NO_MEASURE)
		return;

	const ColumnFacts *facts = pending_facts(crossing->pending, crossing->request->measure);

	partial->sum_low = fmin(whole.sum_low, whole.rows_high * fmin(facts->least, 0));
	partial->sum_high = fmax(whole.sum_high, whole.rows_high * fmax(facts->greatest, 0));
}

static void
divide_classes(Crossing *crossing, const Side *side, const Combined *whole)
{
	if (side == crossing->sides + crossing->nsides)
	{
		crossing->result.items[crossing->result.count++] = *whole;
		return;
	}
	for (uint32_t i = 0; i < side->class->count; i++)
	{
		const Portion *portion = &side->portions[side->class->first + i];
		Combined part = *whole;

		part.index += portion->offset;
		if (side == crossing->last)
			part.stretch = portion->stretch;
		if (side->class->count > 1)
			take_share(crossing, &part.partial, portion->share);
		if (side->class->count > 1 && side->index == crossing->request->measure)
		{
			double middle = portion->stretch.low / 2 + portion->stretch.high / 2;

			part.partial.sum = part.partial.rows * middle;
			part.partial.sum_squares = part.partial.sum * middle;
		}
		divide_classes(crossing, side + 1, &part);
	}
}

/* Points the sides at a combination of classes, and returns how many portions it falls into. */
static double
choose_classes(Crossing *crossing, const Key *keys, size_t combination)
{
	double portions = 1;

	for (int i = crossing->nsides - 1; i >= 0; i--)
	{
		Side *side = &crossing->sides[i];

		side->class = &side->classes[combination % keys[i].nlabels];
		combination /= keys[i].nlabels;
		portions *= side->class->count;
	}
	return portions;
}

static void
list_sides(Crossing *crossing, const Labelling *const *labellings, int nlabellings)
{
	double indexes = 1;

	for (int i = 0; i < nlabellings; i++)
	{
		Side *side = crossing->sides;
		uint64_t stride = 1;

		while (side->nlabellings > 0 && side->index != labellings[i]->column)
			side++;
		for (int j = i + 1; j < nlabellings; j++)
			stride *= labellings[j]->nlabels;
		crossing->nsides += side->nlabellings == 0;
		crossing->last = side;
		side->index = labellings[i]->column;
		side->column = &crossing->pending->encoding->columns[side->index];
		side->strides[side->nlabellings] = stride;
		side->labellings[side->nlabellings++] = labellings[i];
		indexes *= labellings[i]->nlabels;
	}
	require_few(crossing->scratch, indexes, MAX_INDEX);
}

static int
compare_indexes(const void *a, const void *b)
{
	return COMPARE(((const Combined *) a)->index, ((const Combined *) b)->index);
}

static void
merge_equal(Crosstab *table)
{
	size_t kept = 0;

	sort_unless_sorted(table->items, table->count, sizeof(Combined), compare_indexes);
	for (size_t i = 0; i < table->count; i++)
	{
		if (kept > 0 && table->items[kept - 1].index == table->items[i].index)
			partial_merge(&table->items[kept - 1].partial, &table->items[i].partial);
		else
			table->items[kept++] = table->items[i];
	}
	table->count = kept;
}

static bool
may_hold_rows(const Request *request, const Partial *partial)
{
	return partial->rows > 0 || (request->wants_bounds && partial->rows_high > 0);
}

Crosstab
crosstab_compute(Host *host, Pending *pending, Request request, const Labelling *const *labellings,
				 int nlabellings)
{
	Crossing crossing = {host->open_arena(host), pending, &request};
	Key keys[MAX_KEYS];
	double combinations = 1;
	double items = 0;

	list_sides(&crossing, labellings, nlabellings);
	for (int i = 0; i < crossing.nsides; i++)
	{
		keys[i] = classify(crossing.scratch, &crossing.sides[i], request.filter);
		combinations *= keys[i].nlabels;
	}
	require_few(host, combinations, MAX_COMBINATIONS);
	request.nkeys = crossing.nsides;
	request.keys = keys;

	const Partial *partials = answer_tabulate(crossing.scratch, pending, &request);

	for (size_t i = 0; i < (size_t) combinations; i++)
		if (may_hold_rows(&request, &partials[i]))
			items += choose_classes(&crossing, keys, i);
	require_few(host, items, MAX_COMBINATIONS);
	crossing.result.items = HOST_ARRAY(host, Combined, (size_t) items);
	for (size_t i = 0; i < (size_t) combinations; i++)
	{
		if (!may_hold_rows(&request, &partials[i]))
			continue;
		choose_classes(&crossing, keys, i);
		divide_classes(&crossing, crossing.sides, &(Combined){.partial = partials[i]});
	}
	crossing.scratch->close_arena(crossing.scratch);
	merge_equal(&crossing.result);
	return crossing.result;
}
