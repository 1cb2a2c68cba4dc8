#include "models/answer.h"

#include <math.h>

#include "core/numeric.h"

#define NO_COLUMN (-1)
#define MANY_COLUMNS (-2)

/* How far, as a share of a bin, its rows tend to lie from where a straight density puts them. */
#define BIN_SHAPE_ERROR 0.2

/* A box being narrowed, with room for a filter on each key and on the measure. */
typedef struct Draft
{
	Host *host;
	const Encoding *encoding;
	ColumnFilter *filters;
	int nfilters;
} Draft;

static Draft
draft_start(Host *host, const Encoding *encoding, const Box *box)
{
	return (Draft){host, encoding,
				   host_copy(host, box->filters, box->nfilters, box->nfilters + MAX_KEYS + 1,
							 sizeof(ColumnFilter)),
				   box->nfilters};
}

/* The draft's filter on a column; one that passes everything if it had none. */
static ColumnFilter *
draft_filter(Draft *draft, int column)
{
	int at = 0;

	while (at < draft->nfilters && draft->filters[at].column < column)
		at++;
	if (at < draft->nfilters && draft->filters[at].column == column)
		return &draft->filters[at];
	for (int i = draft->nfilters++; i > at; i--)
		draft->filters[i] = draft->filters[i - 1];

	CodeRange *all = HOST_NEW(draft->host, CodeRange);

	*all = (CodeRange){0, draft->encoding->columns[column].ncodes, 1, false};
	draft->filters[at] = (ColumnFilter){column, 1, all, NULL};
	return &draft->filters[at];
}

static void
draft_exclude(Draft *draft, int column, const CodeList *excluded)
{
	if (excluded->count == 0)
		return;

	ColumnFilter *filter = draft_filter(draft, column);
	CodeRange *kept =
		HOST_ARRAY(draft->host, CodeRange, (size_t) filter->nranges + excluded->count);
	int nkept = 0;
	Code next = 0;

	for (int i = 0; i < filter->nranges; i++)
	{
		CodeRange rest = filter->ranges[i];

		for (; next < excluded->count && excluded->codes[next] < rest.end; next++)
		{
			Code code = excluded->codes[next];

			if (code > rest.first)
				kept[nkept++] = (CodeRange){rest.first, code, rest.weight, rest.partial};
			rest.first = GREATER(rest.first, code + 1);
		}
		if (rest.first < rest.end)
			kept[nkept++] = rest;
	}
	filter->ranges = kept;
	filter->nranges = nkept;
}

/* Keeps the codes in [first, end). */
static void
clip_filter(Host *host, ColumnFilter *filter, Code first, Code end)
{
	CodeRange *kept = HOST_ARRAY(host, CodeRange, filter->nranges);
	int nkept = 0;

	for (int i = 0; i < filter->nranges; i++)
	{
		kept[nkept] = filter->ranges[i];
		kept[nkept].first = GREATER(kept[nkept].first, first);
		kept[nkept].end = LESSER(kept[nkept].end, end);
		nkept += kept[nkept].first < kept[nkept].end;
	}
	filter->ranges = kept;
	filter->nranges = nkept;
}

static bool
passes_every_row(const ColumnFilter *filter, const Column *column)
{
	const CodeRange *range = filter->ranges;

	return filter->nranges == 1 && !range->partial && range->end == column->ncodes &&
		   range->first <= (column->counts[NULL_CODE] == 0);
}

/* Narrows a draft to the model's own codes.  False if it then holds none. */
static bool
fit_to_model(Draft *draft, const Encoding *trained)
{
	int kept = 0;

	for (int i = 0; i < draft->nfilters; i++)
	{
		ColumnFilter *filter = &draft->filters[i];
		const Column *column = &trained->columns[filter->column];

		if (filter->ranges[filter->nranges - 1].end > column->ncodes)
			clip_filter(draft->host, filter, 0, column->ncodes);
		if (filter->nranges == 0)
			return false;
		if (!passes_every_row(filter, column))
			draft->filters[kept++] = *filter;
	}
	draft->nfilters = kept;
	return trained->rows > 0;
}

static int
note_column(int sole, int column)
{
	return sole == NO_COLUMN || sole == column ? column : MANY_COLUMNS;
}

static int
sole_column(const Question *question)
{
	int sole = question->measure == NO_MEASURE ? NO_COLUMN : question->measure;

	for (int i = 0; i < question->box->nfilters; i++)
		sole = note_column(sole, question->box->filters[i].column);
	for (int i = 0; i < question->nkeys; i++)
		sole = note_column(sole, question->keys[i].column);
	return sole;
}

double
answer_cut_variance(double rows, double share)
{
	return 1 + share * (1 - share) * rows * (1 + rows * BIN_SHAPE_ERROR * BIN_SHAPE_ERROR);
}

