#include "models/pending.h"

#include <math.h>
#include <string.h>

#include "core/numeric.h"
#include "core/value_set.h"

#define BLOCK_ROWS 2048

/* With more ranges than this, looking up each row's code beats comparing all rows with each. */
#define FEW_RANGES 6

/*
 * Scattered rare values vanish together with those of other columns, which a model cannot know: it
 * would take their rows out twice.  Runs of codes with fewer rows than this are only subtracted.
 */
#define LEAST_MASKED_ROWS 100

/* A row's marks after some filters: 0 if it fails one, or these bits. */
#define MAY_PASS 1
#define PASSES 3

#define MARKS_AT_ONCE 32

typedef struct BlockColumn
{
	Code *codes;       /* [BLOCK_ROWS], or NULL if the column was given no values */
	double *positions; /* the same, or NULL without bins */
} BlockColumn;

/* Rows lie in blocks, so that none is moved as they grow in number. */
typedef struct RowBlock
{
	int8_t signs[BLOCK_ROWS];
	BlockColumn columns[];
} RowBlock;

Pending *
pending_create(Host *host, const Model *model)
{
	Pending *pending = HOST_NEW(host, Pending);

	pending->host = host;
	pending->model = model;
	pending->encoding = model_table(model);
	pending->given = HOST_ARRAY(host, int64_t, model->encoding->ncolumns);
	pending->facts = HOST_ARRAY(host, ColumnFacts, model->encoding->ncolumns);
	return pending;
}

static void
add_block(Pending *pending)
{
	Host *host = pending->host;
	size_t count = (size_t) pending->nblocks;
	size_t ncolumns = (size_t) pending->encoding->ncolumns;

	/* Each column shares the model's arrays until it is given a value. */
	if (count == 0)
	{
		Encoding *copy = host_copy(host, pending->encoding, 1, 1, sizeof(Encoding));

		copy->columns = host_copy(host, copy->columns, ncolumns, ncolumns, sizeof(Column));
		pending->encoding = copy;
	}
	if ((count & (count - 1)) == 0)
		pending->blocks =
			host_grow(host, pending->blocks, count, 2 * count + 1, sizeof(RowBlock *));
	pending->blocks[count] = host_array(host, 1, sizeof(RowBlock) + ncolumns * sizeof(BlockColumn));
	pending->nblocks++;
}

int64_t
pending_append(Pending *pending, int sign)
{
	uint64_t row = (uint64_t) pending->count;

	if (pending->count == pending->nblocks * BLOCK_ROWS)
		add_block(pending);
	pending->blocks[row / BLOCK_ROWS]->signs[row % BLOCK_ROWS] = (int8_t) sign;
	pending->encoding->rows += sign;
	return pending->count++;
}

static inline void
count_value(Pending *pending, int index, Code code, double position, int sign)
{
	Column *column = &pending->encoding->columns[index];
	bool was_held = column->counts[code] > 0;

	column_count(column, code, position, sign);
	pending->facts[index].current &= was_held == (column->counts[code] > 0);
}

static inline void
store_value(Pending *pending, uint64_t row, int index, Code code, double position)
{
	RowBlock *block = pending->blocks[row / BLOCK_ROWS];
	BlockColumn *own = &block->columns[index];

	if (own->codes == NULL)
		own->codes = HOST_ARRAY(pending->host, Code, BLOCK_ROWS);
	own->codes[row % BLOCK_ROWS] = code;
	pending->given[index]++;
	if (pending->encoding->columns[index].binned)
	{
		if (own->positions == NULL)
			own->positions = HOST_ARRAY(pending->host, double, BLOCK_ROWS);
		own->positions[row % BLOCK_ROWS] = position;
	}
	count_value(pending, index, code, position, block->signs[row % BLOCK_ROWS]);
}

static inline double
position_at(const BlockColumn *own, size_t at)
{
	return own->positions != NULL ? own->positions[at] : 0;
}

void
pending_set(Pending *pending, int64_t row, int index, const Value *value)
{
	const Column *trained = &model_table(pending->model)->columns[index];
	Column *column = &pending->encoding->columns[index];

	if (column->counts == trained->counts)
		column_copy(column, pending->host, trained);

	Code code = column_encode(column, value);

	store_value(pending, row, index, code, column->binned ? column_position(column, value) : 0);
}

void
pending_repeat(Pending *pending, int64_t row, int index)
{
	uint64_t before = (uint64_t) row - 1;
	const BlockColumn *own = &pending->blocks[before / BLOCK_ROWS]->columns[index];

	store_value(pending, row, index, own->codes[before % BLOCK_ROWS],
				position_at(own, before % BLOCK_ROWS));
}

