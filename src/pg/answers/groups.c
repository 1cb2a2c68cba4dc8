#include "postgres.h"

#include "pg/answers/groups.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"

#include "core/numeric.h"
#include "metrics/distribution.h"
#include "pg/filter/probe.h"

/* The groups' rows with a column's sums, kept for the aggregates that need the same. */
typedef struct Tabulation
{
	const Filter *filter;
	int measure;
	Crosstab table;
} Tabulation;

/* These keep a number's size. */
static const Oid widening_casts[] = {
	F_INT4_INT2,   F_INT8_INT2,   F_INT8_INT4,   F_NUMERIC_INT2,   F_NUMERIC_INT4, F_NUMERIC_INT8,
	F_FLOAT8_INT2, F_FLOAT8_INT4, F_FLOAT8_INT8, F_FLOAT8_NUMERIC, F_FLOAT8_FLOAT4};

static int
widened_column(const Shape *shape, Node *expression)
{
	int column = plain_column(shape, expression, 1);

	for (size_t i = 0; column < 0 && IsA(expression, FuncExpr) && i < lengthof(widening_casts); i++)
		if (((FuncExpr *) expression)->funcid == widening_casts[i])
			return widened_column(shape, linitial(((FuncExpr *) expression)->args));
	return column;
}

/* The column whose codes stand for the measure's values as they are, or -1. */
static int
measured_column(const ModelView *view, const Aggregation *aggregation)
{
	const Shape *shape = view->shape;
	bool keeps_type = aggregation->summary == SUMMARY_PERCENTILE_DISC;
	int column = keeps_type ? plain_column(shape, aggregation->measure, 1)
							: widened_column(shape, aggregation->measure);

	if (column < 0 || exprCollation(aggregation->measure) != shape->columns[column].type.collation)
		return -1;

	/* Hash bins have no order. */
	return keeps_type && shape->columns[column].type.scale == SCALE_NONE ? -1 : column;
}

/* The column that the model can sum for the aggregation in one step, or NO_MEASURE. */
static int
summed_column(const ModelView *view, const Aggregation *aggregation)
{
	Summary summary = aggregation->summary;
	bool adds_up = summary == SUMMARY_COUNT || summary == SUMMARY_SUM || summary == SUMMARY_AVG;
	int column = adds_up && aggregation->measure != NULL ? measured_column(view, aggregation) : -1;

	return column >= 0 ? column : NO_MEASURE;
}

void
groups_require_fraction(double fraction)
{
	if (!(fraction >= 0 && fraction <= 1))
		ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
				errmsg("a percentile's fraction must be between 0 and 1"),
				errhint("Give 0.95 for the 95th percentile."));
}

bool
groups_can_aggregate(const ModelView *view, const Aggregation *aggregation, Refusal *refusal)
{
	return aggregation->measure == NULL || measured_column(view, aggregation) >= 0 ||
		   labels_can_group(view, list_make1(aggregation->measure), refusal);
}

static bool
has_nulls(const Groups *groups, int column)
{
	return groups->view->pending->encoding->columns[column].counts[NULL_CODE] > 0;
}

/* By the groups' keys, and then by `last` unless it is NULL. */
static Crosstab
cross(const Groups *groups, Host *host, const Filter *filter, Request request, const Labels *last)
{
	const Labelling *labellings[MAX_KEYS];
	bool is_calibrated = groups->confidence > 0 && groups->confidence < 1;
	int count = 0;

	for (; count < list_length(groups->keys); count++)
		labellings[count] = &groups->labels[count]->labelling;
	if (last != NULL)
		labellings[count++] = &last->labelling;
	request.filter = filter != NULL ? *filter : groups->filter;
	request.wants_bounds = groups->confidence == 1;
	request.wants_variance |= is_calibrated;

	Crosstab table = crosstab_compute(host, groups->view->pending, request, labellings, count);

	for (size_t i = 0; is_calibrated && groups->is_grouped && i < table.count; i++)
		calibration_doubt_group(groups->view->pending->model, &table.items[i].partial);
	return table;
}

/* Only the latest is kept, which bounds the memory of a query with many aggregates. */
static Crosstab
tabulate(Groups *groups, const Filter *filter, int measure)
{
	Tabulation *latest = groups->latest;

	if (latest == NULL)
		latest = groups->latest = HOST_NEW(groups->scratch, Tabulation);
	else if (latest->filter == filter && latest->measure == measure)
		return latest->table;
	else
		groups->scratch->release(groups->scratch, latest->table.items);
	*latest =
		(Tabulation){filter, measure,
					 cross(groups, groups->scratch, filter, (Request){.measure = measure}, NULL)};
	return latest->table;
}

