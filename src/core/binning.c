#include "core/binning.h"

#include <math.h>
#include <stdlib.h>

#include "core/numeric.h"

/* No bin holds more than this share of the binned rows; most hold a half or a fifth of it. */
#define BIN_SHARE (1.0 / 700)
#define LEAST_BIN_ROWS 8
#define LEAST_BINS_ACROSS 128
#define MOST_DAILY_BINS 4000

/* As a share of the widest bin or, near zero, of the values: p-values span hundreds of decades. */
#define FINEST_WIDTH 1e-12

/* A wide table bins its numbers sooner: its planning sample is small, and misses many of them. */
#define NUMBERS_PER_TABLE 200000
#define LEAST_NUMBERS 1000

/* With more, a small model's bins widen: its columns share what its growing networks leave. */
#define FINELY_BINNED_COLUMNS 6.0
#define MOST_COARSENESS 9

/* A number gets a code of its own if it holds this share of the rows. */
#define FREQUENT_NUMBER_SHARE (1.0 / 2048)
#define FREQUENT_NUMBER_ROWS 4

/* Hash bins have no order, so rare values are kept too: they tell what share a range holds. */
#define FREQUENT_WORDS 8192
#define WITNESS_WORDS 1024

typedef struct Seen
{
	const Value *value;
	double number; /* the value's, which sorting would otherwise have to fetch */
	int64_t rows;
} Seen;

void
tally_init(Tally *tally, Host *scratch, size_t byte_budget)
{
	*tally = (Tally){.spare_bytes = byte_budget};
	column_init(&tally->words, scratch, (ColumnSpec){.scale = SCALE_NONE, .exact = true});
}

void
tally_add(Tally *tally, const Value *value)
{
	Column *words = &tally->words;
	Code code = column_encode(words, &(Value){.is_null = value->is_null, .word = value->word});

	if (words->counts[code]++ > 0 || code == NULL_CODE)
		return;
	if (code >= tally->capacity)
	{
		tally->values =
			host_grow(words->host, tally->values, tally->capacity, words->capacity, sizeof(Value));
		tally->capacity = words->capacity;
	}
	tally->values[code] = *value;
	tally->values[code].bytes = NULL;
	if (value->bytes != NULL && value->size <= LESSER(tally->spare_bytes, DICTIONARY_VALUE_BYTES))
	{
		tally->values[code].bytes =
			host_copy(words->host, value->bytes, value->size, value->size, 1);
		tally->spare_bytes -= value->size;
	}
}

/* The number of distinct values is estimated as ANALYZE does (Haas and Stokes 1998). */
static bool
fits_dictionary(const Seen *seen, Code count, double sampled, double most)
{
	double rows = 0;
	double once = 0;
	double bytes = 0;

	for (Code i = 0; i < count; i++)
	{
		if (seen[i].value->size > DICTIONARY_VALUE_BYTES)
			return false;
		rows += (double) seen[i].rows;
		once += seen[i].rows == 1;
		bytes += seen[i].value->size;
	}

	double growth = count == 0 ? 1 : rows / (rows - once + once * sampled);

	return count * growth <= most && bytes * growth <= (double) DICTIONARY_BYTES;
}

/* False if the value's bytes were not kept, or the dictionary is full. */
static bool
keep_in_dictionary(Column *column, const Value *value)
{
	if ((value->bytes == NULL && value->size > 0) || column->value_bytes >= DICTIONARY_BYTES)
		return false;
	column_encode(column, value);
	return true;
}

/* Ties go by word, which is a hash: the rare values that come first are a random choice. */
static int
compare_by_rows(const void *left, const void *right)
{
	const Seen *a = left;
	const Seen *b = right;

	return a->rows != b->rows ? COMPARE(b->rows, a->rows) : COMPARE(a->value->word, b->value->word);
}

static void
plan_words(Column *column, Seen *seen, Code count)
{
	Code witnesses = 0;

	qsort(seen, count, sizeof(Seen), compare_by_rows);
	for (Code i = 0; i < count && column->nvalues < FREQUENT_WORDS && witnesses < WITNESS_WORDS;
		 i++)
		witnesses += keep_in_dictionary(column, seen[i].value) && seen[i].rows == 1;
}

static int
compare_by_number(const void *a, const void *b)
{
	return COMPARE(((const Seen *) a)->number, ((const Seen *) b)->number);
}

static double
common_step(Scale scale, const Seen *seen, Code count, int level)
{
	double probes[STEP_PROBES];
	int nprobes = 0;

	for (Code i = 0; i < count; i += count / STEP_PROBES + 1)
		probes[nprobes++] = seen[i].number;
	return grid_common_step(scale, probes, nprobes, level);
}

