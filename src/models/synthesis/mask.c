#include "models/synthesis/mask.h"

#include <stdlib.h>

#include "core/lottery.h"
#include "core/numeric.h"
#include "core/placed.h"

/* With more of its rows in hidden values, handing them to the others would inflate those. */
#define MOST_SWAPPED_SHARE 0.05

/* Where most rows have rare texts, one that recurs is still a name unless it has this share. */
#define NAMES_SHARE 0.5
#define LEAST_SHARE_AMONG_NAMES 0.005

/* So many rare numbers in a row are a stretch of measurements, and not stray categories. */
#define LEAST_BLURRED_RUN 8

/* A rare number's cell is about as wide as this many gaps on each side of it, and as many steps. */
#define NEIGHBOURS 4
#define LEAST_CELL_STEPS 10

#define STEP_TOLERANCE 1e-6

typedef struct Secret
{
	double position;
	Secrecy secrecy;
} Secret;

/* The codes that have finite numbers, ascending. */
typedef struct Line
{
	Code count;
	Placed *places;
} Line;

static int
compare_secrets(const void *a, const void *b)
{
	return COMPARE(((const Secret *) a)->position, ((const Secret *) b)->position);
}

static bool
is_word_byte(uint8_t byte)
{
	return (byte >= '0' && byte <= '9') || ((byte | ' ') >= 'a' && (byte | ' ') <= 'z');
}

/* Whether it has an e-mail address in it, which names a person however many rows repeat it. */
static bool
has_address(const Value *value)
{
	const uint8_t *end = value->bytes + value->size;

	for (const uint8_t *sign = value->bytes + 1; sign < end; sign++)
	{
		const uint8_t *dot = sign + 1;

		if (*sign != '@' || sign[-1] <= ' ')
			continue;
		while (dot < end && (is_word_byte(*dot) || *dot == '-'))
			dot++;
		if (dot > sign + 1 && dot + 1 < end && *dot == '.' && is_word_byte(dot[1]))
			return true;
	}
	return false;
}

static bool
is_hidden(const Mask *mask, const Value *value, int64_t rows)
{
	return rows < mask->least_rows ||
		   (mask->hides_addresses && value->size > 0 && has_address(value));
}

static void
list_secrets(Host *host, Mask *mask, const Column *now)
{
	mask->secrets = HOST_ARRAY(host, Secret, now->ncodes);
	for (Code code = 0; code < now->ncodes; code++)
	{
		const Entry *entry = &now->entries[code];

		if (entry->kind == ENTRY_VALUE && is_hidden(mask, &entry->value, now->counts[code]) &&
			!isnan(column_position(now, &entry->value)))
			mask->secrets[mask->nsecrets++] =
				(Secret){column_position(now, &entry->value),
						 now->counts[code] > 0 ? SECRECY_RARE : SECRECY_DELETED};
	}
	qsort(mask->secrets, mask->nsecrets, sizeof(Secret), compare_secrets);
}

Secrecy
mask_secrecy(const Mask *mask, const Value *value)
{
	Secret key = {column_position(mask->column, value)};
	const Secret *found = isnan(key.position) ? NULL
											  : bsearch(&key, mask->secrets, mask->nsecrets,
														sizeof(Secret), compare_secrets);

	return found != NULL ? found->secrecy : SECRECY_NONE;
}

static bool
is_common(const Mask *mask, Code code)
{
	const Entry *entry = &mask->column->entries[code];

	return entry->kind == ENTRY_VALUE && !is_hidden(mask, &entry->value, mask->rows[code]);
}

static Line
line_up(Host *host, const Column *column)
{
	Line line = {0, HOST_ARRAY(host, Placed, column->ncodes)};

	for (Code code = 0; code < column->ncodes; code++)
	{
		const Entry *entry = &column->entries[code];

		if (entry->kind == ENTRY_BIN)
			line.places[line.count++] = (Placed){entry->bin.low, code};
		else if (entry->kind == ENTRY_VALUE && column_can_bin(column, &entry->value))
			line.places[line.count++] = (Placed){entry->value.number, code};
	}
	placed_sort(line.places, line.count);
	return line;
}

static double
dictionary_step(const Column *column, const Line *line)
{
	double probes[STEP_PROBES];
	int count = 0;
	double range = line->places[line->count - 1].position - line->places[0].position;

	for (Code i = 0; i < line->count; i += line->count / STEP_PROBES + 1)
		probes[count++] = line->places[i].position;
	if (column->spec.scale == SCALE_TIME)
		range = LESSER(range, GRID_DAY);
	return grid_common_step(column->spec.scale, probes, count,
							grid_level(column->spec.scale, range > 0 ? range : 1));
}

