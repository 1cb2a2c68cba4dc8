#include "models/pending.h"

#include <math.h>
#include <string.h>

#include "core/numeric.h"
#include "core/value_set.h"

#define BLOCK_ROWS 2048

/* With more ranges than this, searching them for each row beats comparing all rows with each. */
#define FEW_RANGES 24

/*
 * Scattered rare values vanish together with those of other columns, which a model cannot know: it
 * would take their rows out twice.  Runs of codes with fewer rows than this are only subtracted.
 */
#define LEAST_MASKED_ROWS 100

/* A row's marks after some filters: 0 if it fails one, or these bits. */
#define MAY_PASS 1
#define PASSES 3

Pending *
pending_create(Host *host, const Model *model)
{
	Pending *pending = HOST_NEW(host, Pending);
	int ncolumns = model->encoding->ncolumns;

	pending->host = host;
	pending->model = model;
	pending->encoding = model_table(model);
	pending->codes = HOST_ARRAY(host, Code *, ncolumns);
	pending->positions = HOST_ARRAY(host, double *, ncolumns);
	pending->facts = HOST_ARRAY(host, ColumnFacts, ncolumns);
	return pending;
}

static void
make_room(Pending *pending)
{
	Host *host = pending->host;
	size_t count = (size_t) pending->count;
	size_t capacity = count + count / 2 + 256;

	if (pending->encoding == model_table(pending->model))
		pending->encoding = encoding_copy(host, pending->encoding);
	pending->signs = host_grow(host, pending->signs, count, capacity, 1);
	for (int i = 0; i < pending->encoding->ncolumns; i++)
	{
		pending->codes[i] = host_grow(host, pending->codes[i], count, capacity, sizeof(Code));
		if (pending->positions[i] != NULL)
			pending->positions[i] =
				host_grow(host, pending->positions[i], count, capacity, sizeof(double));
	}
	pending->capacity = (int64_t) capacity;
}

static void
count_row(Pending *pending, int64_t row, int sign)
{
	for (int i = 0; i < pending->encoding->ncolumns; i++)
	{
		Column *column = &pending->encoding->columns[i];
		Code code = pending->codes[i][row];
		bool was_held = column->counts[code] > 0;

		column_count(column, code, pending->positions[i] ? pending->positions[i][row] : 0, sign);
		pending->facts[i].current &= was_held == (column->counts[code] > 0);
	}
	pending->encoding->rows += sign;
}

void
pending_add(Pending *pending, const Value *row, int sign)
{
	int64_t at = pending->count;

	if (at == pending->capacity)
		make_room(pending);
	for (int i = 0; i < pending->encoding->ncolumns; i++)
	{
		Column *column = &pending->encoding->columns[i];

		pending->codes[i][at] = column_encode(column, &row[i]);
		if (!column->binned)
			continue;
		if (pending->positions[i] == NULL)
			pending->positions[i] = HOST_ARRAY(pending->host, double, pending->capacity);
		pending->positions[i][at] = column_position(column, &row[i]);
	}
	pending->signs[at] = (int8_t) sign;
	pending->count++;
	count_row(pending, at, sign);
}

void
pending_truncate(Pending *pending, int64_t count)
{
	for (; pending->count > count; pending->count--)
		count_row(pending, pending->count - 1, -pending->signs[pending->count - 1]);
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

VECTORIZED static void
mark_rows(const ColumnFilter *filter, const Code *restrict codes, int count,
		  uint8_t *restrict marks)
{
	uint8_t found[BLOCK_ROWS];

	if (filter->nranges > FEW_RANGES)
	{
		for (int i = 0; i < count; i++)
		{
			const CodeRange *range = marks[i] ? filter_range(filter, codes[i]) : NULL;

			marks[i] &= range == NULL ? 0 : range->partial ? MAY_PASS : PASSES;
		}
		return;
	}
	memset(found, 0, count);
	for (int r = 0; r < filter->nranges; r++)
	{
		Code first = filter->ranges[r].first;
		Code length = filter->ranges[r].end - first;
		uint8_t mark = filter->ranges[r].partial ? MAY_PASS : PASSES;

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

static void
tabulate_row(const Pending *pending, const Question *question, int64_t row, bool in_cut_bin,
			 Partial *groups)
{
	double weight = 1;
	bool certain = true;
	size_t group = 0;
	double number = 0;

	for (int i = 0; in_cut_bin && i < question->box->nfilters; i++)
	{
		const ColumnFilter *filter = &question->box->filters[i];
		const CodeRange *range = filter_range(filter, pending->codes[filter->column][row]);

		if (range == NULL || !range->partial)
			continue;
		if (filter->positions == NULL)
		{
			weight *= range->weight;
			certain = false;
		}
		else if (!value_set_contains(filter->positions, pending->positions[filter->column][row]))
			return;
	}
	for (int i = 0; i < question->nkeys; i++)
	{
		const Key *key = &question->keys[i];
		uint32_t label = key->labels[pending->codes[key->column][row]];

		if (label == NO_LABEL)
			return;
		group = group * key->nlabels + label;
	}
	if (question->measure != NO_MEASURE)
	{
		const Column *column = &pending->encoding->columns[question->measure];
		Code code = pending->codes[question->measure][row];

		number = column->entries[code].kind == ENTRY_BIN
					 ? pending->positions[question->measure][row]
					 : column_mean(column, code);
	}
	partial_add(&groups[group], pending->signs[row], weight, certain, number, number, number);
}

void
pending_tabulate(const Pending *pending, const Question *question, Partial *groups)
{
	const Box *box = question->box;

	for (int64_t first = 0; first < pending->count; first += BLOCK_ROWS)
	{
		int count = (int) LESSER(pending->count - first, BLOCK_ROWS);
		uint64_t words[BLOCK_ROWS / 8];
		uint8_t *marks = (uint8_t *) words;

		words[(count - 1) / 8] = 0;
		memset(marks, PASSES, count);
		for (int i = 0; i < box->nfilters; i++)
			mark_rows(&box->filters[i], pending->codes[box->filters[i].column] + first, count,
					  marks);
		if (question->nkeys == 0 && question->measure == NO_MEASURE)
			partial_add(groups, take_passing(pending->signs + first, count, marks), 1, true, 0, 0,
						0);
		for (int word = 0; word * 8 < count; word++)
			for (int i = word * 8; words[word] != 0 && i < word * 8 + 8; i++)
				if (marks[i] != 0)
					tabulate_row(pending, question, first + i, marks[i] != PASSES, groups);
	}
}
