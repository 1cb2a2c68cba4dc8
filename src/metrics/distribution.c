#include "metrics/distribution.h"

#include <math.h>

#include "core/numeric.h"
#include "models/pending.h"

/* Relative error of the arithmetic in certain bounds. */
#define BOUND_ROUNDING 1e-9

static inline const Level *
end_of(const Distribution *distribution)
{
	return distribution->levels + distribution->count;
}

/* An infinity or NaN decides a sum only if the group probably holds one. */
static double
summed_rows(const Level *level)
{
	return isfinite(level->mean) || level->partial->rows >= 0.5 ? level->partial->rows : 0;
}

Distribution
distribution_of(const Model *model, const Level *levels, size_t count)
{
	Distribution distribution = {model, count, levels};

	for (const Level *level = levels; level < levels + count; level++)
	{
		partial_merge(&distribution.total, level->partial);
		if (summed_rows(level) > 0)
			distribution.total.sum += summed_rows(level) * level->mean;
	}
	return distribution;
}

static double
whole_rows(const Distribution *distribution)
{
	return fmax(round(distribution->total.rows), 1);
}

/* The chance that a binomial or negative binomial count with this mean and variance is not 0. */
static double
presence(double mean, double variance)
{
	double dispersion = variance / mean;
	double exponent = fabs(dispersion - 1) < 1e-6 ? -1 : log(dispersion) / (1 - dispersion);

	return fmin(-expm1(mean * exponent), mean);
}

double
distribution_distinct(const Distribution *distribution)
{
	double distinct = 0;

	for (const Level *level = distribution->levels; level < end_of(distribution); level++)
	{
		double rows = level->partial->rows;
		double share = fmin(rows / level->held, 1);

		if (rows <= 0)
			continue;
		if (level->values > 1)
			distinct += level->values * (1 - pow(1 - share, level->held / level->values));
		else if (distribution->model->kind->has_bounds)
			distinct += presence(rows, level->partial->variance);
		else
			distinct += presence(rows, rows * (1 - share));
	}
	return fmin(distinct, distribution->total.rows);
}

/* The level that has so many rows before a place in it, and how far through it that place is. */
static const Level *
level_at(const Distribution *distribution, double rows, double *through)
{
	const Level *found = distribution->levels;

	*through = 1;
	for (const Level *level = distribution->levels; level < end_of(distribution); level++)
	{
		if (level->partial->rows <= 0)
			continue;
		found = level;
		if (rows < level->partial->rows)
		{
			*through = fmax(rows, 0) / level->partial->rows;
			break;
		}
		rows -= level->partial->rows;
	}
	return found;
}

/* Rows count from 0.  A bin ends at a frequent value inside it, so that later rows are no less. */
static const Level *
find_row(const Distribution *distribution, double row, double *number)
{
	double through;
	const Level *level = level_at(
		distribution, (row + 0.5) * distribution->total.rows / whole_rows(distribution), &through);

	*number = level->mean;
	if (!(level->low < level->high))
		return level;

	/* Its rows lie evenly around their mean, as far as the nearer edge. */
	double reach = fmin(level->mean - level->low, level->high - level->mean);

	if (level->held > 1)
		*number += (2 * through - 1) * reach;
	if (level + 1 < end_of(distribution))
		*number = fmin(*number, fmax(level[1].low, level->low));
	return level;
}

double
distribution_percentile(const Distribution *distribution, double fraction)
{
	double row = fraction * (whole_rows(distribution) - 1);
	double lower;
	double upper;

	find_row(distribution, floor(row), &lower);
	if (row == floor(row))
		return lower;
	find_row(distribution, ceil(row), &upper);
	return lower + (row - floor(row)) * (upper - lower);
}

const Level *
distribution_pick(const Distribution *distribution, double fraction, bool descending,
				  double *number)
{
	double rows = whole_rows(distribution);
	double row = fmax(ceil(fraction * rows), 1);

	return find_row(distribution, descending ? rows - row : row - 1, number);
}

/* The mean squared distance of a level's rows from a number. */
static double
squared_distance(const Level *level, double number)
{
	double reach = level->held > 1 ? fmin(level->mean - level->low, level->high - level->mean) : 0;

	return pow(level->mean - number, 2) + reach * reach / 3;
}

