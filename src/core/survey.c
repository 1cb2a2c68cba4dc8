#include "core/survey.h"

#include <math.h>
#include <stdlib.h>

#include "core/binning.h"
#include "core/crew.h"
#include "core/numeric.h"
#include "core/relay.h"

#define PLANNING_ROWS 100000
#define LEAST_PLANNING_ROWS 1000
#define ROWS_PER_CHECK 64
#define RENUMBERED_PER_TASK 4096

/* Memory that a code takes while a dictionary grows, without its bytes. */
#define BYTES_PER_CODE 128

/* Each bin counts its distinct values in a HyperLogLog sketch (Flajolet et al. 2007). */
#define SKETCH_BITS 6
#define SKETCH_REGISTERS (1 << SKETCH_BITS)
#define SKETCH_BIAS 0.709
#define NEARLY_UNIQUE 0.97

typedef struct Sketches
{
	uint8_t (*registers)[SKETCH_REGISTERS]; /* by code */
	Code capacity;
} Sketches;

typedef struct Survey
{
	Host *scratch;
	Encoding *encoding;
	Tally *tallies;
	int64_t sampled_rows;
	int64_t weighed_values;
	Sketches *sketches;
	Reservoir reservoir;
	Transcript *transcript;
	Code **renumbered; /* [ncolumns] each code's final one */
} Survey;

static void
tally_row(void *context, const Value *row)
{
	Survey *survey = context;

	for (int i = 0; i < survey->encoding->ncolumns; i++)
		tally_add(&survey->tallies[i], &row[i]);
	survey->sampled_rows++;
}

/* Returns the table's rows. */
static int64_t
plan_columns(Survey *survey, RowSource *source, uint64_t seed)
{
	Host *arena = survey->scratch->open_arena(survey->scratch);
	size_t column_memory = arena->memory / 4 / (size_t) source->ncolumns;
	int64_t wanted = (int64_t) (column_memory / TALLY_BYTES_PER_VALUE);

	survey->tallies = HOST_ARRAY(arena, Tally, source->ncolumns);
	for (int i = 0; i < source->ncolumns; i++)
		tally_init(&survey->tallies[i], arena, column_memory / 2);

	int64_t rows = source->sample(source, CLAMP(wanted, LEAST_PLANNING_ROWS, PLANNING_ROWS), seed,
								  tally_row, survey);

	for (int i = 0; i < source->ncolumns && rows > 0; i++)
	{
		binning_plan(&survey->encoding->columns[i], &survey->tallies[i],
					 (double) survey->sampled_rows / (double) rows, source->ncolumns);
		host_check(arena);
	}
	arena->close_arena(arena);
	return rows;
}

static void
fit_sketches(Host *scratch, Sketches *sketches, const Column *column)
{
	if (!column->binned || column->ncodes <= sketches->capacity)
		return;
	sketches->registers = host_grow(scratch, sketches->registers, sketches->capacity,
									(size_t) 2 * column->ncodes, SKETCH_REGISTERS);
	sketches->capacity = 2 * column->ncodes;
}

static inline uint64_t
sketch_hash(const Value *value)
{
	return hash_word(~(uint64_t) value->word);
}

static inline void
count_value(Column *column, const Sketches *sketches, Code code, const Value *value, int64_t rows)
{
	column_count(column, code, column->binned ? column_position(column, value) : 0, rows);
	if (!column->binned || column->entries[code].kind != ENTRY_BIN)
		return;

	uint64_t hash = sketch_hash(value);
	uint8_t rank = (uint8_t) (__builtin_clzll(hash | SKETCH_REGISTERS) + 1);
	uint8_t *kept = &sketches->registers[code][hash % SKETCH_REGISTERS];

	*kept = GREATER(*kept, rank);
}

static double
sketch_estimate(const uint8_t *registers)
{
	double harmonic = 0;
	int empty = 0;

	for (int i = 0; i < SKETCH_REGISTERS; i++)
	{
		harmonic += ldexp(1, -registers[i]);
		empty += registers[i] == 0;
	}

	double estimate = SKETCH_BIAS * SKETCH_REGISTERS * SKETCH_REGISTERS / harmonic;

	if (empty > 0 && estimate <= 2.5 * SKETCH_REGISTERS)
		return SKETCH_REGISTERS * log((double) SKETCH_REGISTERS / empty);
	return estimate;
}