void
groups_find(Groups *groups, const Aggregation *next)
{
	int measure = next != NULL ? summed_column(groups->view, next) : NO_MEASURE;

	for (int i = 0; i < list_length(groups->keys); i++)
		groups->labels[i] =
			labels_of(groups->scratch, groups->view, groups->filter, list_nth(groups->keys, i));

	Crosstab table = tabulate(
		groups, NULL, measure != NO_MEASURE && !has_nulls(groups, measure) ? measure : NO_MEASURE);

	groups->items = HOST_ARRAY(groups->scratch, Combined, table.count + 1);
	for (size_t i = 0; i < table.count; i++)
		if (!groups->is_grouped || groups->confidence == 1 || table.items[i].partial.rows >= 0.5)
			groups->items[groups->count++] = table.items[i];
	if (!groups->is_grouped)
		groups->count = 1;
}

const Label *
groups_key(const Groups *groups, size_t group, int key)
{
	uint64 index = groups->items[group].index;

	for (int i = list_length(groups->keys) - 1; i > key; i--)
		index /= groups->labels[i]->labelling.nlabels;
	return &groups->labels[key]->items[index % groups->labels[key]->labelling.nlabels];
}

/* The measure's rows as a whole number: at most the group's, and all if none can be left out. */
static double
counted_rows(const Groups *groups, size_t group, double rows, bool takes_all)
{
	double all = round(groups->items[group].partial.rows);

	return takes_all && rows > 0 ? all : fmin(round(rows), all);
}

static void
set_bounds(Figure *figure, Bounds bounds)
{
	figure->has_bounds = true;
	figure->bounds = (Bounds){isnan(bounds.low) ? -INFINITY : bounds.low,
							  isnan(bounds.high) ? INFINITY : bounds.high};
	if (figure->is_null)
		return;

	/* In SQL NaN is the greatest number. */
	figure->bounds.low = fmin(figure->bounds.low, figure->number);
	if (!(figure->number <= figure->bounds.high))
		figure->bounds.high = figure->number;
}

/* An estimate of no rows is NULL, but has an interval as long as there may be some. */
static bool
wants_bounds(const Groups *groups, const Figure *figure, const Partial *partial)
{
	if (groups->confidence == 0 || !figure->is_null)
		return groups->confidence > 0;
	return calibration_interval(groups->view->pending->model, partial, STATISTIC_COUNT, NO_MEASURE,
								groups->confidence)
			   .high > 0;
}

static Figure
figure_of_sums(const Groups *groups, Summary summary, int measure, const Partial *partial,
			   double rows)
{
	Statistic statistic = summary == SUMMARY_COUNT ? STATISTIC_COUNT
						  : summary == SUMMARY_SUM ? STATISTIC_SUM
												   : STATISTIC_AVG;
	Figure figure = {.is_null = summary != SUMMARY_COUNT && rows == 0, .number = rows};

	if (!figure.is_null && summary != SUMMARY_COUNT)
		figure.number = summary == SUMMARY_SUM ? partial_whole_sum(partial, rows)
											   : partial->sum / partial->rows;
	if (wants_bounds(groups, &figure, partial))
		set_bounds(&figure, calibration_interval(groups->view->pending->model, partial, statistic,
												 measure, groups->confidence));
	return figure;
}

static void
aggregate_sums(Groups *groups, const Aggregation *aggregation, int measure, Figure *figures)
{
	bool takes_all =
		aggregation->filter == NULL && (measure == NO_MEASURE || !has_nulls(groups, measure));
	Crosstab table = aggregation->filter == NULL && measure == NO_MEASURE
						 ? (Crosstab){groups->count, groups->items}
						 : tabulate(groups, aggregation->filter, measure);
	size_t at = 0;

	for (size_t i = 0; i < groups->count; i++)
	{
		Partial partial = {0};

		while (at < table.count && table.items[at].index < groups->items[i].index)
			at++;
		if (at < table.count && table.items[at].index == groups->items[i].index)
			partial = table.items[at].partial;
		figures[i] = figure_of_sums(groups, aggregation->summary, measure, &partial,
									counted_rows(groups, i, partial.rows, takes_all));
	}
}

/* One level for each label, before any rows are known. */
static Level *
describe_labels(const Groups *groups, Host *host, const Labels *labels)
{
	const Column *column = &groups->view->pending->encoding->columns[labels->labelling.column];
	Level *levels = HOST_ARRAY(host, Level, labels->labelling.nlabels);
	ColumnType type;
	bool has_size = type_describe(labels->type, -1, InvalidOid, &type) && type.scale != SCALE_NONE;

	for (uint32 i = 0; i < labels->labelling.nlabels; i++)
	{
		const Label *label = &labels->items[i];
		Level *level = &levels[i];
		Value value;

		*level = (Level){.label = i, .values = 1, .held = label->held};
		if (label->is_bin)
		{
			column_extent(column, label->code, &level->low, &level->high);
			level->mean = column_mean(column, label->code);
			level->values = column_distinct(column, label->code);
		}
		else if (has_size && !label->is_null)
		{
			type_to_value(type.oid, label->value, &value);
			level->low = level->mean = level->high = value.number;
		}
	}
	return levels;
}