double
distribution_variance(const Distribution *distribution, bool of_sample)
{
	double mean = distribution->total.sum / distribution->total.rows;
	double rows = whole_rows(distribution);
	double squares = 0;

	for (const Level *level = distribution->levels; level < end_of(distribution); level++)
	{
		if (summed_rows(level) > 0)
			squares += summed_rows(level) * squared_distance(level, mean);
	}
	return squares / distribution->total.rows * (of_sample ? rows / (rows - 1) : 1);
}

/* A bin may reach past the levels that follow it. */
static Bounds
span_of(const Distribution *distribution, const Level *first, const Level *last)
{
	Bounds bounds = {first->low, last->high};

	for (const Level *level = distribution->levels; level < last; level++)
		if (level->high > bounds.high)
			bounds.high = level->high;
	return bounds;
}

/* The first level, from one end, that could have half of the rows up to and including it. */
static const Level *
earliest_middle(const Distribution *distribution, int direction)
{
	const Level *level = distribution->levels + (direction > 0 ? 0 : distribution->count - 1);
	double most_passed = 0;
	double fewest_ahead = distribution->total.rows_low;

	for (size_t i = 1; i < distribution->count; i++, level += direction)
	{
		most_passed += level->partial->rows_high;
		fewest_ahead -= level->partial->rows_low;
		if (most_passed > 0 && most_passed >= fewest_ahead * (1 - BOUND_ROUNDING))
			break;
	}
	return level;
}

/* Woodruff (1952): the interval of the rows below the median, read off the distribution. */
Bounds
distribution_median_interval(const Distribution *distribution, double confidence)
{
	const Partial *total = &distribution->total;
	double through;

	if (confidence == 1)
		return span_of(distribution, earliest_middle(distribution, 1),
					   earliest_middle(distribution, -1));

	Bounds rows =
		calibration_interval(distribution->model, total, STATISTIC_COUNT, NO_MEASURE, confidence);
	double radius = fmax(rows.high - total->rows, 0) / 2 + 0.25;

	return span_of(distribution, level_at(distribution, total->rows / 2 - radius, &through),
				   level_at(distribution, total->rows / 2 + radius, &through));
}

/* Squares about the true mean are at most those about any number, and at least any subset's. */
static Bounds
certain_variance(const Distribution *distribution, double centre)
{
	Partial subset = {0};
	double most = 0;
	double least = 0;

	for (const Level *level = distribution->levels; level < end_of(distribution); level++)
	{
		double reach = fmax(fabs(level->low - centre), fabs(level->high - centre));

		most += level->partial->rows_high * reach * reach;
		if (level->low == level->high)
			partial_add(&subset, level->partial->rows_low, 1, true, level->low - centre, 0, 0);
	}
	if (subset.rows > 0)
		least = subset.sum_squares * (1 - BOUND_ROUNDING) - subset.sum * subset.sum / subset.rows;
	return (Bounds){least / fmax(distribution->total.rows_high - 1, 1),
					most * (1 + BOUND_ROUNDING) / fmax(distribution->total.rows_low - 1, 1)};
}

/* A variance is the mean of squared distances, so it errs as means do. */
static Bounds
likely_variance(const Distribution *distribution, double centre, double confidence)
{
	double rows = distribution->total.rows;
	double variance = distribution_variance(distribution, false);
	double correction = whole_rows(distribution) / fmax(whole_rows(distribution) - 1, 1);
	Partial squares = {.rows = rows, .sum = rows * variance};

	for (const Level *level = distribution->levels; level < end_of(distribution); level++)
	{
		double square = squared_distance(level, centre);
		double width = level->high - level->low;

		if (!isfinite(level->mean))
			continue;
		squares.sum_squares += level->partial->rows * square * square;
		squares.spread += level->partial->variance * pow(square - variance, 2) +
						  level->partial->rows * square * width * width / 3;
	}

	Bounds bounds =
		calibration_interval(distribution->model, &squares, STATISTIC_AVG, NO_MEASURE, confidence);

	return (Bounds){bounds.low * correction, bounds.high * correction};
}

Bounds
distribution_stddev_interval(const Distribution *distribution, double confidence)
{
	const Partial *total = &distribution->total;
	double centre = total->rows > 0 ? total->sum / total->rows : 0;
	Bounds variance = confidence == 1 ? certain_variance(distribution, centre)
									  : likely_variance(distribution, centre, confidence);

	return (Bounds){sqrt(fmax(variance.low, 0)),
					isnan(variance.high) ? INFINITY : sqrt(variance.high)};
}