/* The first of the ascending values that lies at or past `edge`, or that takes `most` rows past. */
static Code
fill_bin(const Seen *seen, Code first, Code count, double edge, double most)
{
	double rows = 0;

	for (; first < count && seen[first].number < edge; first++)
		if ((rows += (double) seen[first].rows) > most)
			break;
	return first;
}

/* Sweeps the values upward, and gives each the widest cell that is not too full. */
static void
plan_bins(Column *column, const Seen *seen, Code count, double rows, double coarseness)
{
	Scale scale = column->spec.scale;
	double bulk_low = seen[count / 100].number;
	double bulk_high = seen[count - 1 - count / 100].number;
	double widest = coarseness * (bulk_high - bulk_low) / LEAST_BINS_ACROSS;
	double most_rows = GREATER(coarseness * rows * BIN_SHARE, LEAST_BIN_ROWS);
	double covered = -GRID_LIMIT;

	if (widest == 0)
		widest = GREATER(fabs(bulk_low), 1) * OUTLIER_WIDTH;
	if (scale == SCALE_TIME && bulk_high - bulk_low <= MOST_DAILY_BINS * GRID_DAY)
		widest = LESSER(widest, GRID_DAY);

	int usual = grid_level(scale, widest);
	int lowest = grid_level(scale, 0);

	column->step = common_step(scale, seen, count, usual);
	for (Code first = 0, end; first < count; first = end)
	{
		double x = seen[first].number;
		double outside = GREATER(bulk_low - x, x - bulk_high);
		int level =
			outside * OUTLIER_WIDTH > widest ? grid_level(scale, outside * OUTLIER_WIDTH) : usual;
		double finest = GREATER(column->step, LESSER(widest, fabs(x)) * FINEST_WIDTH);
		GridCell cell;

		for (;; level--)
		{
			bool can_narrow = level > lowest && grid_step(scale, level) > finest;

			cell = grid_cell(scale, level, x);
			end = fill_bin(seen, first, count, cell.high, can_narrow ? most_rows : INFINITY);
			if (end == count || seen[end].number >= cell.high)
				break;
		}

		Bin bin = {GREATER(cell.low, covered), cell.high, 0, 1};

		column_append(column, &(Entry){.kind = ENTRY_BIN, .bin = bin});
		covered = cell.high;
		if (first <= count / 2)
			column->bin_width = grid_step(scale, level);
	}
}

static void
plan_numbers(Column *column, Seen *seen, Code count, double coarseness)
{
	double rows = 0;
	Code binned = 0;

	for (Code i = 0; i < count; i++)
		rows += (double) seen[i].rows;

	double frequent = GREATER(rows * FREQUENT_NUMBER_SHARE, FREQUENT_NUMBER_ROWS);

	for (Code i = 0; i < count; i++)
	{
		if (!column_can_bin(column, seen[i].value) ||
			((double) seen[i].rows >= frequent && keep_in_dictionary(column, seen[i].value)))
			rows -= (double) seen[i].rows;
		else
			seen[binned++] = seen[i];
	}
	column->binned = true;
	column->bin_width = 1;
	qsort(seen, binned, sizeof(Seen), compare_by_number);
	if (binned > 0)
		plan_bins(column, seen, binned, rows, coarseness);
}

void
binning_plan(Column *column, const Tally *tally, double sampled, int ncolumns)
{
	Host *scratch = tally->words.host;
	Code count = tally->words.ncodes - 1;
	Seen *seen = HOST_ARRAY(scratch, Seen, count);

	for (Code i = 0; i < count; i++)
		seen[i] =
			(Seen){&tally->values[i + 1], tally->values[i + 1].number, tally->words.counts[i + 1]};

	int most = column->spec.scale == SCALE_NONE
				   ? DICTIONARY_VALUES
				   : CLAMP(NUMBERS_PER_TABLE / ncolumns, LEAST_NUMBERS, DICTIONARY_VALUES);
	double coarseness = 1;

	if (column->spec.scale != SCALE_NONE && column->spec.most_numbers > 0)
	{
		most = LESSER(most, column->spec.most_numbers);
		coarseness = CLAMP(pow(ncolumns / FINELY_BINNED_COLUMNS, 2), 1, MOST_COARSENESS);
	}
	if (!column->spec.exact && !fits_dictionary(seen, count, sampled, most))
	{
		if (column->spec.scale == SCALE_NONE)
			plan_words(column, seen, count);
		else
			plan_numbers(column, seen, count, coarseness);
		column->binned = true;
	}
	scratch->release(scratch, seen);
}