static void
estimate_rows_per_value(Column *column, const Sketches *sketches)
{
	double rows = 0;
	double distinct = 0;

	for (Code code = 0; code < column->ncodes; code++)
	{
		if (column->entries[code].kind != ENTRY_BIN || column->counts[code] == 0)
			continue;

		double estimate = sketch_estimate(sketches->registers[code]);

		column->entries[code].bin.rows_per_value =
			fmax((double) column->counts[code] / estimate, 1);
		rows += (double) column->counts[code];
		distinct += estimate;
	}

	/* A bin's noise is cut off on one side only, which would make unique values look repeated. */
	for (Code code = 0; code < column->ncodes && distinct >= NEARLY_UNIQUE * rows; code++)
		if (column->entries[code].kind == ENTRY_BIN)
			column->entries[code].bin.rows_per_value = 1;
}

static void
check_dictionaries_fit(Host *host, const Encoding *encoding)
{
	size_t bytes = 0;

	for (int i = 0; i < encoding->ncolumns; i++)
		bytes += encoding->columns[i].value_bytes +
				 (size_t) encoding->columns[i].ncodes * BYTES_PER_CODE;
	if (bytes > host->memory)
		host_fail(host, FAILURE_LIMIT,
				  "Raise unlearn.training_memory, or list fewer columns or exact_columns.",
				  "the columns' dictionaries do not fit in the training memory");
}

static void
make_room(void *context, const Rows *rows)
{
	Survey *survey = context;

	for (int i = 0; i < rows->ncolumns; i++)
		fit_sketches(survey->scratch, &survey->sketches[i], &survey->encoding->columns[i]);
	reservoir_reserve(&survey->reservoir, rows->count);
	transcript_reserve(survey->transcript, survey->encoding, rows->count);
	check_dictionaries_fit(survey->scratch, survey->encoding);
}

static void
offer_rows(void *context, const Rows *rows, const Value *values)
{
	Survey *survey = context;

	for (int64_t row = 0; row < rows->count; row++)
		reservoir_offer(&survey->reservoir, rows_at(rows, row));
	transcript_append(survey->transcript, rows, values);
}

/* A wide table's bins outgrow the caches. */
static void
prefetch_bins(const Survey *survey, const Rows *rows, const Value *values, int index)
{
	const Column *column = &survey->encoding->columns[index];

	for (int64_t at = index; at < rows->count * rows->ncolumns; at += rows->ncolumns)
	{
		Code code = rows->codes[at];

		__builtin_prefetch(
			&survey->sketches[index].registers[code][sketch_hash(&values[at]) % SKETCH_REGISTERS]);
		__builtin_prefetch(&column->entries[code].bin.low);
		__builtin_prefetch(&column->counts[code]);
	}
}

static void
count_rows(void *context, const Rows *rows, const Value *values)
{
	Survey *survey = context;
	Encoding *encoding = survey->encoding;

	for (int i = 0; i < rows->ncolumns; i++)
	{
		if (encoding->columns[i].binned)
			prefetch_bins(survey, rows, values, i);
		for (int64_t at = i; at < rows->count * rows->ncolumns; at += rows->ncolumns)
			count_value(&encoding->columns[i], &survey->sketches[i], rows->codes[at], &values[at],
						1);
	}
	encoding->rows += rows->count;
	offer_rows(survey, rows, values);
}

static void
count_weighed(void *context, int index, const Value *value, int64_t rows)
{
	Survey *survey = context;
	Column *column = &survey->encoding->columns[index];
	Code code = column_encode(column, value);

	fit_sketches(survey->scratch, &survey->sketches[index], column);
	count_value(column, &survey->sketches[index], code, value, rows);
	if (++survey->weighed_values % ROWS_PER_CHECK == 0)
		check_dictionaries_fit(survey->scratch, survey->encoding);
}

typedef struct SortedCode
{
	const Entry *entry;
	RowSource *source;
	int column;
	Code code;
} SortedCode;

/* NaN goes last, as in SQL. */
static int
compare_numbers(double a, double b)
{
	return isnan(a) || isnan(b) ? COMPARE(!!isnan(a), !!isnan(b)) : COMPARE(a, b);
}

