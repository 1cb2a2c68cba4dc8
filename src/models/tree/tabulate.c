/*
 * Divides each cell's passing rows among the groups, and sums the measure over them.
 *
 * The bounds are Frechet's: of a cell's n rows, those that pass several tests are at most the
 * fewest that pass one, and at least n less all who fail any.
 */
#include "models/tree/tree.h"

#include <math.h>

#include "core/numeric.h"
#include "models/tree/axis.h"
#include "models/tree/estimate.h"
#include "models/tree/margin.h"

typedef struct Tabulation
{
	Host *scratch;
	Index *index;
	const Question *question;
	Partial *groups;
	Estimate estimate;
	int naxes;
	Axis *axes;                          /* the measure's is last */
	const Factor *factors[MAX_KEYS + 1]; /* on the same columns, or NULL */
	const Moments *moments; /* by lane, if whole cells' may stand in for reading them */
	double *failing;        /* by lane: most rows that filters off the axes stop */
	double *possible;       /* by lane: most rows that they all pass */
	Margin *margin;

	/* Of the cell at hand. */
	Slice whole_cell;
	double cell_rows;
	double weight; /* turns a chance of passing into the cell's rows that do */
} Tabulation;

/* What is known of a cell's rows that have the labels chosen so far. */
typedef struct Portion
{
	size_t group;
	double passes;
	double fails_twice;
	double blur; /* squared error from divided buckets, as a share of the rows */
	double failing;
	double possible;
} Portion;

static void
add_bounds(Partial *group, const Slice *measured, double low, double high)
{
	group->rows_low += low;
	group->rows_high += high;
	if (measured == NULL || high == 0)
		return;

	/* Either count the rows that are in, or start from all that may be and take some out. */
	double out = measured->possible - low;

	group->sum_low += fmax(measured->least * (measured->least > 0 ? low : high),
						   measured->sum_low - out * fmax(measured->most, 0));
	group->sum_high += fmin(measured->most * (measured->most > 0 ? high : low),
							measured->sum_high - out * fmin(measured->least, 0));
}

/* Returns the rows that it added. */
static inline double
add_rows(const Tabulation *work, const Portion *portion)
{
	double rows = work->weight * portion->passes;

	estimate_add_rows(&work->estimate, &work->groups[portion->group], rows,
					  work->cell_rows * portion->passes * portion->fails_twice, portion->blur);
	return rows;
}

/* `rows` are taken from the `whole` cell's. */
static inline void
add_measure(const Tabulation *work, Partial *group, const Moments *whole, double rows)
{
	if (rows <= 0 || whole->rows <= 0)
		return;

	double share = rows / whole->rows;
	double deviations = whole->squares - whole->sum * whole->sum / whole->rows;

	group->sum += share * whole->sum;
	group->sum_squares += share * whole->squares;
	group->spread += share * share * whole->scatter;
	if (share < 1 && deviations > 0)
		group->spread += share * (1 - share) * deviations * work->estimate.doubt;
}

static void
divide(const Tabulation *work, const Axis *axis, const Portion *whole)
{
	for (const Slice *slice = axis->slices; slice < axis->slices + axis->nslices; slice++)
	{
		double rows = slice->likely.rows;
		double share = axis->passing > 0 && axis->key != NULL ? LESSER(rows / axis->passing, 1) : 1;
		Portion part = {whole->group + slice->label * axis->stride,
						whole->passes * share,
						whole->fails_twice * share + (1 - whole->passes) * (1 - share),
						whole->blur + (rows > 0 && axis->key != NULL ? slice->blur / rows : 0),
						whole->failing + work->cell_rows - slice->certain,
						LESSER(whole->possible, slice->possible)};

		if (axis + 1 < work->axes + work->naxes)
		{
			divide(work, axis + 1, &part);
			continue;
		}

		Partial *group = &work->groups[part.group];
		double added = add_rows(work, &part);

		if (axis->is_measure)
			add_measure(work, group, &slice->likely, added);
		if (work->question->wants_bounds)
			add_bounds(group, axis->is_measure ? slice : NULL,
					   fmax(work->cell_rows - part.failing, 0), part.possible);
	}
}

static void
list_axes(Tabulation *work)
{
	const Question *question = work->question;
	Axis measure = {.column = question->measure, .is_measure = true};
	size_t stride = 1;

	work->axes = HOST_ARRAY(work->scratch, Axis, question->nkeys + 1);
	for (int i = question->nkeys - 1; i >= 0; i--)
	{
		const Key *key = &question->keys[i];
		Axis *axis = key->column == question->measure ? &measure : &work->axes[work->naxes++];

		axis->column = key->column;
		axis->key = key;
		axis->stride = stride;
		stride *= key->nlabels;
	}
	if (question->measure != NO_MEASURE)
		work->axes[work->naxes++] = measure;
	if (question->measure != NO_MEASURE && measure.key == NULL && !question->wants_bounds)
		work->moments = index_moments(work->index, question->measure, question->means);
}