static void
tabulate_range(const Column *column, const Question *question, CodeRange range, Partial *groups)
{
	if (question->nkeys == 0 && question->measure == NO_MEASURE && !range.partial)
	{
		int64_t rows = 0;

		for (Code code = range.first; code < range.end; code++)
			rows += column->counts[code];
		partial_add(groups, (double) rows, 1, true, 0, 0, 0);
		return;
	}
	for (Code code = range.first; code < range.end; code++)
	{
		uint32_t label = question->nkeys > 0 ? question->keys[0].labels[code] : 0;
		double rows = (double) column->counts[code];
		double mean = 0;
		double low = 0;
		double high = 0;

		if (label == NO_LABEL || rows == 0)
			continue;
		if (question->measure != NO_MEASURE)
		{
			mean = question->means[code];
			column_extent(column, code, &low, &high);
		}
		partial_add(&groups[label], rows, range.weight, !range.partial, mean, low, high);
		if (range.partial)
		{
			double blur = answer_cut_variance(rows, range.weight);

			groups[label].variance += blur;
			groups[label].blur += blur;
		}
	}
}

static size_t
count_groups(int nkeys, const Key *keys)
{
	size_t ngroups = 1;

	for (int i = 0; i < nkeys; i++)
		ngroups *= keys[i].nlabels;
	return ngroups;
}

/* Chance in the sample adds an error that calibration, which sees the same sample, cannot. */
static void
tabulate_sample(Host *scratch, const Model *model, const Question *question, Partial *groups)
{
	size_t ngroups = count_groups(question->nkeys, question->keys);
	Partial *sampled = HOST_ARRAY(scratch, Partial, ngroups);

	model->kind->tabulate(scratch, model, question, sampled);
	for (size_t i = 0; i < ngroups; i++)
	{
		sampled[i].variance += sampled[i].rows + 1;
		sampled[i].blur += sampled[i].rows + 1;
		sampled[i] = partial_scaled(sampled[i], model_scale(model));
		partial_merge(&groups[i], &sampled[i]);
	}
	scratch->release(scratch, sampled);
}

static void
tabulate_model(Host *scratch, const Model *model, const Question *question, Partial *groups)
{
	int sole = sole_column(question);

	if (sole == MANY_COLUMNS)
		(model->whole != NULL ? tabulate_sample : model->kind->tabulate)(scratch, model, question,
																		 groups);
	else if (sole == NO_COLUMN)
		partial_add(groups, (double) model_table(model)->rows, 1, true, 0, 0, 0);
	else
	{
		const Column *column = &model_table(model)->columns[sole];
		const ColumnFilter *filter = box_filter(question->box, sole);

		if (filter == NULL)
			tabulate_range(column, question, (CodeRange){0, column->ncodes, 1, false}, groups);
		for (int i = 0; filter != NULL && i < filter->nranges; i++)
			tabulate_range(column, question, filter->ranges[i], groups);
	}
}

/* Masks the draft, and adds the model's rows to `groups` and the pending ones to `changes`. */
static void
tabulate_draft(Draft *draft, Pending *pending, Question question, Partial *groups, Partial *changes)
{
	Box box = {draft->nfilters, draft->filters};

	question.box = &box;

	bool is_estimated = sole_column(&question) == MANY_COLUMNS;

	for (int i = 0; i < draft->nfilters; i++)
	{
		ColumnFilter whole = draft->filters[i];
		const ColumnFacts *facts = pending_facts(pending, whole.column);

		draft_exclude(draft, whole.column, &facts->vanished);
		if (is_estimated && draft->filters[i].nranges > 0 &&
			facts->masked.count < facts->vanished.count)
		{
			draft->filters[i] = whole;
			draft_exclude(draft, whole.column, &facts->masked);
		}
	}
	for (int i = 0; i < question.nkeys; i++)
	{
		int column = question.keys[i].column;

		draft_exclude(draft, column, &pending_facts(pending, column)->vanished);
	}
	for (int i = 0; i < draft->nfilters; i++)
		if (draft->filters[i].nranges == 0)
			return;
	box.nfilters = draft->nfilters;
	pending_tabulate(pending, &question, changes);
	if (!fit_to_model(draft, model_table(pending->model)))
		return;
	box.nfilters = draft->nfilters;
	tabulate_model(draft->host, pending->model, &question, groups);
}

/* Estimates less exact changes can leave what is possible. */
static void
clamp_group(Partial *group, const ColumnFacts *measure, bool has_bounds)
{
	double mean = group->rows > 0 ? group->sum / group->rows : 0;

	group->rows_low = GREATER(group->rows_low, 0);
	group->rows = GREATER(group->rows, 0);
	if (has_bounds)
		group->rows = CLAMP(group->rows, group->rows_low, group->rows_high);
	if (measure == NULL || measure->least > measure->greatest)
		return;
	if (group->rows == 0 || mean < measure->least || mean > measure->greatest)
		group->sum = group->rows * CLAMP(mean, measure->least, measure->greatest);
	group->sum_squares = GREATER(group->sum_squares, mean * group->sum);
}

