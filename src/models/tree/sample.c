/*
 * Synthetic rows: draw a group of cells, and then each column from the group's histogram.
 *
 * Cells are so small that drawing from one would often put a real row back together.  A group is a
 * cell as it was before the splits that training found to do so (copies.h).
 */
#include "models/tree/tree.h"

#include <math.h>
#include <stdlib.h>

#include "core/lottery.h"
#include "core/numeric.h"
#include "models/tree/gain.h"

#define GROUPS_AHEAD 4

/* A bucket in a group's histogram.  The guides (Chen and Asau 1974) make a draw one memory read. */
typedef struct Bar
{
	uint32_t bucket;
	float up_to;    /* the group's share in this bar and those before it */
	uint32_t guide; /* in the ith of n bars: the bar at quantile i / n */
} Bar;

/* One column's histograms, group after group, of the rows that pass. */
typedef struct Histograms
{
	double *codes_below; /* [ncodes + 1] the table's passing rows */
	double *passing;     /* by bucket: the share of its rows; NULL without a filter */
	uint32_t *starts;    /* [ngroups + 1] */
	Bar *bars;
	uint32_t capacity;
} Histograms;

/* Column `to` may take its quantile from column `from`. */
typedef struct Tie
{
	int from;
	int to;
	float *strengths; /* by group, from -1 to 1 */
} Tie;

/* The shares of one group's rows that a NullRule lines up. */
typedef struct Lineup
{
	float nulls;
	float leading; /* with the leader's code */
} Lineup;

typedef struct TreeSampler
{
	Sampler sampler;
	Host *host;
	const Tree *tree;
	double share;
	double *cell_rows; /* that pass */
	uint32_t ngroups;
	uint32_t *group_of; /* by cell */
	int32_t *first;     /* by group: a cell that has passing rows, or -1 */
	int32_t *next;      /* by cell: another of its group */
	double *groups_below;
	Histograms *columns;
	Lineup **lineups; /* [null rules][ngroups] */
	int nties;
	Tie ties[MOST_LINKS];
	double (*quantiles)[MOST_DRAWS]; /* by column, of the batch being drawn */
} TreeSampler;

/* The cell whose rows this one's were split from, or would have joined but for a new code. */
static uint32_t
parent_cell(const Tree *tree, uint32_t cell)
{
	return cell > tree->nsplits ? cell - tree->nsplits - 1 : tree->splits[cell - 1].cell;
}

/* A group is named after its first cell.  One that deletes have left too small joins its parent. */
static void
form_groups(TreeSampler *sampler)
{
	const Tree *tree = sampler->tree;
	int64_t *rows = HOST_ARRAY(sampler->host, int64_t, tree->ncells);
	uint32_t *group_of = sampler->group_of = HOST_ARRAY(sampler->host, uint32_t, tree->ncells);
	uint32_t last_used = 0;

	for (uint32_t cell = tree->ncells - 1; cell > 0; cell--)
	{
		bool is_new = cell > tree->nsplits;
		uint32_t parent = parent_cell(tree, cell);
		bool is_weak = (is_new ? parent : cell) > tree->nstrong;

		if (is_new && is_weak)
			parent = parent_cell(tree, parent) + tree->nsplits + 1;
		rows[cell] += tree->cells[cell].rows;
		group_of[cell] = is_weak || rows[cell] < LEAST_CELL_ROWS ? parent : cell;
		if (group_of[cell] != cell)
			rows[parent] += rows[cell];
		else
			last_used = GREATER(last_used, cell);
	}
	for (uint32_t cell = 1; cell < tree->ncells; cell++)
		group_of[cell] = group_of[group_of[cell]];
	sampler->ngroups = last_used + 1;
}

static double
passing_rows(const TreeSampler *sampler, const Cell *cell, int column)
{
	const double *passing = sampler->columns[column].passing;
	Cursor cursor = cell_cursor(cell, column, sampler->tree->buckets[column].count);
	double rows = 0;

	if (passing == NULL)
		return cell->rows;
	while (cursor_next(&cursor))
		rows += cursor.count * passing[cursor.bucket];
	return rows;
}

static void
weigh_codes(TreeSampler *sampler, int index, const ColumnFilter *filter)
{
	const Column *column = &sampler->tree->encoding->columns[index];
	const Buckets *buckets = &sampler->tree->buckets[index];
	Histograms *histograms = &sampler->columns[index];
	double *below = histograms->codes_below = filter_rows_below(sampler->host, filter, column);

	if (filter == NULL)
		return;
	histograms->passing = HOST_ARRAY(sampler->host, double, buckets->count);
	for (uint32_t i = 0; i < buckets->count; i++)
		histograms->passing[i] =
			passing_share(column, below, buckets->edges[i], buckets->edges[i + 1]);
}

