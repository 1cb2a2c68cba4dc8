#include "models/sketch/families.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/numeric.h"

#define LEAST_MEMBERS 64
#define CELLS_PER_MEMBER 48
#define MEMBERS_PER_CUT 4
#define LEAST_CUTS 6

#define MOST_FAMILIES_PER_SET 64
#define SCATTERING_PRIME 1000003

/* In all passes together, unless some set of columns would go without. */
#define ROWS_TO_READ 1.5e8

/* Shares of the ranges */
#define ONE_SIDED 0.2
#define NARROW 0.12

/* Of the queries near a workload's filter, those whose range in some one column lies anywhere */
#define ASTRAY 0.2

/* The ways in which people choose where a range ends. */
typedef enum Habit
{
	BY_ROWS,
	BY_SIZE,
	HABITS
} Habit;

/* One column's cuts in a family, as they were drawn: a likely cut is there several times. */
typedef struct Drawn
{
	int count;
	uint32_t slots[MAX_CUTS];
} Drawn;

struct Breeder
{
	const Sketch *sketch;
	const Encoding *encoding;
	Random random;
	int64_t left;
	uint32_t queries;
	double sets; /* of columns, that queries may filter */
	uint64_t bred;
	uint32_t next_template;
	double *before[MAX_SKETCH_COLUMNS][HABITS]; /* [nslots + 1] the rows before a slot; its size */
};

static int
set_size(ColumnSet set)
{
	return __builtin_popcount(set);
}

/* Without cut bins, as a Passage's core is.  A filter that no slot passes gets them all. */
static void
enclose(const Profile *profile, const ColumnFilter *filter, uint32_t ends[2])
{
	Span span = {.first = profile->nslots};

	for (int partial = 0; partial < 2 && span.end == 0; partial++)
		for (const CodeRange *range = filter->ranges; range < filter->ranges + filter->nranges;
			 range++)
			for (Code code = range->first; code < range->end && range->partial == partial; code++)
				if (profile_slot(profile, code) != NO_SLOT)
					span_include(&span, profile->slots[code]);
	ends[0] = span.end > 0 ? span.first : 0;
	ends[1] = span.end > 0 ? span.end : profile->nslots;
}

void
templates_add(Sketch *sketch, Host *host, Filter filter)
{
	for (const Box *box = filter.boxes; box < filter.boxes + filter.nboxes; box++)
	{
		Template template = {0};

		if (box->nfilters > MAX_FILTERED)
			host_fail(host, FAILURE_LIMIT, "A model of kind tree takes any number.",
					  "a filter in the option \"workload\" may name at most %d columns",
					  MAX_FILTERED);
		for (int i = 0; i < box->nfilters; i++)
		{
			template.set |= 1U << box->filters[i].column;
			enclose(&sketch->profiles[box->filters[i].column], &box->filters[i], template.ends[i]);
		}
		if (box->nfilters < sketch_least_filtered(sketch))
			continue;
		if ((sketch->ntemplates & (sketch->ntemplates - 1)) == 0)
			sketch->templates = host_grow(host, sketch->templates, sketch->ntemplates,
										  2 * (size_t) sketch->ntemplates + 1, sizeof(Template));
		sketch->templates[sketch->ntemplates++] = template;
	}
}

/* Within a set the order is arbitrary, so that a family's templates are a fair sample. */
static int
compare_templates(const void *left, const void *right)
{
	const Template *a = left;
	const Template *b = right;

	return a->set != b->set ? COMPARE(a->set, b->set) : memcmp(a->ends, b->ends, sizeof(a->ends));
}

void
templates_finish(Sketch *sketch, Host *host)
{
	if (sketch->ntemplates > 1)
		qsort(sketch->templates, sketch->ntemplates, sizeof(Template), compare_templates);
	sketch->most_filtered = 0;
	sketch->nsets = 0;
	sketch->sets = HOST_ARRAY(host, ColumnSet, sketch->ntemplates);
	for (uint32_t i = 0; i < sketch->ntemplates; i++)
		if (i == 0 || sketch->templates[i].set != sketch->templates[i - 1].set)
			sketch->sets[sketch->nsets++] = sketch->templates[i].set;
}