/* An outlier's cell widens with its distance from the middle, and not up to its neighbours. */
static GridCell
cell_around(const Mask *mask, const Line *line, Code at)
{
	const Placed *places = line->places;
	Scale scale = mask->column->spec.scale;
	double x = places[at].position;
	double span = places[LESSER(at + NEIGHBOURS, line->count - 1)].position -
				  places[at - LESSER(at, NEIGHBOURS)].position;
	double bulk = places[line->count * 3 / 4].position - places[line->count / 4].position;
	double reach = GREATER(fabs(x - places[line->count / 2].position), bulk);
	double width = LESSER(span, 2 * OUTLIER_WIDTH * reach);

	if (width == 0)
		width = fabs(x) * OUTLIER_WIDTH;
	return grid_cell(scale, grid_level(scale, GREATER(width, LEAST_CELL_STEPS * mask->step)), x);
}

/* Whether, on one side of a place, values take up at least every other step. */
static bool
is_crowded(const Mask *mask, const Line *line, Code at)
{
	const Placed *place = &line->places[at];
	double most = 2 * NEIGHBOURS * mask->step;

	return !mask->column->binned &&
		   ((at >= NEIGHBOURS && place->position - place[-NEIGHBOURS].position <= most) ||
			(at + NEIGHBOURS < line->count &&
			 place[NEIGHBOURS].position - place->position <= most));
}

/* Whether the code can speak for its neighbours. */
static bool
is_anchor(const Mask *mask, Code code, bool must_be_common)
{
	return is_common(mask, code) || (!must_be_common && mask->rows[code] > 0 &&
									 mask->disguises[code].treatment == TREAT_BLUR);
}

/* Gives each hidden code between two anchors the nearer as its stand-in. */
static void
find_stand_ins(Mask *mask, const Line *line, Treatment treatment)
{
	const Placed *left = NULL;
	const Placed *end = line->places + line->count;
	const Placed *right = line->places;

	for (const Placed *place = line->places; place < end; place++)
	{
		while (right < end &&
			   (right < place || !is_anchor(mask, right->code, treatment == TREAT_BLUR)))
			right++;
		if (right == place)
			left = place;
		if (mask->disguises[place->code].treatment != treatment || (left == NULL && right == end))
			continue;

		bool goes_left = left != NULL && (right == end || place->position - left->position <=
															  right->position - place->position);

		mask->disguises[place->code].stand_in = (goes_left ? left : right)->code;
	}
}

/* One past the last of the places from `first` on that hold no common value. */
static Code
end_of_run(const Mask *mask, const Line *line, Code first, double *rows)
{
	for (*rows = 0; first < line->count && !is_common(mask, line->places[first].code); first++)
		*rows += (double) mask->rows[line->places[first].code];
	return first;
}

static void
blur_runs(Mask *mask, const Line *line)
{
	double rows;

	for (Code first = 0, end; first < line->count; first = end + 1)
	{
		end = end_of_run(mask, line, first, &rows);

		bool is_stretch = mask->column->binned || end - first == line->count ||
						  (end - first >= LEAST_BLURRED_RUN && rows >= (double) mask->least_rows);

		for (Code at = first; at < end && is_stretch; at++)
		{
			Code code = line->places[at].code;
			const Entry *entry = &mask->column->entries[code];

			if (mask->rows[code] <= 0)
				continue;
			mask->disguises[code].treatment = TREAT_BLUR;
			mask->disguises[code].is_crowded = is_crowded(mask, line, at);
			mask->disguises[code].cell = entry->kind == ENTRY_BIN
											 ? (GridCell){entry->bin.low, entry->bin.high}
											 : cell_around(mask, line, at);
		}
	}
}

/* Moving a long stretch to one common value would make a spike. */
static void
keep_stretches_in_place(Mask *mask, const Line *line, double all_rows)
{
	double rows;

	for (Code first = 0, end; first < line->count; first = end + 1)
	{
		end = end_of_run(mask, line, first, &rows);
		for (Code at = first; at < end && rows > MOST_SWAPPED_SHARE * all_rows; at++)
			if (mask->disguises[line->places[at].code].treatment == TREAT_BLUR)
				mask->disguises[line->places[at].code].stand_in = NULL_CODE;
	}
}

static void
disguise_numbers(Host *host, Mask *mask, double rows)
{
	const Column *column = mask->column;
	Line line = line_up(host, column);

	if (line.count == 0)
		return;
	mask->step =
		GREATER(mask->step, column->binned ? column->step : dictionary_step(column, &line));
	mask->top = cell_around(mask, &line, line.count - 1).high;
	blur_runs(mask, &line);
	find_stand_ins(mask, &line, TREAT_REDIRECT);
	find_stand_ins(mask, &line, TREAT_BLUR);
	keep_stretches_in_place(mask, &line, rows);

	/* Rare infinities and erased codes lie nowhere on the line. */
	Code middle = line.places[line.count / 2].code;

	if (!is_anchor(mask, middle, false))
		middle = mask->disguises[middle].stand_in;
	for (Disguise *disguise = mask->disguises; disguise < mask->disguises + column->ncodes;
		 disguise++)
		if (disguise->treatment == TREAT_REDIRECT && disguise->stand_in == NULL_CODE)
			disguise->stand_in = middle;
	host->release(host, line.places);
}

/*
 * A few deleted rows leave scattered codes in every near-unique column.  Barring those would take
 * the rows out once for each, so they are only disguised.
 */