static void
weigh_cells(TreeSampler *sampler, const Box *box)
{
	const Tree *tree = sampler->tree;
	double *below = sampler->groups_below = HOST_ARRAY(sampler->host, double, sampler->ngroups + 1);

	sampler->cell_rows = HOST_ARRAY(sampler->host, double, tree->ncells);
	sampler->first = HOST_ARRAY(sampler->host, int32_t, sampler->ngroups);
	sampler->next = HOST_ARRAY(sampler->host, int32_t, tree->ncells);
	for (uint32_t group = 0; group < sampler->ngroups; group++)
		sampler->first[group] = -1;
	for (uint32_t i = 0; i < tree->ncells; i++)
	{
		const Cell *cell = &tree->cells[i];
		uint32_t group = sampler->group_of[i];
		double rows = cell->rows;

		for (int j = 0; j < box->nfilters && rows > 0; j++)
			rows *= passing_rows(sampler, cell, box->filters[j].column) / cell->rows;
		if (rows <= 0)
			continue;
		sampler->cell_rows[i] = rows;
		sampler->next[i] = sampler->first[group];
		sampler->first[group] = (int32_t) i;
		below[group + 1] += rows;
	}
	for (uint32_t group = 0; group < sampler->ngroups; group++)
		below[group + 1] += below[group];
	sampler->share = LESSER(below[sampler->ngroups] / (double) tree->encoding->rows, 1);
}

/* Adds the shares of a group's rows to `rows`, by bucket, and sets a bit of `touched` for each. */
static void
gather_group(const TreeSampler *sampler, uint32_t group, int column, double *rows,
			 uint64_t *touched)
{
	const Tree *tree = sampler->tree;
	const double *passing = sampler->columns[column].passing;
	double group_rows = sampler->groups_below[group + 1] - sampler->groups_below[group];

	for (int32_t i = sampler->first[group]; i >= 0 && group_rows > 0; i = sampler->next[i])
	{
		Cursor cursor = cell_cursor(&tree->cells[i], column, tree->buckets[column].count);
		double scale =
			sampler->cell_rows[i] / group_rows / passing_rows(sampler, &tree->cells[i], column);

		while (cursor_next(&cursor))
		{
			double share = passing != NULL ? passing[cursor.bucket] : 1;

			rows[cursor.bucket] += scale * cursor.count * share;
			touched[cursor.bucket / 64] |= (uint64_t) (share > 0) << cursor.bucket % 64;
		}
	}
}

static void
append_bar(Host *host, Histograms *histograms, uint32_t at, uint32_t bucket, float up_to)
{
	if (at == histograms->capacity)
	{
		histograms->capacity = 2 * at + 256;
		histograms->bars = host_grow(host, histograms->bars, at, histograms->capacity, sizeof(Bar));
	}
	histograms->bars[at].bucket = bucket;
	histograms->bars[at].up_to = up_to;
}

/* Each bar marks the first guide that lies past it, which takes no search.  They start as 0. */
static void
set_guides(Bar *bars, uint32_t first, uint32_t end)
{
	uint32_t count = end - first;
	uint32_t guide = first;

	bars[end - 1].up_to = INFINITY;
	for (uint32_t at = first; at + 1 < end; at++)
	{
		double place = (double) bars[at].up_to * count;

		if (place <= count - 1)
			bars[first + (uint32_t) place + ((uint32_t) place < place)].guide = at + 1;
	}
	for (uint32_t i = first; i < end; i++)
		bars[i].guide = guide = GREATER(guide, bars[i].guide);
}

static void
merge_histograms(TreeSampler *sampler, int column)
{
	Host *host = sampler->host;
	Histograms *histograms = &sampler->columns[column];
	uint32_t nwords = sampler->tree->buckets[column].count / 64 + 1;
	double *rows = HOST_ARRAY(host, double, (size_t) nwords * 64);
	uint64_t *touched = HOST_ARRAY(host, uint64_t, nwords);
	uint32_t count = 0;

	histograms->starts = HOST_ARRAY(host, uint32_t, sampler->ngroups + 1);
	for (uint32_t group = 0; group < sampler->ngroups; group++)
	{
		double share = 0;
		int32_t coming = sampler->first[LESSER(group + GROUPS_AHEAD, sampler->ngroups - 1)];

		if (coming >= 0)
			__builtin_prefetch(cell_cursor(&sampler->tree->cells[coming], column, 0).at);
		gather_group(sampler, group, column, rows, touched);
		for (uint32_t word = 0; word < nwords && sampler->first[group] >= 0; word++)
			for (; touched[word] != 0; touched[word] &= touched[word] - 1)
			{
				uint32_t bucket = word * 64 + (uint32_t) __builtin_ctzll(touched[word]);

				append_bar(host, histograms, count++, bucket, (float) (share += rows[bucket]));
				rows[bucket] = 0;
			}
		histograms->starts[group + 1] = count;
		if (count > histograms->starts[group])
			set_guides(histograms->bars, histograms->starts[group], count);
		else if (sampler->groups_below[group + 1] > sampler->groups_below[group])
			sampler->share = 0; /* the cells' bytes contradict their row counts */
	}
	host->release(host, rows);
	host->release(host, touched);
	host_check(host);
}

