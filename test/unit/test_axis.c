/* Sets of values, and the code ranges that they become. */
#include "support.h"

#include "core/axis.h"
#include "core/survey.h"
#include "table.h"

#define ROWS 50000
#define SPAN 100000

static const ColumnSpec spec = {SCALE_INTEGER};

/* Dense at the low end, with some frequent values among the bins. */
static void
generate_row(Random *random, Value *row)
{
	double unit = random_unit(random);
	int64_t number = (int64_t) (unit * unit * SPAN);

	row[0] = integer_value(random_unit(random) < 0.1 ? number / 5000 * 5000 + 7 : number);
}

static ValueSet
random_set(Host *host, Random *random, int64_t span)
{
	ValueSet intervals[4];

	for (int i = 0; i < 4; i++)
	{
		double from = (double) random_below(random, span);
		double to = from + (double) (random_below(random, 2) * random_below(random, span / 8));

		intervals[i] = value_set_between(host, (Cut){from, random_below(random, 2)},
										 (Cut){to, random_below(random, 2)});
	}
	return value_set_fold(host, SET_UNION, intervals, 1 + (int) random_below(random, 4));
}

static void
sets_combine_as_their_members_do(void **state)
{
	Random random = {3};

	for (int round = 0; round < 500; round++)
	{
		ValueSet a = random_set(*state, &random, 40);
		ValueSet b = random_set(*state, &random, 40);
		ValueSet either = value_set_combine(*state, a, SET_UNION, b);
		ValueSet both = value_set_combine(*state, a, SET_INTERSECTION, b);
		ValueSet only = value_set_combine(*state, a, SET_DIFFERENCE, b);

		for (int half = -1; half < 100; half++)
		{
			bool in_a = value_set_contains(&a, half / 2.0);
			bool in_b = value_set_contains(&b, half / 2.0);

			assert_int_equal(value_set_contains(&either, half / 2.0), in_a || in_b);
			assert_int_equal(value_set_contains(&both, half / 2.0), in_a && in_b);
			assert_int_equal(value_set_contains(&only, half / 2.0), in_a && !in_b);
		}
	}
}

typedef struct Mass
{
	double certain;
	double likely;
	double possible;
} Mass;

static Mass
mass_of(Host *host, const Axis *axis, ValueSet set)
{
	ColumnFilter filter = axis_filter(host, axis, axis->column, set);
	Mass mass = {0};

	for (int i = 0; i < filter.nranges; i++)
	{
		const CodeRange *range = &filter.ranges[i];

		assert_true(range->first < range->end && (i == 0 || range[-1].end <= range->first));
		for (Code code = range->first; code < range->end; code++)
		{
			double rows = (double) axis->column->counts[code];

			mass.certain += range->partial ? 0 : rows;
			mass.likely += range->weight * rows;
			mass.possible += rows;
		}
	}
	return mass;
}

static bool
is_in_set(void *set, const Value *row)
{
	return value_set_contains(set, row[0].number);
}

static void
ranges_bound_the_count_and_add_up(void **state)
{
	Host *host = *state;
	Table *table = table_create(host, &spec, 1);
	Random random = {5};
	Rows sample;

	table_generate(table, ROWS, 1, generate_row);

	Column *column = survey_table(host, &table->source, 0, 0, &sample)->columns;
	Axis axis = axis_build(host, column, NULL, 0);

	assert_true(column->binned && column->nvalues >= 20);
	for (int round = 0; round < 300; round++)
	{
		ValueSet set = random_set(host, &random, SPAN);
		Mass inside = mass_of(host, &axis, set);
		Mass outside = mass_of(host, &axis,
							   value_set_combine(host, value_set_everything, SET_DIFFERENCE, set));
		double rows = (double) table_count(table, is_in_set, &set);

		assert_between(rows, inside.certain, inside.possible);
		assert_near(inside.likely, rows, 25);
		assert_near(inside.likely + outside.likely, ROWS, 3);
	}
	assert_true(mass_of(host, &axis, value_set_between(host, (Cut){2 * SPAN}, CUT_LAST)).possible ==
				0);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		host_test(sets_combine_as_their_members_do),
		host_test(ranges_bound_the_count_and_add_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