void
pending_truncate(Pending *pending, int64_t count)
{
	while (pending->count > count)
	{
		const RowBlock *block = pending->blocks[--pending->count / BLOCK_ROWS];
		int64_t at = pending->count % BLOCK_ROWS;

		for (int i = 0; i < pending->encoding->ncolumns; i++)
		{
			const BlockColumn *own = &block->columns[i];

			if (pending->given[i] <= pending->count)
				continue;
			count_value(pending, i, own->codes[at], position_at(own, at), -block->signs[at]);
			pending->given[i]--;
		}
		pending->encoding->rows -= block->signs[at];
	}
}

static void
list_add(Host *host, CodeList *list, Code code)
{
	/* Lists are emptied and refilled, so room is made at each power of two. */
	if ((list->count & (list->count - 1)) == 0)
		list->codes =
			host_grow(host, list->codes, list->count, (size_t) 2 * list->count + 1, sizeof(Code));
	list->codes[list->count++] = code;
}

static void
choose_masked(Host *host, ColumnFacts *facts, const Column *trained)
{
	const Code *codes = facts->vanished.codes;

	facts->masked.count = 0;
	for (Code first = 0, end; first < facts->vanished.count; first = end)
	{
		int64_t rows = trained->counts[codes[first]];

		for (end = first + 1; end < facts->vanished.count && codes[end] == codes[end - 1] + 1;
			 end++)
			rows += trained->counts[codes[end]];
		for (Code i = first; i < end; i++)
			if (rows >= LEAST_MASKED_ROWS || trained->counts[codes[i]] == 0)
				list_add(host, &facts->masked, codes[i]);
	}
}

const ColumnFacts *
pending_facts(Pending *pending, int index)
{
	ColumnFacts *facts = &pending->facts[index];
	const Column *trained = &model_table(pending->model)->columns[index];
	const Column *column = &pending->encoding->columns[index];
	bool counts_exactly = pending->model->kind->apply != NULL;

	if (facts->current)
		return facts;
	if (facts->means == NULL)
		facts->means = column_finite_means(pending->host, trained);
	facts->vanished.count = facts->unmeasured.count = facts->infinite.count = 0;
	facts->least = INFINITY;
	facts->greatest = -INFINITY;
	for (Code code = 0; code < column->ncodes; code++)
	{
		bool held = column->counts[code] > 0;
		bool vanished =
			!held && code < trained->ncodes && (trained->counts[code] > 0 || !counts_exactly);
		double low;
		double high;

		column_extent(column, code, &low, &high);
		if (vanished)
			list_add(pending->host, &facts->vanished, code);
		if (vanished || !isfinite(low) || (held && code == NULL_CODE))
			list_add(pending->host, &facts->unmeasured, code);
		if (held && !isfinite(low))
			list_add(pending->host, &facts->infinite, code);
		else if (held && code != NULL_CODE)
		{
			facts->least = LESSER(facts->least, low);
			facts->greatest = GREATER(facts->greatest, high);
		}
	}
	choose_masked(pending->host, facts, trained);
	facts->current = true;
	return facts;
}

static uint8_t
mark_of(const CodeRange *range)
{
	return range->partial ? MAY_PASS : PASSES;
}

/* [ncodes], or NULL for a filter with few ranges. */
static uint8_t *
marks_by_code(const Pending *pending, const ColumnFilter *filter)
{
	if (filter->nranges <= FEW_RANGES)
		return NULL;

	Code ncodes = pending->encoding->columns[filter->column].ncodes;
	uint8_t *marks = HOST_ARRAY(pending->host, uint8_t, ncodes);

	for (const CodeRange *range = filter->ranges; range < filter->ranges + filter->nranges; range++)
		if (range->first < ncodes)
			memset(marks + range->first, mark_of(range), LESSER(range->end, ncodes) - range->first);
	return marks;
}

VECTORIZED static void
mark_rows(const ColumnFilter *filter, const uint8_t *restrict by_code, const Code *restrict codes,
		  int count, uint8_t *restrict marks)
{
	uint8_t found[BLOCK_ROWS];

	if (by_code != NULL)
	{
#pragma GCC unroll 8
		for (int i = 0; i < count; i++)
			marks[i] &= by_code[codes[i]];
		return;
	}
	memset(found, 0, count);
	for (int r = 0; r < filter->nranges; r++)
	{
		Code first = filter->ranges[r].first;
		Code length = filter->ranges[r].end - first;
		uint8_t mark = mark_of(&filter->ranges[r]);

		for (int i = 0; i < count; i++)
			found[i] |= codes[i] - first < length ? mark : 0;
	}
	for (int i = 0; i < count; i++)
		marks[i] &= found[i];
}

/* Sums the signs of the rows that pass, and clears their marks. */
VECTORIZED static int
take_passing(const int8_t *restrict signs, int count, uint8_t *restrict marks)
{
	int16_t sum = 0;

	for (int i = 0; i < count; i++)
	{
		int8_t passes = (int8_t) - (marks[i] == PASSES);

		sum = (int16_t) (sum + (signs[i] & passes));
		marks[i] &= ~passes;
	}
	return sum;
}

