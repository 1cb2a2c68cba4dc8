/*
 * Treating columns A and B as independent miscounts "A < a AND B < b" by their covariance in the
 * cell.  A split of A at a removes that error, so its gain is the squared error summed over every
 * other column and threshold b, each weighted by how likely a filter is to end there.  This is
 * close to the energy distance between the two sides, measured in the whole table's ranks.
 */
#include "models/tree/gain.h"

#include <math.h>
#include <string.h>

#include "core/numeric.h"
#include "core/random.h"
#include "models/tree/buckets.h"

#define MOST_CANDIDATES 32
#define FETCHED_AHEAD 16

/* A column's codes are counted in SLOTS equal spans, then joined into GROUPS quantiles. */
#define SLOTS 256
#define GROUPS 16

/* Steps are summed for so many columns at once, which fill a cache line for each row. */
#define PANEL_COLUMNS 4
#define PANEL (PANEL_COLUMNS * GROUPS)

/* Errors of neighbouring cells share a sign and add up, so large cells come first. */
#define ROWS_POWER 1.7F

/* A narrow column still matters to the equality filters that pick it. */
#define WIDTH_POWER (-0.2F)

/* The more groups a column has, the less of its dependence one split removes. */
#define GROUPS_POWER (-0.4F)

/* Of a category's dependence against a range's, since filters pick categories one by one. */
#define CATEGORY_WEIGHT 0.15F

/* When categories differ less than by chance, a split keeps this share of its gain for ranges. */
#define LEAST_RANGE_GAIN 0.02F

/* Of a split's worth to sums of its column: at most the first, or a share of the second. */
#define SUM_WEIGHT 0.5F
#define SUM_WEIGHTS 4.0F

typedef struct Grouping
{
	int count;
	Code first[GROUPS];
	Code last[GROUPS];
} Grouping;

/* A column that may be split. */
typedef struct Candidate
{
	_Alignas(CACHE_LINE) float errors[GROUPS][GROUPS]; /* by the last group on the left, in parts
														  yet to be summed */
	uint16_t order[SCORED_ROWS];                       /* the rows, group by group */
	int column;
} Candidate;

struct Scorer
{
	const Encoding *encoding;
	const Rows *sample;
	float **sizes; /* [ncolumns][ncodes] numbers in units of their mean magnitude, or NULL */
	float **below; /* [ncolumns][ncodes + 1] share of the table's rows under each code */

	/* Of the cell being scored.  `width` is ncolumns * GROUPS, rounded up to whole panels. */
	int nrows;
	size_t stride;
	size_t width;
	Code *codes;         /* [ncolumns][stride] */
	uint8_t *groups;     /* [ncolumns][stride] */
	uint8_t *steps;      /* [width / PANEL][nrows][PANEL] 1 where the row's group is at most that */
	Grouping *groupings; /* [ncolumns] */
	float *rows_up_to;   /* [width] the steps' sums */
	float *weights;      /* [width] chance that a filter ends just after the group */
	float *contrasts;    /* [width] how much categories differ in their share up to the group */
	uint16_t *heads;     /* by code: 1 + its last row, or 0 */
	Candidate *candidates; /* [MOST_CANDIDATES] */
};

static float *
relative_sizes(Host *scratch, const Column *column, int64_t rows)
{
	double mean = 0;

	if (!column_can_be_summed(column))
		return NULL;

	float *sizes = HOST_ARRAY(scratch, float, column->ncodes);

	for (Code code = 0; code < column->ncodes; code++)
		mean += code_magnitude(column, code) * (double) column->counts[code] /
				(double) GREATER(rows, 1);
	for (Code code = 0; code < column->ncodes && mean > 0; code++)
		sizes[code] =
			(float) copysign(code_magnitude(column, code) / mean, column_mean(column, code));
	return sizes;
}

/* An odd number of cache lines, or all columns of a row would compete for one set of the cache. */
static size_t
stride_for(size_t nrows)
{
	return ((nrows * sizeof(Code) / CACHE_LINE + 1) | 1) * CACHE_LINE / sizeof(Code);
}