static void
add_tie(TreeSampler *sampler, const Link *link, int from, int to)
{
	float *strengths = HOST_ARRAY(sampler->host, float, sampler->ngroups);
	const double *below = sampler->groups_below;

	for (uint32_t cell = 0; cell <= sampler->tree->nsplits; cell++)
	{
		uint32_t group = sampler->group_of[cell];

		if (below[group + 1] > below[group])
			strengths[group] += (float) (sampler->cell_rows[cell] * link->strengths[cell] /
										 FULL_STRENGTH / (below[group + 1] - below[group]));
	}
	sampler->ties[sampler->nties++] = (Tie){from, to, strengths};
}

/* Grows a forest from the strongest links, so that no column follows two others. */
static void
tie_columns(TreeSampler *sampler)
{
	const Links *links = &sampler->tree->links;
	bool tied[MAX_COLUMNS] = {0};

	for (;;)
	{
		const Link *best = NULL;
		int best_ends = -1;

		for (const Link *link = links->items; link < links->items + links->count; link++)
		{
			int ends = tied[link->columns[0]] + tied[link->columns[1]];

			if (ends < 2 && ends > best_ends)
			{
				best = link;
				best_ends = ends;
			}
		}
		if (best == NULL)
			return;

		bool from = tied[best->columns[1]];

		add_tie(sampler, best, best->columns[from], best->columns[!from]);
		tied[best->columns[0]] = tied[best->columns[1]] = true;
	}
}

/* Of all the cells' rows, so that a filter on the leader carries over to the NULLs. */
static Lineup *
plan_lineups(const TreeSampler *sampler, const NullRule *rule)
{
	const Tree *tree = sampler->tree;
	const Buckets *buckets = &tree->buckets[rule->leader];
	const double *below = sampler->groups_below;
	const Histograms *follower = &sampler->columns[rule->column];
	Lineup *lineups = HOST_ARRAY(sampler->host, Lineup, sampler->ngroups);

	for (uint32_t group = 0; group < sampler->ngroups; group++)
	{
		uint32_t first = follower->starts[group];

		if (first < follower->starts[group + 1] && follower->bars[first].bucket == NULL_CODE)
			lineups[group].nulls = follower->bars[first].up_to;
	}
	for (uint32_t i = 0; i < tree->ncells; i++)
	{
		Cursor cursor = cell_cursor(&tree->cells[i], rule->leader, buckets->count);
		uint32_t group = sampler->group_of[i];

		while (sampler->cell_rows[i] > 0 && below[group + 1] > below[group] &&
			   cursor_next(&cursor) && cursor.bucket <= buckets->of[rule->code])
			if (cursor.bucket == buckets->of[rule->code])
				lineups[group].leading +=
					(float) (sampler->cell_rows[i] * cursor.count / tree->cells[i].rows /
							 (below[group + 1] - below[group]));
	}
	return lineups;
}

/* Where the search for a quantile starts.  The histogram must not be empty. */
static inline const Bar *
guiding_bar(const Histograms *histograms, uint32_t group, double quantile)
{
	uint32_t count = histograms->starts[group + 1] - histograms->starts[group];

	return histograms->bars + histograms->starts[group] +
		   LESSER((uint32_t) (quantile * count), count - 1);
}

/* The first two steps nearly always suffice, and have no branch to mispredict. */
static inline uint32_t
bucket_from(const Bar *bar, double quantile)
{
	bar += bar->up_to <= quantile;
	bar += bar->up_to <= quantile;
	while (bar->up_to <= quantile)
		bar++;
	return bar->bucket;
}

static inline Code
draw_in_bucket(const TreeSampler *sampler, int column, uint32_t bucket, Random *random)
{
	const Buckets *buckets = &sampler->tree->buckets[column];

	if (buckets->count == buckets->ncodes)
		return bucket;
	return lottery_pick(sampler->columns[column].codes_below, buckets->edges[bucket],
						buckets->edges[bucket + 1], random_unit(random));
}