/* Passes quickly over runs without marks, and takes no branch on a single row's. */
static int
list_marked(const uint8_t *restrict marks, int count, uint16_t *restrict rows)
{
	int nmarked = 0;

	for (int first = 0; first < count; first += MARKS_AT_ONCE)
	{
		uint64_t words[MARKS_AT_ONCE / 8];

		memcpy(words, marks + first, sizeof(words));
		if ((words[0] | words[1] | words[2] | words[3]) == 0)
			continue;
		for (int i = first; i < first + MARKS_AT_ONCE; i++)
		{
			rows[nmarked] = (uint16_t) i;
			nmarked += marks[i] != 0;
		}
	}
	return nmarked;
}

static inline double
number_at(const Column *column, const BlockColumn *own, int row)
{
	const Entry *entry = &column->entries[own->codes[row]];

	if (entry->kind == ENTRY_BIN)
		return own->positions[row];
	return entry->kind == ENTRY_VALUE ? entry->value.number : 0;
}

/* Adds the listed rows that pass to the only group, and returns how many others stay listed. */
static int
take_measured(const Column *column, const BlockColumn *own, const int8_t *signs,
			  const uint8_t *marks, uint16_t *rows, int count, Partial *group)
{
	int64_t net = 0;
	double sum = 0;
	double squares = 0;
	int kept = 0;

	for (int i = 0; i < count; i++)
	{
		int row = rows[i];
		double number = number_at(column, own, row);

		if (marks[row] != PASSES)
		{
			rows[kept++] = (uint16_t) row;
			continue;
		}
		net += signs[row];
		sum += signs[row] * number;
		squares += signs[row] * number * number;
	}
	partial_merge(group, &(Partial){.rows = (double) net,
									.sum = sum,
									.sum_squares = squares,
									.rows_low = (double) net,
									.rows_high = (double) net,
									.sum_low = sum,
									.sum_high = sum});
	return kept;
}

static inline void
tabulate_row(const Pending *pending, const Question *question, const RowBlock *block, int row,
			 bool in_cut_bin, Partial *groups)
{
	double weight = 1;
	bool certain = true;
	size_t group = 0;
	double number = 0;

	for (int i = 0; in_cut_bin && i < question->box->nfilters; i++)
	{
		const ColumnFilter *filter = &question->box->filters[i];
		const CodeRange *range = filter_range(filter, block->columns[filter->column].codes[row]);

		if (range == NULL || !range->partial)
			continue;
		if (filter->positions == NULL)
		{
			weight *= range->weight;
			certain = false;
		}
		else if (!value_set_contains(filter->positions,
									 block->columns[filter->column].positions[row]))
			return;
	}
	for (int i = 0; i < question->nkeys; i++)
	{
		const Key *key = &question->keys[i];
		uint32_t label = key->labels[block->columns[key->column].codes[row]];

		if (label == NO_LABEL)
			return;
		group = group * key->nlabels + label;
	}
	if (question->measure != NO_MEASURE)
		number = number_at(&pending->encoding->columns[question->measure],
						   &block->columns[question->measure], row);
	partial_add(&groups[group], block->signs[row], weight, certain, number, number, number);
}

void
pending_tabulate(const Pending *pending, const Question *question, Partial *groups)
{
	const Box *box = question->box;
	uint8_t *by_code[MAX_COLUMNS];

	if (pending->count == 0)
		return;
	for (int i = 0; i < box->nfilters; i++)
		by_code[i] = marks_by_code(pending, &box->filters[i]);
	for (int64_t first = 0; first < pending->count; first += BLOCK_ROWS)
	{
		const RowBlock *block = pending->blocks[first / BLOCK_ROWS];
		int count = (int) LESSER(pending->count - first, BLOCK_ROWS);
		uint8_t marks[BLOCK_ROWS];
		uint16_t marked[BLOCK_ROWS];

		memset(marks, PASSES, count);
		memset(marks + count, 0, -count & (MARKS_AT_ONCE - 1));
		for (int i = 0; i < box->nfilters; i++)
			mark_rows(&box->filters[i], by_code[i], block->columns[box->filters[i].column].codes,
					  count, marks);
		if (question->nkeys == 0 && question->measure == NO_MEASURE)
			partial_add(groups, take_passing(block->signs, count, marks), 1, true, 0, 0, 0);

		int nmarked = list_marked(marks, count, marked);

		if (question->nkeys == 0 && question->measure != NO_MEASURE)
			nmarked = take_measured(&pending->encoding->columns[question->measure],
									&block->columns[question->measure], block->signs, marks, marked,
									nmarked, groups);
		for (int i = 0; i < nmarked; i++)
			tabulate_row(pending, question, block, marked[i], marks[marked[i]] != PASSES, groups);
	}
	for (int i = 0; i < box->nfilters; i++)
		if (by_code[i] != NULL)
			pending->host->release(pending->host, by_code[i]);
}