/* The model's error on deleted rows stays in the answer, so their spread must stay too. */
static void
keep_deviation(Partial *group, const Partial *modelled)
{
	if (group->rows <= 0 || modelled->rows <= 0)
		return;

	double mean = group->sum / group->rows;
	double deviation =
		(modelled->sum_squares - 2 * mean * modelled->sum) / modelled->rows + mean * mean;

	group->sum_squares = fmax(group->sum_squares, group->rows * (mean * mean + deviation));
}

/* All hash bins take one sampled share, so their errors add up instead of cancelling. */
static void
add_sampling_error(Filter filter, size_t ngroups, Partial *groups)
{
	double rows = 0;
	double share = 0;

	for (const Box *box = filter.boxes; box < filter.boxes + filter.nboxes; box++)
		for (int i = 0; i < box->nfilters; i++)
		{
			rows = GREATER(rows, box->filters[i].sampling_error);
			share = GREATER(share, box->filters[i].relative_sampling_error);
		}
	for (size_t i = 0; i < ngroups && rows > 0; i++)
	{
		double variance = pow(LESSER(rows, share * groups[i].rows), 2);

		groups[i].variance += variance;
		groups[i].blur += variance;
	}
}

/* An infinity or NaN decides the sum of any group that probably holds one. */
static void
add_infinite(Host *scratch, Pending *pending, const Request *request, Code code, size_t ngroups,
			 Partial *groups)
{
	double number = column_mean(&pending->encoding->columns[request->measure], code);
	Partial *holding = HOST_ARRAY(scratch, Partial, ngroups);
	Question question = {.nkeys = request->nkeys,
						 .keys = request->keys,
						 .measure = NO_MEASURE,
						 .wants_bounds = request->wants_bounds};

	for (int i = 0; i < request->filter.nboxes; i++)
	{
		Draft draft = draft_start(scratch, pending->encoding, &request->filter.boxes[i]);

		clip_filter(scratch, draft_filter(&draft, request->measure), code, code + 1);
		tabulate_draft(&draft, pending, question, holding, holding);
	}
	for (size_t i = 0; i < ngroups; i++)
	{
		groups[i].rows_low += GREATER(holding[i].rows_low, 0);
		groups[i].rows_high += holding[i].rows_high;
		if (holding[i].rows_high > 0)
		{
			groups[i].sum_low = -INFINITY;
			groups[i].sum_high = INFINITY;
		}
		if (holding[i].rows < 0.5)
			continue;
		groups[i].rows += holding[i].rows;
		groups[i].sum += number;
		groups[i].sum_squares = NAN;
	}
}

Partial *
answer_tabulate(Host *scratch, Pending *pending, const Request *request)
{
	const ColumnFacts *measure =
		request->measure != NO_MEASURE ? pending_facts(pending, request->measure) : NULL;
	Question question = {.nkeys = request->nkeys,
						 .keys = request->keys,
						 .measure = request->measure,
						 .means = measure != NULL ? measure->means : NULL,
						 .wants_variance = request->wants_variance,
						 .wants_bounds = request->wants_bounds};
	size_t ngroups = count_groups(request->nkeys, request->keys);
	Partial *groups = HOST_ARRAY(scratch, Partial, ngroups);
	Partial *changes =
		measure != NULL && pending->count > 0 ? HOST_ARRAY(scratch, Partial, ngroups) : groups;

	for (int i = 0; i < request->filter.nboxes && ngroups > 0; i++)
	{
		Host *arena = request->filter.nboxes > 1 ? scratch->open_arena(scratch) : scratch;
		Draft draft = draft_start(arena, pending->encoding, &request->filter.boxes[i]);

		if (measure != NULL)
			draft_exclude(&draft, request->measure, &measure->unmeasured);
		tabulate_draft(&draft, pending, question, groups, changes);
		if (arena != scratch)
			arena->close_arena(arena);
		host_check(scratch);
	}
	for (size_t i = 0; i < ngroups; i++)
	{
		Partial modelled = groups[i];

		if (changes != groups)
			partial_merge(&groups[i], &changes[i]);
		clamp_group(&groups[i], measure, request->wants_bounds);
		if (changes != groups && request->wants_variance)
			keep_deviation(&groups[i], &modelled);
	}
	if (changes != groups)
		scratch->release(scratch, changes);
	if (request->wants_variance)
		add_sampling_error(request->filter, ngroups, groups);
	for (Code i = 0; measure != NULL && i < measure->infinite.count && ngroups > 0; i++)
		add_infinite(scratch, pending, request, measure->infinite.codes[i], ngroups, groups);
	return groups;
}

double
answer_belief(Host *scratch, const Model *model, Filter filter)
{
	double share = 0;

	for (int i = 0; i < filter.nboxes && model->state != NULL; i++)
	{
		Draft draft = draft_start(scratch, model->encoding, &filter.boxes[i]);

		if (fit_to_model(&draft, model->encoding))
			share += model->kind->belief(scratch, model, &(Box){draft.nfilters, draft.filters});
	}
	return share;
}