static Scorer *
copy_with_workspace(Host *scratch, const Scorer *common, Code most_codes)
{
	size_t ncolumns = (size_t) common->encoding->ncolumns;
	size_t width = common->width;
	Scorer *scorer = host_aligned_array(scratch, 1, sizeof(Scorer));

	*scorer = *common;
	scorer->codes = host_aligned_array(scratch, ncolumns * stride_for(SCORED_ROWS), sizeof(Code));
	scorer->groups = host_aligned_array(scratch, ncolumns, stride_for(SCORED_ROWS));
	scorer->steps = host_aligned_array(scratch, width, SCORED_ROWS);
	scorer->groupings = host_aligned_array(scratch, ncolumns, sizeof(Grouping));
	scorer->rows_up_to = host_aligned_array(scratch, width, sizeof(float));
	scorer->weights = host_aligned_array(scratch, width, sizeof(float));
	scorer->contrasts = host_aligned_array(scratch, width, sizeof(float));
	scorer->heads = host_aligned_array(scratch, most_codes, sizeof(uint16_t));
	scorer->candidates = host_aligned_array(scratch, MOST_CANDIDATES, sizeof(Candidate));
	return scorer;
}

Scorer **
scorers_create(Host *scratch, const Encoding *encoding, const Rows *sample)
{
	size_t ncolumns = (size_t) encoding->ncolumns;
	Scorer **scorers = HOST_ARRAY(scratch, Scorer *, scratch->threads);
	Scorer common = {.encoding = encoding,
					 .sample = sample,
					 .below = HOST_ARRAY(scratch, float *, ncolumns),
					 .sizes = HOST_ARRAY(scratch, float *, ncolumns),
					 .width = (ncolumns + PANEL_COLUMNS - 1) / PANEL_COLUMNS * PANEL};
	Code most_codes = encoding_most_codes(encoding);

	for (size_t i = 0; i < ncolumns; i++)
	{
		const Column *column = &encoding->columns[i];
		int64_t rows = 0;

		common.sizes[i] = relative_sizes(scratch, column, encoding->rows);
		common.below[i] = HOST_ARRAY(scratch, float, column->ncodes + 1);
		for (Code code = 0; code < column->ncodes; code++)
		{
			rows += column->counts[code];
			common.below[i][code + 1] = (float) rows / (float) GREATER(encoding->rows, 1);
		}
	}
	for (int i = 0; i < scratch->threads; i++)
		scorers[i] = copy_with_workspace(scratch, &common, most_codes);
	return scorers;
}

/* The least code, which may be NULL, has a slot to itself. */
static inline Code
slot_of(Code code, Code least, int shift)
{
	return (code - least + ((Code) 1 << shift) - 1) >> shift;
}

static VECTORIZED void
group_codes(Scorer *scorer, int column)
{
	const Code *codes = scorer->codes + column * scorer->stride;
	uint8_t *groups = scorer->groups + column * scorer->stride;
	float *rows_up_to = scorer->rows_up_to + (size_t) column * GROUPS;
	Grouping *grouping = &scorer->groupings[column];
	int nrows = scorer->nrows;
	Code least = UINT32_MAX;
	Code most = 0;
	int shift = 0;
	uint16_t slots[SLOTS] = {0}; /* rows, and then the group */
	uint8_t used[SLOTS];
	int nused = 0;

	for (int i = 0; i < nrows; i++)
	{
		least = LESSER(least, codes[i]);
		most = GREATER(most, codes[i]);
	}
	while (slot_of(most, least, shift) >= SLOTS)
		shift++;
	for (int i = 0; i < nrows; i++)
		slots[slot_of(codes[i], least, shift)]++;

	/* A small cell leaves most slots empty. */
	for (Code first = 0; first <= slot_of(most, least, shift); first += 32)
	{
		uint32_t filled = 0;

#pragma omp simd reduction(| : filled)
		for (uint32_t i = 0; i < 32; i++)
			filled |= (uint32_t) (slots[first + i] > 0) << i;
		for (; filled != 0; filled &= filled - 1)
			used[nused++] = (uint8_t) (first + __builtin_ctz(filled));
	}

	int group = -1;
	int rows = 0;
	int full_at = 0;

	for (int i = 0; i < nused; i++)
	{
		Code slot = used[i];
		int spare = GROUPS - 1 - group;

		if (spare > 0 && (rows + slots[slot] / 2 >= full_at || nused - i <= spare))
		{
			grouping->first[++group] = slot == 0 ? least : least + ((slot - 1) << shift) + 1;
			full_at = rows + (nrows - rows + spare / 2) / spare;
		}
		rows += slots[slot];
		rows_up_to[group] = (float) rows;
		grouping->last[group] = LESSER(least + (slot << shift), most);
		slots[slot] = (uint16_t) group;
	}
	grouping->count = group + 1;
	while (++group < GROUPS)
		rows_up_to[group] = (float) nrows;
	for (int i = 0; i < nrows; i++)
		groups[i] = (uint8_t) slots[slot_of(codes[i], least, shift)];
}