/* A bin comes before a value at its lower edge, and hash bins come after all values. */
static int
compare_codes(const void *left, const void *right)
{
	const SortedCode *item = left;
	const Entry *a = item->entry;
	const Entry *b = ((const SortedCode *) right)->entry;
	bool a_bin = a->kind == ENTRY_BIN;
	bool b_bin = b->kind == ENTRY_BIN;
	int order;

	if (item->source->specs[item->column].scale != SCALE_NONE || (a_bin && b_bin))
		order = compare_numbers(a_bin ? a->bin.low : a->value.number,
								b_bin ? b->bin.low : b->value.number);
	else if (a_bin || b_bin)
		order = COMPARE(a_bin, b_bin);
	else
		order = item->source->compare(item->source, item->column, &a->value, &b->value);
	if (order != 0)
		return order;
	return a_bin || b_bin ? COMPARE(b_bin, a_bin) : COMPARE(a->value.word, b->value.word);
}

/* Returns each old code's new one. */
static Code *
number_in_value_order(Host *scratch, Column *column, RowSource *source, int index)
{
	SortedCode *sorted = HOST_ARRAY(scratch, SortedCode, column->ncodes);
	Code *order = HOST_ARRAY(scratch, Code, column->ncodes);
	Code *renumbered = HOST_ARRAY(scratch, Code, column->ncodes);
	Code count = 0;

	for (Code code = NULL_CODE + 1; code < column->ncodes; code++)
		if (column->counts[code] > 0)
			sorted[count++] = (SortedCode){&column->entries[code], source, index, code};
	qsort(sorted, count, sizeof(SortedCode), compare_codes);
	for (Code i = 0; i < count; i++)
	{
		order[i + 1] = sorted[i].code;
		renumbered[sorted[i].code] = i + 1;
	}
	column_renumber(column, order, count + 1);
	scratch->release(scratch, sorted);
	scratch->release(scratch, order);
	return renumbered;
}

static void
renumber_sample(void *context, int64_t first, int64_t end, int thread)
{
	const Survey *survey = context;
	const Rows sample = survey->reservoir.rows;

	for (int64_t row = first; row < end; row++)
		for (int i = 0; i < sample.ncolumns; i++)
			rows_at(&sample, row)[i] = survey->renumbered[i][rows_at(&sample, row)[i]];
}

Encoding *
survey_and_transcribe(Host *host, RowSource *source, int64_t sample_rows, uint64_t seed,
					  Rows *sample, size_t memory, Transcript *transcript)
{
	int ncolumns = source->ncolumns;
	Host *scratch = host->open_arena(host);
	Survey survey = {.scratch = scratch,
					 .encoding = encoding_create(host, source->specs, ncolumns),
					 .sketches = HOST_ARRAY(scratch, Sketches, ncolumns),
					 .transcript = transcript,
					 .renumbered = HOST_ARRAY(scratch, Code *, ncolumns)};
	int64_t rows = plan_columns(&survey, source, seed);
	size_t sample_size = (size_t) LESSER(sample_rows, rows) * ncolumns * sizeof(Code);

	survey.reservoir = reservoir_start(host, ncolumns, sample_rows, rows, hash_word(seed));
	*transcript =
		transcript_start(host, survey.encoding, rows, memory - LESSER(memory, sample_size));
	if (source->scan_is_sample)
	{
		source->weigh(source, count_weighed, &survey);
		survey.encoding->rows = rows;
	}
	relay_scan(scratch, source, survey.encoding,
			   (Recipient){make_room, source->scan_is_sample ? offer_rows : count_rows, &survey});
	for (int i = 0; i < ncolumns; i++)
	{
		Column *column = &survey.encoding->columns[i];
		Code ncodes = column->ncodes;

		estimate_rows_per_value(column, &survey.sketches[i]);
		survey.renumbered[i] = number_in_value_order(scratch, column, source, i);
		transcript_renumber(transcript, i, column, survey.renumbered[i], ncodes);
		host_check(host);
	}
	*sample = survey.reservoir.rows;
	crew_cover(scratch, sample->count, RENUMBERED_PER_TASK, renumber_sample, &survey);
	scratch->close_arena(scratch);
	return survey.encoding;
}

Encoding *
survey_table(Host *host, RowSource *source, int64_t sample_rows, uint64_t seed, Rows *sample)
{
	Transcript transcript;
	Encoding *encoding =
		survey_and_transcribe(host, source, sample_rows, seed, sample, 0, &transcript);

	transcript_close(&transcript);
	return encoding;
}
