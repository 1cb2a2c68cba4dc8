/* Turns a question about codes into steps over tokens, and the paths that pass them into groups. */
#include <math.h>
#include <stdlib.h>

#include "core/numeric.h"
#include "models/autoregressive/paths.h"

/* The passing rows of one token that have one label, as shares of all its passing rows. */
typedef struct Slice
{
	size_t group; /* what the label adds to the index of a group */
	double rows;
	double sum;
	double sum_squares;
} Slice;

/* A column that is a key, the measure or both. */
typedef struct Axis
{
	bool is_measure;
	int *starts; /* [ntokens + 1] each token's slices */
	Slice *slices;
	int token; /* the one being added */
} Axis;

typedef struct Plan
{
	Host *scratch;
	const Model *model;
	const Question *question;
	int nsteps;
	Step *steps;
	int naxes;
	Axis axes[MAX_KEYS + 1]; /* of the traced steps, in order */
	double rows;             /* that a share of 1 stands for */
	Partial *groups;
} Plan;

/* Each code's share of rows that pass the box. */
static float *
code_weights(Host *scratch, const Box *box, const Link *link, const Column *column)
{
	return filter_new_weights(scratch, box_filter(box, link->column), column->ncodes);
}

static Axis
slice_tokens(const Plan *plan, const Link *link, const Key *key, const float *weights)
{
	const Question *question = plan->question;
	const Column *column = &plan->model->encoding->columns[link->column];
	const Tokens *tokens = &link->tokens;
	int *slice_after = HOST_ARRAY(plan->scratch, int, key != NULL ? key->nlabels : 1);
	size_t stride = 1;
	int count = 0;
	Axis axis = {
		.is_measure = link->column == question->measure,
		.starts = HOST_ARRAY(plan->scratch, int, tokens->count + 1),
		.slices = HOST_ARRAY(plan->scratch, Slice, key ? column->ncodes : (Code) tokens->count),
	};

	for (int i = question->nkeys - 1; key != NULL && &question->keys[i] != key; i--)
		stride *= question->keys[i].nlabels;
	for (int token = 0; token < tokens->count; token++)
	{
		Code end = tokens->starts[token + 1];
		double passing = 0;

		for (Code code = tokens->starts[token]; code < end; code++)
			passing += weights[code] * (double) column->counts[code];
		for (Code code = tokens->starts[token]; code < end && passing > 0; code++)
		{
			double rows = weights[code] * (double) column->counts[code] / passing;
			double mean = axis.is_measure ? question->means[code] : 0;
			uint32_t label = key != NULL ? key->labels[code] : 0;

			if (rows == 0)
				continue;
			if (slice_after[label] <= axis.starts[token])
				slice_after[label] = ++count;

			Slice *slice = &axis.slices[slice_after[label] - 1];

			slice->group = label * stride;
			slice->rows += rows;
			slice->sum += rows * mean;
			slice->sum_squares += rows * mean * mean;
		}
		axis.starts[token + 1] = count;
	}
	return axis;
}

/* A sum may rest on a few large values, so half the paths go by size. */
static float *
emphasize_size(Host *scratch, const Step *step, const Axis *axis, int ntokens)
{
	float *emphasis = HOST_ARRAY(scratch, float, ntokens);
	double *sizes = HOST_ARRAY(scratch, double, ntokens);
	double rows = 0;
	double total = 0;

	for (int token = 0; token < ntokens; token++)
	{
		double passing = (double) step->marginal[token] * step->passing[token];

		for (int i = axis->starts[token]; i < axis->starts[token + 1]; i++)
			sizes[token] += fabs(axis->slices[i].sum);
		rows += passing;
		total += passing * sizes[token];
	}
	for (int token = 0; token < ntokens; token++)
		emphasis[token] = isnormal(total) ? (float) (1 + sizes[token] / total * rows) : 1;
	return emphasis;
}

/* Adds a step for a link, unless the question is the same whatever its value. */
static void
plan_link(Plan *plan, int index)
{
	const Question *question = plan->question;
	const Encoding *encoding = plan->model->encoding;
	const Link *link = &((const Made *) plan->model->state)->links[index];
	const Column *column = &encoding->columns[link->column];
	const Tokens *tokens = &link->tokens;
	const Key *key = NULL;

	for (int i = 0; i < question->nkeys; i++)
		if (question->keys[i].column == link->column)
			key = &question->keys[i];

	Step step = {index, .even = key != NULL, .traced = key || link->column == question->measure};
	bool matters = step.traced;

	if (!matters && box_filter(question->box, link->column) == NULL)
		return;

	float *weights = code_weights(plan->scratch, question->box, link, column);

	step.passing = HOST_ARRAY(plan->scratch, float, tokens->count);
	step.marginal = HOST_ARRAY(plan->scratch, float, tokens->count);
	for (int token = 0; token < tokens->count; token++)
	{
		double rows = 0;
		double passing = 0;

		for (Code code = tokens->starts[token]; code < tokens->starts[token + 1]; code++)
		{
			if (key != NULL && key->labels[code] == NO_LABEL)
				weights[code] = 0;
			rows += (double) column->counts[code];
			passing += weights[code] * (double) column->counts[code];
		}
		step.marginal[token] = (float) (rows / (double) encoding->rows);
		step.passing[token] = rows > 0 ? (float) (passing / rows) : 0;
		matters |= passing < rows;
	}
	if (step.traced)
	{
		Axis *axis = &plan->axes[plan->naxes++];

		*axis = slice_tokens(plan, link, key, weights);
		if (axis->is_measure)
			step.emphasis = emphasize_size(plan->scratch, &step, axis, tokens->count);
	}
	if (matters)
		plan->steps[plan->nsteps++] = step;
}