static void
bar_deleted(Mask *mask, const CodeList *masked)
{
	const Column *column = mask->column;

	for (Code i = 0; i < masked->count; i++)
		mask->is_barred[masked->codes[i]] = true;
	for (Code code = 0; code < column->ncodes; code++)
		if (mask->rows[code] <= 0 && column->entries[code].kind != ENTRY_BIN &&
			(column->entries[code].kind != ENTRY_VALUE ||
			 column->counts[code] >= DEFAULT_CATEGORY_ROWS))
			mask->is_barred[code] = true;
}

/* Sets shown_below, and returns the rows that are not NULL. */
static double
sum_rows(Mask *mask)
{
	double rows = 0;

	for (Code code = NULL_CODE + 1; code < mask->column->ncodes; code++)
	{
		rows += (double) mask->rows[code];
		mask->shown_below[code + 1] =
			mask->shown_below[code] + (is_common(mask, code) ? (double) mask->rows[code] : 0);
	}
	return rows;
}

Mask
mask_create(Host *host, Pending *pending, int index, int64_t least_rows, double least_step)
{
	const Column *column = &pending->model->encoding->columns[index];
	const Column *now = &pending->encoding->columns[index];
	Code ncodes = column->ncodes;
	Mask mask = {.column = column,
				 .least_rows = least_rows,
				 .hides_addresses = least_rows > 1 && column->spec.scale == SCALE_NONE,
				 .rows = host_copy(host, now->counts, ncodes, ncodes, sizeof(int64_t)),
				 .disguises = HOST_ARRAY(host, Disguise, ncodes),
				 .is_barred = HOST_ARRAY(host, bool, ncodes),
				 .shown_below = HOST_ARRAY(host, double, ncodes + 1),
				 .step = least_step};
	bool has_scale = column->spec.scale != SCALE_NONE;
	double rows = sum_rows(&mask);

	if (!has_scale && mask.shown_below[ncodes] < NAMES_SHARE * rows)
	{
		mask.least_rows = GREATER(least_rows, (int64_t) (LEAST_SHARE_AMONG_NAMES * rows));
		sum_rows(&mask);
	}
	mask.is_categorical = rows > 0 && mask.shown_below[ncodes] >= (1 - MOST_SWAPPED_SHARE) * rows;

	Treatment hidden = has_scale ? TREAT_REDIRECT : mask.is_categorical ? TREAT_SWAP : TREAT_INVENT;

	for (Code code = NULL_CODE + 1; code < ncodes; code++)
		mask.disguises[code].treatment = is_common(&mask, code) ? TREAT_SHOW : hidden;
	if (has_scale && rows >= (double) least_rows)
		disguise_numbers(host, &mask, rows);
	bar_deleted(&mask, &pending_facts(pending, index)->masked);
	list_secrets(host, &mask, now);
	host_check(host);
	return mask;
}

Code
mask_common_code(const Mask *mask, Random *random)
{
	Code ncodes = mask->column->ncodes;

	return mask->shown_below[ncodes] > 0
			   ? lottery_pick(mask->shown_below, 0, ncodes, random_unit(random))
			   : NULL_CODE;
}

/* A multiple of the step between the cuts if there is one, and else any number there. */
static double
number_between(double step, Cut from, Cut to, double wish, Random *random)
{
	double quantile = random_unit(random);
	bool is_granted = wish >= from.at && wish < to.at;

	if (step > 0 && from.at < to.at)
	{
		double first = from.after ? floor(from.at / step + STEP_TOLERANCE) + 1
								  : ceil(from.at / step - STEP_TOLERANCE);
		double last = to.after ? floor(to.at / step + STEP_TOLERANCE)
							   : ceil(to.at / step - STEP_TOLERANCE) - 1;
		double count =
			is_granted ? rint(wish / step) : first + floor(quantile * (last - first + 1));

		if (first <= last && isfinite(count))
			return grid_multiple(step, CLAMP(count, first, last));
	}
	return is_granted ? wish : from.at + quantile * (to.at - from.at);
}

double
mask_blur(const Mask *mask, Code code, const ValueSet *allowed, double wish, Random *random)
{
	GridCell cell = mask->disguises[code].cell;
	Cut low = {cell.low, false};
	Cut high = {cell.high, false};
	Cut piece[2] = {low, high};
	double total = 0;

	for (int i = allowed != NULL ? value_set_cuts_up_to(allowed, cell.low) / 2 * 2 : 0;
		 allowed != NULL && i < allowed->ncuts && allowed->cuts[i].at < cell.high; i += 2)
	{
		Cut from = allowed->cuts[i].at >= cell.low ? allowed->cuts[i] : low;
		Cut to = allowed->cuts[i + 1].at < cell.high ? allowed->cuts[i + 1] : high;
		double size = GREATER(to.at - from.at, (cell.high - cell.low) * STEP_TOLERANCE);

		if (random_unit(random) * (total += size) < size)
		{
			piece[0] = from;
			piece[1] = to;
		}
	}
	return number_between(mask->step, piece[0], piece[1], wish, random);
}