static void
measure_column(Breeder *breeder, Host *host, int index)
{
	const Profile *profile = &breeder->sketch->profiles[index];
	const Column *column = &breeder->encoding->columns[index];
	double *rows = breeder->before[index][BY_ROWS] = HOST_ARRAY(host, double, profile->nslots + 1);
	double *sizes = breeder->before[index][BY_SIZE] = HOST_ARRAY(host, double, profile->nslots + 1);
	double previous = NAN;

	for (uint32_t slot = 0; slot < profile->nslots; slot++)
	{
		Code code = profile->codes[slot];
		double size = code != NULL_CODE ? column_mean(column, code) : NAN;
		double gap = size - previous;

		rows[slot + 1] = rows[slot] + (double) column->counts[code];
		sizes[slot + 1] = sizes[slot] + (gap > 0 && gap < GRID_LIMIT ? gap : 0);
		previous = size;
	}
}

/* The ways to choose `size` of `count`. */
static uint64_t
choices(int count, int size)
{
	int64_t ways = 1;

	for (int i = 0; i < size; i++)
		ways = ways * (count - i) / (i + 1);
	return (uint64_t) ways;
}

Breeder *
breeder_start(Host *host, const Sketch *sketch, const Encoding *encoding, uint32_t queries,
			  Random random)
{
	Breeder *breeder = HOST_NEW(host, Breeder);

	*breeder = (Breeder){sketch, encoding, random, queries, queries};
	for (int size = sketch_least_filtered(sketch); size <= sketch->most_filtered; size++)
		breeder->sets += (double) choices(sketch->ncolumns, size);
	for (int i = 0; i < sketch->ncolumns; i++)
		measure_column(breeder, host, i);
	return breeder;
}

static bool
chance(Breeder *breeder, double share)
{
	return random_unit(&breeder->random) < share;
}

static int
below(Breeder *breeder, int64_t limit)
{
	return (int) random_below(&breeder->random, limit);
}

/* How many of the ascending items are at most `x`. */
static uint32_t
count_up_to(const double *items, uint32_t count, double x)
{
	uint32_t low = 0;

	while (low < count)
	{
		uint32_t middle = low + (count - low) / 2;

		if (items[middle] <= x)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

static uint32_t
draw_slot(Breeder *breeder, int column, Habit habit)
{
	uint32_t nslots = breeder->sketch->profiles[column].nslots;
	const double *before = breeder->before[column][habit];

	if (before[nslots] == 0)
		return (uint32_t) below(breeder, nslots);
	return count_up_to(before + 1, nslots - 1, random_unit(&breeder->random) * before[nslots]);
}

static bool
has_order(const Breeder *breeder, int column)
{
	return breeder->encoding->columns[column].spec.scale != SCALE_NONE;
}

/* Where the values start, past NULL. */
static uint32_t
first_value(const Profile *profile)
{
	return profile->codes[0] == NULL_CODE;
}

static int
compare_slots(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *) a, *(const uint32_t *) b);
}

/* Fills the family's cuts in one column: `given`, both ends, and drawn ones up to `most`. */
static Drawn
draw_cuts(Breeder *breeder, Family *family, int index, Habit habit, int given, int most)
{
	int column = family->columns[index];
	const Profile *profile = &breeder->sketch->profiles[column];
	uint32_t *cuts = family->cuts[index];
	int count = given;
	Drawn drawn = {0};

	cuts[count++] = 0;
	cuts[count++] = first_value(profile);
	cuts[count++] = profile->nslots;
	while (count < most)
	{
		uint32_t slot = draw_slot(breeder, column, habit);
		bool encloses =
			count + 1 < most && (!has_order(breeder, column) || chance(breeder, NARROW));

		/* By rows, a range may as well end after the value as start at it. */
		slot += habit == BY_ROWS && !encloses && chance(breeder, 0.5);
		cuts[count++] = drawn.slots[drawn.count++] = slot;
		if (encloses)
			cuts[count++] = drawn.slots[drawn.count++] = slot + 1;
	}
	qsort(cuts, count, sizeof(uint32_t), compare_slots);
	family->ncuts[index] = 1;
	for (int i = 1; i < count; i++)
		if (cuts[i] != cuts[i - 1])
			cuts[family->ncuts[index]++] = cuts[i];
	return drawn;
}

