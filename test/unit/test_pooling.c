#include "support.h"

#include <math.h>

#include "core/random.h"
#include "metrics/pooling.h"

#define SHARDS 4
#define ROUNDS 2000

typedef struct Sums
{
	double rows;
	double sum;
	double squares;
} Sums;

static double
exact(Sums sums, Aggregate aggregate)
{
	if (aggregate == AGGREGATE_STDDEV)
		return sqrt((sums.squares - sums.sum * sums.sum / sums.rows) / (sums.rows - 1));
	return aggregate == AGGREGATE_COUNT ? sums.rows
		   : aggregate == AGGREGATE_SUM ? sums.sum
										: sums.sum / sums.rows;
}

/* Reports whose intervals hold the truth, and miss it by up to that share. */
static Sums
draw_reports(Random *random, double looseness, ShardReport *reports)
{
	Sums total = {0};

	for (int i = 0; i < SHARDS; i++)
	{
		Sums own = {(double) (2 + random_below(random, 30))};
		double centre = 100 * random_unit(random) - 30;

		for (int row = 0; row < own.rows; row++)
		{
			double value = centre + 20 * random_unit(random);

			own.sum += value;
			own.squares += value * value;
		}
		for (Aggregate part = AGGREGATE_COUNT; part <= AGGREGATE_STDDEV; part++)
		{
			double truth = exact(own, part);
			double low = truth - fabs(truth) * looseness * random_unit(random);
			double high = truth + fabs(truth) * looseness * random_unit(random);

			reports[i].of[part] = (DirectAnswer){false, (low + high) / 2, true, low, high};
		}
		total = (Sums){total.rows + own.rows, total.sum + own.sum, total.squares + own.squares};
	}
	return total;
}

static void
check_pooling(double looseness)
{
	Random random = {1};
	ShardReport reports[SHARDS];

	for (int round = 0; round < ROUNDS; round++)
	{
		Sums total = draw_reports(&random, looseness, reports);

		for (Aggregate whole = AGGREGATE_COUNT; whole <= AGGREGATE_STDDEV; whole++)
		{
			DirectAnswer pooled = pooling_combine(whole, reports, SHARDS);
			double truth = exact(total, whole);

			assert_true(pooled.has_bounds && !pooled.is_null);
			assert_true(pooled.low - 1e-9 <= truth && truth <= pooled.high + 1e-9);
			assert_true(pooled.low - 1e-9 <= pooled.number && pooled.number <= pooled.high + 1e-9);
			assert_true(looseness > 0 || pooled.high - pooled.low < 1e-9);
		}
	}
}

static void
exact_reports_give_the_exact_answer(void **state)
{
	check_pooling(0);
}

static void
the_interval_holds_when_all_the_shards_do(void **state)
{
	check_pooling(0.4);
}

static void
one_estimate_without_an_interval_leaves_none(void **state)
{
	ShardReport reports[SHARDS];

	draw_reports(&(Random){2}, 0.1, reports);
	reports[1].of[AGGREGATE_COUNT].has_bounds = false;
	assert_false(pooling_combine(AGGREGATE_AVG, reports, SHARDS).has_bounds);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(exact_reports_give_the_exact_answer),
		cmocka_unit_test(the_interval_holds_when_all_the_shards_do),
		cmocka_unit_test(one_estimate_without_an_interval_leaves_none),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