/* Lines the NULLs up with the leader's code or against it, which keeps the share of each. */
static void
follow_leader(const TreeSampler *sampler, int index, uint32_t group, Random *random, Code *codes)
{
	const NullRule *rule = &sampler->tree->nulls.items[index];
	const Histograms *histograms = &sampler->columns[rule->column];
	const uint32_t *bucket_of = sampler->tree->buckets[rule->leader].of;
	double nulls = sampler->lineups[index][group].nulls;

	if (nulls <= 0 || nulls >= 1 || random_below(random, FULL_STRENGTH) >= abs(rule->strength))
		return;

	double leading = sampler->lineups[index][group].leading;
	double place = bucket_of[codes[rule->leader]] == bucket_of[rule->code]
					   ? random_unit(random) * leading
					   : 1 - random_unit(random) * (1 - leading);

	if ((rule->strength > 0 ? place : 1 - place) < nulls)
		codes[rule->column] = NULL_CODE;
	else if (codes[rule->column] == NULL_CODE)
	{
		double quantile = nulls + random_unit(random) * (1 - nulls);
		const Bar *bar = histograms->bars + guiding_bar(histograms, group, quantile)->guide;

		codes[rule->column] =
			draw_in_bucket(sampler, rule->column, bucket_from(bar, quantile), random);
	}
}

static void
draw_quantiles(const TreeSampler *sampler, const uint32_t *groups, int count, Random *random)
{
	for (int i = 0; i < sampler->tree->encoding->ncolumns; i++)
		for (int row = 0; row < count; row++)
			sampler->quantiles[i][row] = random_unit(random);
	for (const Tie *tie = sampler->ties; tie < sampler->ties + sampler->nties; tie++)
		for (int row = 0; row < count; row++)
		{
			float strength = tie->strengths[groups[row]];
			double from = sampler->quantiles[tie->from][row];
			double choices[] = {sampler->quantiles[tie->to][row], strength > 0 ? from : 1 - from};

			sampler->quantiles[tie->to][row] = choices[random_unit(random) < fabsf(strength)];
		}
}

/* The histograms outgrow the caches, so each step is taken for all rows, whose reads overlap. */
static void
draw_column(const TreeSampler *sampler, int column, const uint32_t *groups, Random *random,
			Rows *rows)
{
	const Histograms *histograms = &sampler->columns[column];
	const double *quantiles = sampler->quantiles[column];
	const Bar *bars[MOST_DRAWS];
	uint32_t buckets[MOST_DRAWS];
	int64_t count = rows->count;

	for (int row = 0; row < count; row++)
		__builtin_prefetch(bars[row] = guiding_bar(histograms, groups[row], quantiles[row]));
	for (int row = 0; row < count; row++)
		__builtin_prefetch(bars[row] = histograms->bars + bars[row]->guide);
	for (int row = 0; row < count; row++)
		buckets[row] = bucket_from(bars[row], quantiles[row]);
	for (int row = 0; row < count; row++)
		rows_at(rows, row)[column] = draw_in_bucket(sampler, column, buckets[row], random);
}

static void
draw(Sampler *base, Random *random, Draws *draws)
{
	const TreeSampler *sampler = (TreeSampler *) base;
	const Tree *tree = sampler->tree;
	int count = (int) draws->rows.count;
	uint32_t groups[MOST_DRAWS];

	for (int row = 0; row < count; row++)
		draws->weights[row] = sampler->share;
	if (sampler->share <= 0)
		return;
	for (int row = 0; row < count; row++)
		groups[row] = lottery_pick(sampler->groups_below, 0, sampler->ngroups, random_unit(random));
	draw_quantiles(sampler, groups, count, random);
	for (int i = 0; i < tree->encoding->ncolumns; i++)
		draw_column(sampler, i, groups, random, &draws->rows);
	for (int i = 0; i < tree->nulls.count; i++)
		for (int row = 0; row < count; row++)
			follow_leader(sampler, i, groups[row], random, rows_at(&draws->rows, row));
}

Sampler *
tree_sample(Host *scratch, const Model *model, const Box *box)
{
	TreeSampler *sampler = HOST_NEW(scratch, TreeSampler);
	int ncolumns = model->encoding->ncolumns;

	*sampler = (TreeSampler){.sampler = {draw},
							 .host = scratch,
							 .tree = model->state,
							 .columns = HOST_ARRAY(scratch, Histograms, ncolumns)};
	sampler->quantiles = host_array(scratch, ncolumns, sizeof(*sampler->quantiles));
	for (int i = 0; i < ncolumns; i++)
		weigh_codes(sampler, i, box_filter(box, i));
	form_groups(sampler);
	weigh_cells(sampler, box);
	for (int i = 0; i < ncolumns; i++)
		merge_histograms(sampler, i);
	tie_columns(sampler);

	const NullRules *nulls = &sampler->tree->nulls;

	sampler->lineups = HOST_ARRAY(scratch, Lineup *, nulls->count);
	for (int i = 0; i < nulls->count; i++)
		sampler->lineups[i] = plan_lineups(sampler, &nulls->items[i]);
	return &sampler->sampler;
}