static void
weigh_groups(Scorer *scorer, int column)
{
	const Grouping *grouping = &scorer->groupings[column];
	const float *below = scorer->below[column];
	float *weights = scorer->weights + (size_t) column * GROUPS;
	float width = below[grouping->last[grouping->count - 1] + 1] - below[grouping->first[0]];

	memset(weights, 0, GROUPS * sizeof(float));
	if (grouping->count == 1 || width <= 0)
		return;

	float scale = powf(width, WIDTH_POWER);

	for (int i = 0; i + 1 < grouping->count; i++)
		weights[i] = scale * (below[grouping->first[i + 1]] - below[grouping->first[i]] +
							  below[grouping->last[i + 1] + 1] - below[grouping->last[i] + 1]);
}

static void
group_members(Scorer *scorer, const Members *members)
{
	const Rows sample = *scorer->sample;
	int ncolumns = sample.ncolumns;
	uint32_t nrows = LESSER(members->count, SCORED_ROWS);
	uint64_t step = ((uint64_t) members->count << 32) / nrows;
	size_t stride = scorer->stride = stride_for(nrows);
	Code *codes = scorer->codes;

	scorer->nrows = (int) nrows;
	for (uint32_t i = 0, fetched = 0; i < nrows; i++)
	{
		const Code *row = rows_at(&sample, members->rows[i * step >> 32]);

		for (; fetched < LESSER(i + FETCHED_AHEAD, nrows); fetched++)
			rows_prefetch(&sample, members->rows[fetched * step >> 32]);
		for (int column = 0; column < ncolumns; column++)
			codes[column * stride + i] = row[column];
	}
	for (int column = 0; column < ncolumns; column++)
		group_codes(scorer, column);
}