/* Shares out `part` among the slices of each axis's token, from this axis on. */
static void
add_to_groups(const Plan *plan, const Axis *axis, Slice part)
{
	if (axis == plan->axes + plan->naxes)
	{
		Partial *group = &plan->groups[part.group];

		group->rows += part.rows;
		group->sum += part.sum;
		group->sum_squares += part.sum_squares;
		return;
	}
	for (int i = axis->starts[axis->token]; i < axis->starts[axis->token + 1]; i++)
	{
		const Slice *slice = &axis->slices[i];

		/* Only the measure's slices have sums, so one term of each sum is zero. */
		add_to_groups(plan, axis + 1,
					  (Slice){part.group + slice->group, part.rows * slice->rows,
							  part.sum * slice->rows + part.rows * slice->sum,
							  part.sum_squares * slice->rows + part.rows * slice->sum_squares});
	}
}

/* Adds a path's share of the table at each token of the last step, and returns their sum. */
VECTORIZED static double
add_path(double *shares, const Path *path, int ntokens)
{
	double total = 0;

#pragma omp simd reduction(+ : total)
	for (int token = 0; token < ntokens; token++)
	{
		shares[token] += path->weight * path->chances[token];
		total += path->weight * path->chances[token];
	}
	return total;
}

static double
total_share(Host *scratch, const Path *paths, int npaths, int ntokens)
{
	double *shares = HOST_ARRAY(scratch, double, ntokens);
	double total = 0;

	for (int i = 0; i < npaths; i++)
		total += add_path(shares, &paths[i], ntokens);
	return total;
}

/* No more rows can pass all the steps than the counts say pass any one. */
static double
largest_share(const Plan *plan)
{
	const Made *made = plan->model->state;
	double largest = 1;

	for (const Step *step = plan->steps; step < plan->steps + plan->nsteps; step++)
		largest = LESSER(largest, step_share(made, step));
	return largest;
}

/* Adds paths that all have the same trace, and clears `shares` again. */
static void
add_paths(Plan *plan, const Path *paths, int count, double *shares, int ntokens)
{
	bool ends_on_axis = plan->steps[plan->nsteps - 1].traced;
	uint64_t trace = paths->trace;
	double total = 0;

	for (int i = plan->naxes - 1 - ends_on_axis; i >= 0; i--, trace >>= TOKEN_BITS)
		plan->axes[i].token = (int) (trace % MAX_TOKENS);
	for (int i = 0; i < count; i++)
		total += add_path(shares, &paths[i], ntokens);
	if (!ends_on_axis)
		add_to_groups(plan, plan->axes, (Slice){.rows = total * plan->rows});
	for (int token = 0; token < ntokens && ends_on_axis; token++)
	{
		plan->axes[plan->naxes - 1].token = token;
		add_to_groups(plan, plan->axes, (Slice){.rows = shares[token] * plan->rows});
		shares[token] = 0;
	}
}

/* Ties are broken, so that sums are taken in the same order under any qsort. */
static int
compare_traces(const void *left, const void *right)
{
	const Path *a = left;
	const Path *b = right;

	return a->trace != b->trace ? COMPARE(a->trace, b->trace) : COMPARE(a->weight, b->weight);
}

void
made_tabulate(Host *scratch, const Model *model, const Question *question, Partial *groups)
{
	const Made *made = model->state;
	Plan plan = {scratch, model, question, .steps = HOST_ARRAY(scratch, Step, made->nlinks),
				 .groups = groups};

	if (model->encoding->rows == 0)
		return;
	for (int i = 0; i < made->nlinks; i++)
		plan_link(&plan, i);
	if (plan.nsteps == 0)
	{
		groups->rows += (double) model->encoding->rows;
		return;
	}

	int ntokens = made->links[plan.steps[plan.nsteps - 1].link].tokens.count;
	double *shares = HOST_ARRAY(scratch, double, ntokens);
	Path *paths = NULL;
	int npaths = paths_follow(scratch, made, plan.steps, plan.nsteps, &paths);
	double total = total_share(scratch, paths, npaths, ntokens);
	double largest = largest_share(&plan);

	plan.rows = (double) model->encoding->rows * (total > largest ? largest / total : 1);
	if (plan.naxes > 0 && npaths > 0)
		qsort(paths, npaths, sizeof(Path), compare_traces);
	for (int first = 0, end = 0; first < npaths; first = end)
	{
		while (end < npaths && paths[end].trace == paths[first].trace)
			end++;
		add_paths(&plan, paths + first, end - first, shares, ntokens);
		host_check(scratch);
	}
}

double
made_belief(Host *scratch, const Model *model, const Box *box)
{
	const Made *made = model->state;
	Step *steps = HOST_ARRAY(scratch, Step, box->nfilters);
	int nsteps = 0;
	int ntokens = 0;

	for (int i = 0; i < made->nlinks; i++)
	{
		const Link *link = &made->links[i];
		const Code *starts = link->tokens.starts;

		if (box_filter(box, link->column) == NULL)
			continue;
		ntokens = link->tokens.count;

		float *weights = code_weights(scratch, box, link, &model->encoding->columns[link->column]);
		float *passing = HOST_ARRAY(scratch, float, ntokens);

		/* The network cannot tell the codes of a token apart. */
		for (int token = 0; token < ntokens; token++)
			for (Code code = starts[token]; code < starts[token + 1]; code++)
				passing[token] += weights[code] / (float) (starts[token + 1] - starts[token]);
		steps[nsteps++] = (Step){.link = i, .passing = passing};
	}
	if (nsteps == 0)
		return 1;

	Path *paths = NULL;
	int npaths = paths_follow(scratch, made, steps, nsteps, &paths);

	return fmin(total_share(scratch, paths, npaths, ntokens), 1);
}