static void
match_factors(Tabulation *work)
{
	Index *index = work->index;
	uint32_t *counts = NULL;

	if (work->question->wants_bounds)
	{
		counts = HOST_ARRAY(work->scratch, uint32_t, index->nlanes);
		work->failing = HOST_ARRAY(work->scratch, double, index->nlanes);
		work->possible = HOST_ARRAY(work->scratch, double, index->nlanes);
		for (uint32_t lane = 0; lane < index->tree->ncells; lane++)
			work->possible[lane] = index->cells[lane]->rows;
	}
	for (int i = 0; i < work->estimate.nfactors; i++)
	{
		const Factor *factor = &work->estimate.factors[i];
		int axis = 0;

		while (axis < work->naxes && work->axes[axis].column != factor->filter->column)
			axis++;
		if (axis < work->naxes)
			work->factors[axis] = factor;
		if (axis < work->naxes || counts == NULL)
			continue;
		factor_count(work->scratch, index, factor, READING_CERTAIN, &index->all, counts);
		for (uint32_t lane = 0; lane < index->nlanes; lane++)
			work->failing[lane] += (double) (index->units[lane] - counts[lane]) / index->unit;
		factor_count(work->scratch, index, factor, READING_POSSIBLE, &index->all, counts);
		for (uint32_t lane = 0; lane < index->nlanes; lane++)
			work->possible[lane] =
				LESSER(work->possible[lane], (double) counts[lane] / index->unit);
	}
}

static void
read_axis(Tabulation *work, int depth, uint32_t lane)
{
	const Factor *factor = work->factors[depth];
	Axis *axis = &work->axes[depth];

	axis->passing =
		factor == NULL ? work->cell_rows : factor->scale * factor->counts[lane] / work->index->unit;
	if (axis->is_measure && work->moments != NULL && axis->passing >= work->moments[lane].rows)
	{
		work->whole_cell.likely = work->moments[lane];
		axis->slices = &work->whole_cell;
		axis->nslices = 1;
	}
	else if (axis->is_measure || work->margin == NULL)
		axis_read_cell(work->scratch, work->index, work->question, axis, work->index->cells[lane]);
}

static void
tabulate_cell(Tabulation *work, uint32_t lane, bool is_live)
{
	const Estimate *estimate = &work->estimate;
	Portion whole = {0};

	if (is_live)
	{
		whole.passes = estimate->passes[lane];
		whole.fails_twice = estimate->fails_twice[lane];
	}
	if (work->possible != NULL)
	{
		whole.failing = work->failing[lane];
		whole.possible = work->possible[lane];
	}
	if (lane >= work->index->tree->ncells || (whole.passes == 0 && whole.possible == 0))
		return;
	work->cell_rows = work->index->cells[lane]->rows;
	work->weight =
		work->cell_rows * estimate->scale * (whole.fails_twice > 0 ? estimate->correction : 1);
	for (int i = 0; i < work->naxes; i++)
		read_axis(work, i, lane);
	if (work->margin != NULL)
		margin_add_cell(work->margin, lane, work->weight * whole.passes);
	else if (work->naxes > 0)
		divide(work, work->axes, &whole);
	else
		add_bounds(work->groups, NULL, fmax(work->cell_rows - whole.failing, 0), whole.possible);
}

/* Each cell's histogram is a miss in the cache, so a block's are asked for together. */
static void
prefetch_block(const Tabulation *work, uint32_t first, uint32_t end)
{
	for (const Axis *axis = work->axes; axis < work->axes + work->naxes; axis++)
		for (uint32_t lane = first; lane < end && (axis->key != NULL || axis->pieces != NULL);
			 lane++)
			__builtin_prefetch(cell_cursor(work->index->cells[lane], axis->column, 0).at);
}

void
tree_tabulate(Host *scratch, const Model *model, const Question *question, Partial *groups)
{
	Index *index = index_of(model->state);
	Estimate estimate = estimate_box(scratch, index, question->box);

	if (question->nkeys == 0 && question->measure == NO_MEASURE)
	{
		groups->rows += estimate.rows;
		groups->variance += estimate.variance + estimate.blur * estimate.rows;
		groups->blur += estimate.blur * estimate.rows;
		if (!question->wants_bounds)
			return;
	}

	Tabulation work = {scratch, index, question, groups, estimate};

	list_axes(&work);
	match_factors(&work);
	work.margin = margin_start(scratch, index, question, &work.estimate, work.axes);

	/* A cut bucket whose guessed share rounds to nothing leaves a dead cell with possible rows. */
	for (uint32_t first = 0, *live = estimate.live.blocks; first < index->nlanes;
		 first += BLOCK_LANES)
	{
		uint32_t end = LESSER(first + BLOCK_LANES, index->tree->ncells);
		bool is_live = *live == first;

		live += is_live;
		if (!is_live && !question->wants_bounds)
			continue;
		if (question->nkeys > 1)
			host_check(scratch);
		prefetch_block(&work, first, end);
		for (uint32_t lane = first; lane < end; lane++)
			tabulate_cell(&work, lane, is_live);
	}
	if (work.margin != NULL)
		margin_finish(work.margin, groups);
}