static Level
fill_level(Level level, const Label *label, const Combined *item)
{
	const Stretch *stretch = &item->stretch;

	level.partial = &item->partial;
	if (!label->is_bin || !stretch->is_cut)
		return level;
	level.low = stretch->low;
	level.high = stretch->high;
	level.mean = stretch->low / 2 + stretch->high / 2;
	level.values *= stretch->share;
	level.held = fmax(level.held * stretch->share, item->partial.rows);
	return level;
}

static Datum
pick_value(const Groups *groups, const Aggregation *aggregation, const Labels *labels,
		   const Distribution *distribution)
{
	double number;
	const Label *label = &labels->items[distribution_pick(distribution, aggregation->fraction,
														  aggregation->descending, &number)
											->label];

	return label->is_bin ? type_at_position(
							   &groups->view->shape->columns[labels->labelling.column].type, number)
						 : label->value;
}

static Figure
figure_of_distribution(const Groups *groups, const Aggregation *aggregation, const Labels *labels,
					   const Distribution *distribution, double rows)
{
	Summary summary = aggregation->summary;
	bool of_sample = summary == SUMMARY_VAR_SAMP || summary == SUMMARY_STDDEV_SAMP;
	Figure figure = {0};

	if (summary == SUMMARY_COUNT || summary == SUMMARY_SUM || summary == SUMMARY_AVG)
		return figure_of_sums(groups, summary, NO_MEASURE, &distribution->total, rows);
	if (summary == SUMMARY_COUNT_DISTINCT)
		figure.number = fmin(fmax(round(distribution_distinct(distribution)), 1), rows);
	else if (rows == 0 || (of_sample && fmin(rows, round(distribution->total.rows)) < 2))
		figure.is_null = true;
	else if (summary == SUMMARY_PERCENTILE_DISC)
		figure.value = pick_value(groups, aggregation, labels, distribution);
	else if (summary == SUMMARY_PERCENTILE_CONT)
		figure.number = distribution_percentile(distribution, aggregation->descending
																  ? 1 - aggregation->fraction
																  : aggregation->fraction);
	else if (summary == SUMMARY_VAR_POP || summary == SUMMARY_VAR_SAMP)
		figure.number = distribution_variance(distribution, of_sample);
	else
		figure.number = sqrt(distribution_variance(distribution, of_sample));
	if (wants_bounds(groups, &figure, &distribution->total))
		set_bounds(&figure, (summary == SUMMARY_PERCENTILE_CONT
								 ? distribution_median_interval
								 : distribution_stddev_interval)(distribution, groups->confidence));
	return figure;
}

static void
aggregate_levels(Groups *groups, const Aggregation *aggregation, Figure *figures)
{
	const ModelView *view = groups->view;
	Host *arena = groups->scratch->open_arena(groups->scratch);
	Filter filter = aggregation->filter != NULL ? *aggregation->filter : groups->filter;
	int column = measured_column(view, aggregation);
	const Labels *labels = column >= 0 ? labels_of_column(arena, view, filter, column)
									   : labels_of(arena, view, filter, aggregation->measure);
	uint64 nlabels = labels->labelling.nlabels;
	bool takes_all =
		aggregation->filter == NULL && nlabels > 0 && !labels->items[nlabels - 1].is_null;
	Request request = {.measure = NO_MEASURE,
					   .wants_variance = aggregation->summary == SUMMARY_COUNT_DISTINCT};
	Crosstab table = cross(groups, arena, &filter, request, labels);
	const Level *described = describe_labels(groups, arena, labels);
	Level *levels = HOST_ARRAY(arena, Level, nlabels);
	const Combined *item = table.items;

	for (size_t i = 0; i < groups->count; i++)
	{
		uint64 first = groups->items[i].index * nlabels;
		size_t count = 0;

		CHECK_FOR_INTERRUPTS();
		for (; item < table.items + table.count && item->index < first + nlabels; item++)
		{
			uint64 label = item->index - first;

			if (item->index >= first && !labels->items[label].is_null)
				levels[count++] = fill_level(described[label], &labels->items[label], item);
		}

		Distribution distribution = distribution_of(view->pending->model, levels, count);

		figures[i] =
			figure_of_distribution(groups, aggregation, labels, &distribution,
								   counted_rows(groups, i, distribution.total.rows, takes_all));
	}
	arena->close_arena(arena);
}

Figure *
groups_aggregate(Groups *groups, const Aggregation *aggregation)
{
	Figure *figures = HOST_ARRAY(groups->scratch, Figure, groups->count);
	int measure = summed_column(groups->view, aggregation);

	if (aggregation->measure == NULL || measure != NO_MEASURE)
		aggregate_sums(groups, aggregation, measure, figures);
	else
		aggregate_levels(groups, aggregation, figures);
	return figures;
}
