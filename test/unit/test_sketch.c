#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "checks.h"
#include "core/survey.h"
#include "models/pending.h"
#include "models/sketch/labels.h"
#include "models/sketch/sketch.h"
#include "support.h"

static const OptionSpec aggregate_spec = {"aggregate", OPTION_TEXT};

static Options
with_number(Host *host, Options options, const char *name, double number)
{
	return options_with(host, options, name, 1, host_copy(host, &number, 1, 1, sizeof(double)));
}

static Options
sketch_options(Host *host, Aggregate aggregate, double queries, double hidden, double leaves)
{
	Option *name = HOST_NEW(host, Option);
	Options options = {1, name};

	*name = (Option){.spec = &aggregate_spec, .text = aggregate_name(aggregate)};
	options = with_number(host, options, "measure", FEE);
	options = with_number(host, options, "queries", queries);
	options = options_with(host, options, "hidden", 2,
						   host_copy(host, (double[]){hidden, hidden}, 2, 2, sizeof(double)));
	return with_number(host, with_number(host, options, "leaves", leaves), "epochs", 12);
}

static Model *
train_sketch(Table *table, Options options)
{
	return reload(update_train(table->host, &sketch_kind, &options, &table->source));
}

static DirectAnswer
ask(const Model *model, Where where)
{
	DirectAnswer answer = {0};

	(void) model->kind->answer(model->host, pending_create(model->host, model),
							   (Filter){1, where_box(model, &where)}, 0.9, &answer);
	return answer;
}

static int
compare_doubles(const void *a, const void *b)
{
	return COMPARE(*(const double *) a, *(const double *) b);
}

static Result
label_by_scan(const Model *model, const Rows *rows, const RangeQuery *query, double *values)
{
	const Sketch *sketch = model->state;
	Scatter moments = {0};
	size_t count = 0;

	for (int64_t row = 0; row < rows->count; row++)
	{
		const Code *codes = rows_at(rows, row);
		bool passes = coding_value(sketch, model->encoding, codes[FEE], &values[count]);

		for (const Span *span = query->spans; span < query->spans + query->nspans; span++)
		{
			uint32_t slot = sketch->profiles[span->column].slots[codes[span->column]];

			passes &= span->first <= slot && slot < span->end;
		}
		if (passes)
			moments = scatter_merge(moments, (Scatter){1, values[count++]});
	}
	if (sketch->specialty.aggregate == AGGREGATE_MEDIAN && count > 0)
	{
		qsort(values, count, sizeof(double), compare_doubles);
		moments.mean = (values[(count - 1) / 2] + values[count / 2]) / 2;
	}
	return (Result){moments.rows, moments.mean, scatter_deviation(moments)};
}

static void
labels_as_a_scan_would(void **state)
{
	Host *host = *state;
	Table *table = members_create(host, 400);
	Family *family = HOST_NEW(host, Family);
	Result *results = HOST_ARRAY(host, Result, MAX_MEMBERS);
	double *values = HOST_ARRAY(host, double, 400);
	Rows rows;

	survey_table(host, &table->source, 400, 0, &rows);
	for (Aggregate aggregate = AGGREGATE_COUNT; aggregate <= AGGREGATE_MEDIAN; aggregate++)
	{
		Model *model =
			train_sketch(table, with_number(host, sketch_options(host, aggregate, 100, 2, 1),
											"filtered_columns", 4));
		Labeller *labeller = labeller_start(host, model->state, model->encoding, &rows);
		Breeder *breeder = breeder_start(host, model->state, model->encoding, 800, (Random){5});
		int held = 0;

		while (breeder_next(breeder, family))
		{
			labeller_label(labeller, family, results);
			for (int i = 0; i < family->count; i++)
			{
				RangeQuery query = family_query(model->state, family, &family->members[i]);
				Result truth = label_by_scan(model, &rows, &query, values);

				assert_near(results[i].rows, truth.rows, 0);
				if (truth.rows == 0)
					continue;
				held++;
				assert_near(results[i].value, truth.value, 1e-6);
				if (aggregate == AGGREGATE_STDDEV)
					assert_near(results[i].deviation, truth.deviation, 0.01);
			}
		}
		assert_between(held, 200, 790);
	}
}

static bool
has_fee_where(void *where, const Value *row)
{
	return !row[FEE].is_null && where_matches(where, row);
}