static int
find_cut(const Family *family, int index, uint32_t slot)
{
	const uint32_t *cuts = family->cuts[index];

	return (int) ((const uint32_t *) bsearch(&slot, cuts, family->ncuts[index], sizeof(uint32_t),
											 compare_slots) -
				  cuts);
}

/* From one cut to the other, or to the next if they are the same. */
static void
set_ends(const Family *family, int index, int one, int other, uint8_t ends[2])
{
	int last = family->ncuts[index] - 1;

	ends[0] = (uint8_t) CLAMP(LESSER(one, other), 0, last - 1);
	ends[1] = (uint8_t) CLAMP(GREATER(one, other), ends[0] + 1, last);
}

static void
draw_range(Breeder *breeder, const Family *family, int index, const Drawn *drawn, uint8_t ends[2])
{
	int column = family->columns[index];
	const Profile *profile = &breeder->sketch->profiles[column];
	int pick = below(breeder, drawn->count);
	uint32_t one = drawn->slots[pick];
	uint32_t other = drawn->slots[below(breeder, drawn->count)];

	if (!has_order(breeder, column))
		one = other = drawn->slots[pick - pick % 2];
	else if (chance(breeder, NARROW))
		other = one;
	else if (chance(breeder, ONE_SIDED))
		other = chance(breeder, 0.5)   ? profile->nslots
				: chance(breeder, 0.9) ? first_value(profile)
									   : 0;
	else if (first_value(profile) > 0 && chance(breeder, NARROW / 4))
		one = 1, other = chance(breeder, 0.5) ? profile->nslots : 0;
	set_ends(family, index, find_cut(family, index, one), find_cut(family, index, other), ends);
}

static int
cuts_per_column(int members, int ncolumns)
{
	double cuts = pow(LESSER(members * CELLS_PER_MEMBER, MAX_CELLS), 1.0 / ncolumns);

	return CLAMP(LESSER((int) cuts, members / MEMBERS_PER_CUT), LEAST_CUTS, MAX_CUTS);
}

static void
take_columns(Family *family, ColumnSet set)
{
	family->ncolumns = 0;
	for (int column = 0; column < MAX_SKETCH_COLUMNS; column++)
		if (set & (1U << column))
			family->columns[family->ncolumns++] = column;
}

/* The set of `size` columns that has this rank among them all. */
static ColumnSet
set_of_rank(const Sketch *sketch, int size, uint64_t rank)
{
	ColumnSet set = 0;

	for (int column = sketch->ncolumns - 1; size > 0; column--)
		if (rank >= choices(column, size))
		{
			rank -= choices(column, size--);
			set |= 1U << column;
		}
	return set;
}

/* Small families show the networks more cuts, and large ones take fewer passes over the rows. */
static int
family_size(const Breeder *breeder)
{
	double per_set = breeder->queries / breeder->sets;
	double affordable = breeder->queries * (double) breeder->encoding->rows / ROWS_TO_READ;
	double size = CLAMP(affordable, per_set / MOST_FAMILIES_PER_SET, per_set / HABITS);

	return (int) CLAMP(size, LEAST_MEMBERS, MAX_MEMBERS);
}