static void
write_steps(Scorer *scorer, int column)
{
	static const uint8_t stairs[2 * GROUPS] = {
		[GROUPS] = 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
	const uint8_t *groups = scorer->groups + column * scorer->stride;
	size_t nrows = (size_t) scorer->nrows;
	size_t own = (size_t) column * GROUPS;
	uint8_t *steps = scorer->steps + (own - own % PANEL) * nrows + own % PANEL;

	for (size_t i = 0; i < nrows; i++)
		memcpy(steps + i * PANEL, stairs + GROUPS - groups[i], GROUPS);
}

/* Adds one panel's steps of the listed rows.  Bytes are quickest, for as long as they can count. */
static inline __attribute__((always_inline)) void
add_steps(const uint8_t *steps, const uint16_t *row, const uint16_t *end, float *restrict sums)
{
	do
	{
		uint8_t counts[PANEL] = {0};
		int added = 0;

		do
		{
			const uint8_t *own = steps + (size_t) *row * PANEL;

#pragma omp simd
			for (int j = 0; j < PANEL; j++)
				counts[j] += own[j];
		} while (++row < end && ++added < UINT8_MAX);
#pragma omp simd
		for (int j = 0; j < PANEL; j++)
			sums[j] += counts[j];
	} while (row < end);
}

/* Lists the rows of the categories that have several, and where each starts.  Returns how many. */
static int
list_categories(Scorer *scorer, int column, uint16_t *order, uint16_t *starts)
{
	const Code *codes = scorer->codes + column * scorer->stride;
	uint16_t earlier[SCORED_ROWS];
	uint16_t listed = starts[0] = 0;
	int count = 0;

	for (int i = 0; i < scorer->nrows; i++)
	{
		earlier[i] = scorer->heads[codes[i]];
		scorer->heads[codes[i]] = (uint16_t) (i + 1);
	}
	for (int i = 0; i < scorer->nrows; i++)
	{
		int head = scorer->heads[codes[i]];

		scorer->heads[codes[i]] = 0;
		if (head == 0 || earlier[head - 1] == 0)
			continue;
		for (; head != 0; head = earlier[head - 1])
			order[listed++] = (uint16_t) (head - 1);
		starts[++count] = listed;
	}
	return count;
}

/*
 * Adds, for every split of the other columns, the chi-squared of its sides against this column's
 * categories, less what chance gives.  Quantiles would average thousands of categories away.
 */
static VECTORIZED void
contrast_categories(Scorer *scorer, int column)
{
	float *own_contrasts = scorer->contrasts + (size_t) column * GROUPS;
	float nrows = (float) scorer->nrows;
	float per_row = 1 / nrows;
	uint16_t order[SCORED_ROWS];
	uint16_t starts[SCORED_ROWS / 2 + 1];
	int count = list_categories(scorer, column, order, starts);
	float own[GROUPS];

	memcpy(own, own_contrasts, sizeof(own));
	for (size_t at = 0; at < scorer->width; at += PANEL)
		for (int i = 0; i < count; i++)
		{
			const float *restrict rows_up_to = scorer->rows_up_to + at;
			float *restrict contrasts = scorer->contrasts + at;
			float rows = (float) (starts[i + 1] - starts[i]);
			float scale = CATEGORY_WEIGHT * nrows / rows;
			float chance = rows * (nrows - rows) / (nrows - 1);
			float sums[PANEL] = {0};

			add_steps(scorer->steps + at * scorer->nrows, order + starts[i], order + starts[i + 1],
					  sums);
#pragma omp simd
			for (int j = 0; j < PANEL; j++)
			{
				float share = rows_up_to[j] * per_row;
				float excess = sums[j] - rows * share;

				contrasts[j] += scale * (excess * excess - chance * share * (1 - share));
			}
		}
	memcpy(own_contrasts, own, sizeof(own));
}

/* A sum suffers most from the few large numbers in it, so setting those apart is worth more. */
static void
rate_for_sums(const Scorer *scorer, int column, float *worth)
{
	const float *sizes = scorer->sizes[column];
	const float *rows_up_to = scorer->rows_up_to + (size_t) column * GROUPS;
	size_t first = column * scorer->stride;
	float nrows = (float) scorer->nrows;
	float weight = LESSER(SUM_WEIGHT, SUM_WEIGHTS / (float) scorer->sample->ncolumns);
	float sums[GROUPS] = {0};

	for (size_t i = first; sizes != NULL && i < first + scorer->nrows; i++)
		sums[scorer->groups[i]] += sizes[scorer->codes[i]];
	for (int group = 1; group < GROUPS; group++)
		sums[group] += sums[group - 1];
	for (int group = 0; group + 1 < scorer->groupings[column].count; group++)
	{
		float left = rows_up_to[group];
		float excess = sums[group] - left / nrows * sums[GROUPS - 1];

		worth[group] = 1 + weight * excess * excess / (left * (nrows - left));
	}
}

static void
nominate(const Scorer *scorer, int column, Candidate *candidate)
{
	const uint8_t *groups = scorer->groups + column * scorer->stride;
	uint16_t next[GROUPS] = {0};

	candidate->column = column;
	memset(candidate->errors, 0, sizeof(candidate->errors));
	for (int group = 1; group < GROUPS; group++)
		next[group] = (uint16_t) scorer->rows_up_to[column * GROUPS + group - 1];
	for (int i = 0; i < scorer->nrows; i++)
		candidate->order[next[groups[i]]++] = (uint16_t) i;
}

static inline bool
leaves_enough(const Scorer *scorer, float left)
{
	return LESSER(left, (float) scorer->nrows - left) >= LEAST_CELL_ROWS;
}

/* Adds the errors that each split of the candidate removes from the panel that starts at `at`. */
static VECTORIZED void
add_errors(const Scorer *scorer, size_t at, Candidate *restrict candidate)
{
	size_t own = (size_t) candidate->column * GROUPS;
	const uint8_t *steps = scorer->steps + at * scorer->nrows;
	const float *rows_up_to = scorer->rows_up_to + at;
	const uint16_t *row = candidate->order;
	float per_row = 1 / (float) scorer->nrows;
	float left_sums[PANEL] = {0};
	float weights[PANEL];

	memcpy(weights, scorer->weights + at, sizeof(weights));
	if (own - own % PANEL == at)
		memset(weights + own % PANEL, 0, GROUPS * sizeof(float));
	for (int group = 0; group + 1 < scorer->groupings[candidate->column].count; group++)
	{
		float left = scorer->rows_up_to[own + group];
		const uint16_t *end = candidate->order + (int) left;
		float errors[PANEL];

		if (!leaves_enough(scorer, left))
			continue;
		add_steps(steps, row, end, left_sums);
		row = end;
#pragma omp simd
		for (int j = 0; j < PANEL; j++)
		{
			float excess = left_sums[j] - left * per_row * rows_up_to[j];

			errors[j] = excess * excess * weights[j];
		}
#pragma omp simd
		for (int j = 0; j < GROUPS; j++)
			candidate->errors[group][j] +=
				errors[j] + errors[GROUPS + j] + errors[2 * GROUPS + j] + errors[3 * GROUPS + j];
	}
}

static void
try_candidate(const Scorer *scorer, const Candidate *candidate, CellCut *best)
{
	const Grouping *grouping = &scorer->groupings[candidate->column];
	size_t own = (size_t) candidate->column * GROUPS;
	float nrows = (float) scorer->nrows;
	float scale = powf((float) grouping->count - 1, GROUPS_POWER);
	float worth[GROUPS];

	rate_for_sums(scorer, candidate->column, worth);
	for (int group = 0; group + 1 < grouping->count; group++)
	{
		float left = scorer->rows_up_to[own + group];
		float error = 0;

		if (!leaves_enough(scorer, left))
			continue;
		for (int j = 0; j < GROUPS; j++)
			error += candidate->errors[group][j];

		float gain = scale * worth[group] *
					 GREATER(error + scorer->contrasts[own + group], error * LEAST_RANGE_GAIN) /
					 (left * (nrows - left));

		if (gain > best->gain)
			*best = (CellCut){(uint32_t) candidate->column,
							  (grouping->last[group] + grouping->first[group + 1] + 1) / 2, gain};
	}
}

CellCut
scorer_best_cut(Scorer *scorer, const Members *members)
{
	int ncolumns = scorer->sample->ncolumns;
	int varied = 0;
	int ncandidates = 0;
	CellCut best = {0};

	if (members->count < 2 * LEAST_CELL_ROWS)
		return best;
	group_members(scorer, members);
	for (int column = 0; column < ncolumns; column++)
	{
		weigh_groups(scorer, column);
		write_steps(scorer, column);
	}
	memset(scorer->contrasts, 0, scorer->width * sizeof(float));
	for (int column = 0; column < ncolumns; column++)
	{
		if (scorer->groupings[column].count == 1)
			continue;
		varied++;
		if (scorer->encoding->columns[column].spec.scale == SCALE_NONE)
			contrast_categories(scorer, column);
	}

	Random random = {hash_word((uint64_t) members->count << 32 | members->rows[0])};

	/* A wide table tries a random few columns, or time would grow with the square of its width. */
	for (int column = 0; column < ncolumns; column++)
		if (scorer->groupings[column].count > 1 &&
			random_below(&random, varied--) < MOST_CANDIDATES - ncandidates)
			nominate(scorer, column, &scorer->candidates[ncandidates++]);
	for (size_t at = 0; at < scorer->width; at += PANEL)
		for (int i = 0; i < ncandidates; i++)
			add_errors(scorer, at, &scorer->candidates[i]);
	for (int i = 0; i < ncandidates; i++)
		try_candidate(scorer, &scorer->candidates[i], &best);
	best.gain *= powf((float) members->count, ROWS_POWER);
	return best;
}

int
scorer_ranks(Scorer *scorer, const Members *members, float *ranks, size_t width)
{
	group_members(scorer, members);
	for (size_t column = 0; column < (size_t) scorer->sample->ncolumns; column++)
	{
		const float *rows_up_to = scorer->rows_up_to + column * GROUPS;
		float middles[GROUPS];
		float squares = 0;
		float before = 0;

		for (int group = 0; group < GROUPS; before = rows_up_to[group++])
		{
			middles[group] = before + rows_up_to[group] - (float) scorer->nrows;
			squares += (rows_up_to[group] - before) * middles[group] * middles[group];
		}

		float scale = squares > 0 ? 1 / sqrtf(squares) : 0;

		for (size_t i = 0; i < (size_t) scorer->nrows; i++)
			ranks[i * width + column] =
				scale * middles[scorer->groups[column * scorer->stride + i]];
	}
	return scorer->nrows;
}
