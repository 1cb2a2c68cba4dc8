#include "metrics/pooling.h"

#include <math.h>

/* Each turn settles the weight of at least one shard, and usually of most. */
#define MOST_TURNS 1000

/* A shard's least contribution (side -1), its greatest (side 1), or its estimate (0). */
typedef double (*Contribution)(const ShardReport *report, const DirectAnswer *mean, int side);

ShardReport
shard_report_empty(void)
{
	ShardReport report;

	for (int i = 0; i <= AGGREGATE_STDDEV; i++)
		report.of[i] = (DirectAnswer){.is_null = true};
	return report;
}

bool
pooling_needs(Aggregate whole, Aggregate part)
{
	return part == whole || (whole >= AGGREGATE_AVG && part != AGGREGATE_SUM && part < whole);
}

static double
at_side(const DirectAnswer *answer, int side)
{
	if (side != 0 && answer->has_bounds)
		return side < 0 ? answer->low : answer->high;
	return answer->is_null ? 0 : answer->number;
}

static double
rows_at_side(const ShardReport *report, int side)
{
	return at_side(&report->of[AGGREGATE_COUNT], side);
}

static DirectAnswer
add_up(Aggregate aggregate, const ShardReport *reports, int count)
{
	DirectAnswer total = {.is_null = true};

	for (int i = 0; i < count; i++)
	{
		const DirectAnswer *part = &reports[i].of[aggregate];

		total.is_null &= part->is_null;
		total.has_bounds |= part->has_bounds;
		total.number += at_side(part, 0);

		/* One that may have no rows may add nothing. */
		total.low += part->is_null ? fmin(at_side(part, -1), 0) : at_side(part, -1);
		total.high += part->is_null ? fmax(at_side(part, 1), 0) : at_side(part, 1);
	}
	return total;
}

/* At a side, shards that pull the mean that way weigh as much as they can, and others as little. */
static double
weighted_mean(const ShardReport *reports, int count, Contribution contribution,
			  const DirectAnswer *mean, int side)
{
	double reached = side < 0 ? INFINITY : -INFINITY;

	for (int turn = 0; turn < MOST_TURNS; turn++)
	{
		double sum = 0;
		double rows = 0;

		for (int i = 0; i < count; i++)
		{
			double value = contribution(&reports[i], mean, side);
			bool pulls = side < 0 ? !(value > reached) : !(value < reached);
			double weight = rows_at_side(&reports[i], side == 0 ? 0 : pulls ? 1 : -1);

			sum += weight > 0 ? weight * value : 0;
			rows += weight;
		}
		if (side == 0 || !isfinite(sum / rows))
			return sum / rows;
		if (!(side * (sum / rows - reached) > 0))
			break;
		reached = sum / rows;
	}
	return reached;
}

static double
own_mean(const ShardReport *report, const DirectAnswer *mean, int side)
{
	return at_side(&report->of[AGGREGATE_AVG], side);
}

/* The mean square of a shard's distances from the mean of all. */
static double
mean_square(const ShardReport *report, const DirectAnswer *mean, int side)
{
	double rows = rows_at_side(report, side);
	double deviation = at_side(&report->of[AGGREGATE_STDDEV], side);
	double low = own_mean(report, mean, side != 0 ? -1 : 0);
	double high = own_mean(report, mean, side != 0 ? 1 : 0);
	double gap = side < 0 ? fmax(fmax(low - mean->high, mean->low - high), 0)
						  : fmax(fabs(low - mean->number), fabs(high - mean->number));

	return (rows > 1 ? deviation * deviation * (1 - 1 / rows) : 0) + gap * gap;
}

static DirectAnswer
pool_means(const ShardReport *reports, int count, Contribution contribution,
		   const DirectAnswer *mean)
{
	DirectAnswer rows = add_up(AGGREGATE_COUNT, reports, count);

	return (DirectAnswer){.is_null = rows.number == 0,
						  .has_bounds = rows.has_bounds && rows.high > 0,
						  .number = weighted_mean(reports, count, contribution, mean, 0),
						  .low = weighted_mean(reports, count, contribution, mean, -1),
						  .high = weighted_mean(reports, count, contribution, mean, 1)};
}

static double
sample_deviation(double mean_square, double rows)
{
	return sqrt(mean_square / (1 - 1 / fmax(rows, 2)));
}

static DirectAnswer
pool_deviations(const ShardReport *reports, int count)
{
	DirectAnswer rows = add_up(AGGREGATE_COUNT, reports, count);
	DirectAnswer mean = pool_means(reports, count, own_mean, NULL);

	/* Squares about any one point bound the variance from above. */
	if (mean.is_null)
		mean.number = mean.low / 2 + mean.high / 2;

	DirectAnswer squares = pool_means(reports, count, mean_square, &mean);

	return (DirectAnswer){.is_null = rows.number < 2,
						  .has_bounds = rows.has_bounds && rows.high >= 2,
						  .number = sample_deviation(squares.number, rows.number),
						  .low = sample_deviation(squares.low, rows.high),
						  .high = sample_deviation(squares.high, rows.low)};
}

DirectAnswer
pooling_combine(Aggregate aggregate, const ShardReport *reports, int count)
{
	DirectAnswer answer = aggregate == AGGREGATE_STDDEV ? pool_deviations(reports, count)
						  : aggregate == AGGREGATE_AVG  ? pool_means(reports, count, own_mean, NULL)
														: add_up(aggregate, reports, count);

	/* An estimate without an interval could be anything. */
	for (int i = 0; i < count; i++)
		for (Aggregate part = AGGREGATE_COUNT; part <= aggregate; part++)
			answer.has_bounds &= reports[i].of[part].is_null || reports[i].of[part].has_bounds;
	if (isnan(answer.low))
		answer.low = -INFINITY;
	if (isnan(answer.high))
		answer.high = INFINITY;
	return answer;
}