/* Sizes take turns, and so do the sets of each size and their habits, so that none is missed. */
static void
breed_anywhere(Breeder *breeder, Family *family)
{
	const Sketch *sketch = breeder->sketch;
	int least = sketch_least_filtered(sketch);
	int sizes = sketch->most_filtered - least + 1;
	int size = least + (int) (breeder->bred % sizes);
	uint64_t turn = breeder->bred++ / sizes;
	uint64_t sets = choices(sketch->ncolumns, size);
	Habit habit = (turn % sets + turn / sets) % HABITS;

	take_columns(family, set_of_rank(sketch, size, turn * SCATTERING_PRIME % sets));
	family->count = family_size(breeder);
	for (int i = 0; i < size; i++)
	{
		Drawn drawn = draw_cuts(breeder, family, i, habit, 0, cuts_per_column(family->count, size));

		for (int member = 0; member < family->count; member++)
			draw_range(breeder, family, i, &drawn, family->members[member].ends[i]);
	}
}

/* The templates themselves come first.  In the rest, ends move a cut, or a range goes or strays. */
static void
vary_templates(Breeder *breeder, Family *family, int index, const Template *templates, int count,
			   const Drawn *drawn)
{
	for (int member = 0; member < family->count; member++)
	{
		const uint32_t *slots = templates[member % count].ends[index];
		uint8_t *ends = family->members[member].ends[index];
		int first = find_cut(family, index, slots[0]);
		int end = find_cut(family, index, slots[1]);

		if (member >= count && chance(breeder, ASTRAY))
			draw_range(breeder, family, index, drawn, ends);
		else if (member >= count && chance(breeder, ASTRAY / family->ncolumns))
			set_ends(family, index, 0, MAX_CUTS, ends);
		else if (member >= count && has_order(breeder, family->columns[index]))
			set_ends(family, index, first + below(breeder, 3) - 1, end + below(breeder, 3) - 1,
					 ends);
		else
			set_ends(family, index, first, end, ends);
	}
}

static void
breed_from_templates(Breeder *breeder, Family *family)
{
	const Sketch *sketch = breeder->sketch;
	const Template *templates = &sketch->templates[breeder->next_template];
	int cuts = cuts_per_column(MAX_MEMBERS, set_size(templates->set));
	int most = (int) LESSER((uint32_t) GREATER((cuts - 3) / 3, 1),
							sketch->ntemplates - breeder->next_template);
	int count = 1;

	while (count < most && templates[count].set == templates->set)
		count++;
	take_columns(family, templates->set);
	family->count = count * (int) CLAMP(breeder->queries / sketch->ntemplates, 1,
										(uint32_t) (MAX_MEMBERS / most));
	for (int i = 0; i < family->ncolumns; i++)
	{
		for (size_t j = 0; j < (size_t) count; j++)
			memcpy(&family->cuts[i][2 * j], templates[j].ends[i], sizeof(templates[j].ends[i]));

		Drawn drawn = draw_cuts(breeder, family, i, BY_ROWS, 2 * count, cuts);

		vary_templates(breeder, family, i, templates, count, &drawn);
	}
	breeder->next_template = (breeder->next_template + count) % sketch->ntemplates;
}

bool
breeder_next(Breeder *breeder, Family *family)
{
	bool has_templates = breeder->sketch->ntemplates > 0;

	if (breeder->left <= 0 || breeder->encoding->rows == 0 ||
		(!has_templates && breeder->sets == 0))
		return false;
	(has_templates ? breed_from_templates : breed_anywhere)(breeder, family);
	family->count = (int) LESSER(family->count, breeder->left);
	breeder->left -= family->count;
	return true;
}

RangeQuery
family_query(const Sketch *sketch, const Family *family, const Member *member)
{
	RangeQuery query = {0};

	for (int i = 0; i < family->ncolumns; i++)
	{
		Span span = {family->columns[i], family->cuts[i][member->ends[i][0]],
					 family->cuts[i][member->ends[i][1]]};

		if (span.end - span.first < sketch->profiles[span.column].nslots)
			query.spans[query.nspans++] = span;
	}
	return query;
}