/* Of counts over ranges of AGE and FEE, which depend on each other. */
static double
normalised_error(const Model *model, const Table *table)
{
	double error = 0;
	double total = 0;

	for (int64_t age = 20; age < 60; age += 5)
		for (int64_t fee = 0; fee < 1000; fee += 200)
		{
			Where where = {2, {{AGE, age, age + 14}, {FEE, fee, fee + 350}}};
			double truth = (double) table_count(table, has_fee_where, &where);

			error += fabs(ask(model, where).number - truth);
			total += truth;
		}
	return error / total;
}

static void
learns_and_follows_a_delete(void **state)
{
	Host *host = *state;
	Table *table = members_create(host, 4000);
	Options options = sketch_options(host, AGGREGATE_COUNT, 40000, 32, 3);

	options = with_number(host, options, "filtered_columns", 2);

	Model *model = train_sketch(table, options);
	Where gone = {2, {{PLAN, 0, 0}, {AGE, 30, 45}}};

	assert_int_equal(((Sketch *) model->state)->nleaves, 3);
	assert_int_equal(table->scans, 2);
	assert_between(normalised_error(model, table), 0, 0.25);
	assert_true(
		normalised_error(train_sketch(table, sketch_options(host, AGGREGATE_COUNT, 100, 1, 1)),
						 table) > 0.5);

	double lost = (double) table_delete(table, where_matches, &gone);

	assert_true(ask(model, gone).number > lost / 2);
	assert_int_equal(
		update_apply(model, method_find(&sketch_kind, "finetune"), &options, &table->source),
		OUTCOME_UPDATED);
	model = reload(model);
	assert_between(normalised_error(model, table), 0, 0.25);
	assert_true(ask(model, gone).number < lost / 2);
}

static bool
is_same_network(const Leaf *a, const Leaf *b)
{
	return memcmp(a->network.parameters, b->network.parameters,
				  a->network.nparameters * sizeof(float)) == 0;
}

static void
compile_young(RowSource *source, Encoding *encoding, const Option *filters, FilterVisitor visit,
			  void *context)
{
	Model model = {.host = ((Table *) source)->host, .encoding = encoding};

	visit(context, (Filter){1, where_box(&model, &(Where){2, {{AGE, 25, 30}, {FEE, 100, 300}}})});
}

static void
refits_only_the_leaves_affected(void **state)
{
	Host *host = *state;
	Table *table = members_create(host, 2000);
	Options options =
		with_number(host, sketch_options(host, AGGREGATE_AVG, 8000, 4, 8), "workload", 0);
	int refitted = 0;

	table->source.compile = compile_young;

	Model *model = train_sketch(table, options);
	const Sketch *before = train_sketch(table, options)->state;
	const Sketch *after = model->state;

	for (int i = 0; i < after->nleaves; i++)
		assert_true(is_same_network(&before->leaves[i], &after->leaves[i]));
	table_insert(table, (Value[]){integer_value(0), integer_value(0), integer_value(69),
								  integer_value(1199)});
	assert_int_equal(
		update_apply(model, method_find(&sketch_kind, "finetune"), &options, &table->source),
		OUTCOME_UPDATED);
	for (int i = 0; i < after->nleaves; i++)
		refitted += !is_same_network(&before->leaves[i], &after->leaves[i]);
	assert_between(refitted, 1, after->nleaves - 1);
}

static void
assert_answers_in_range(Model *copy, void *context)
{
	DirectAnswer answer = ask(copy, (Where){2, {{AGE, 25, 60}, {FEE, 100, 900}}});

	assert_between(answer.is_null ? 0 : answer.number, 0, 30 * 1200);
}

static void
survives_damage(void **state)
{
	Host *host = *state;
	Table *table = members_create(host, 30);

	for (Aggregate aggregate = AGGREGATE_STDDEV; aggregate <= AGGREGATE_MEDIAN; aggregate++)
	{
		Model *model = train_sketch(table, sketch_options(host, aggregate, 1500, 1, 2));

		assert_true(try_damaged_copies(model, assert_answers_in_range, NULL) > 50);
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		host_test(labels_as_a_scan_would),
		host_test(learns_and_follows_a_delete),
		host_test(refits_only_the_leaves_affected),
		host_test(survives_damage),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
