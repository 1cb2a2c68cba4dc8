#include "checks.h"

#include <math.h>

#include "nn/blas.h"
#include "nn/layers.h"
#include "support.h"

/* The objective with one parameter moved.  The same seed draws the same noise each time. */
static double
objective_at(Network *network, const Rows *rows, const Objective *objective, size_t parameter,
			 float shift, float *gradient)
{
	float saved = network->parameters[parameter];

	network->parameters[parameter] += shift;

	double total =
		network->pass(network, rows->codes, (int) rows->count, objective, &(Random){7}, gradient);

	network->parameters[parameter] = saved;
	return total;
}

void
assert_gradient(Network *network, const Rows *rows, Objective objective, double deviation)
{
	const float shift = 0.004F;
	Host *host = network->host;
	Random random = {3};
	size_t count = network->nparameters;
	float *teacher = HOST_ARRAY(host, float, count);
	float *gradient = HOST_ARRAY(host, float, count);
	float *unused = HOST_ARRAY(host, float, count);
	size_t checked = 0;

	blas_open(host);
	randomize(network->parameters, count, deviation, &random);
	randomize(teacher, count, 0.2, &random);
	objective.teacher = objective.distance != 0 ? teacher : NULL;

	double here = objective_at(network, rows, &objective, 0, 0, gradient);

	for (size_t i = 0; i < count; i += 1 + count / 1000)
	{
		double above = objective_at(network, rows, &objective, i, shift, unused);
		double below = objective_at(network, rows, &objective, i, -shift, unused);
		double slope = (above - below) / (2 * shift);
		double kink = fabs(above - 2 * here + below) / shift; /* large where a ReLU switches */

		assert_near(gradient[i], slope, 0.004 + 0.002 * fabs(slope) + kink);
		checked += fabs(slope) > 0.04 + 10 * kink;
	}
	assert_true(checked > 50);
}

/* Labels a column's values by value / width, and drops NULL and the labels past `nlabels`. */
static Key
key_of(const Model *model, int index, int64_t width, uint32_t nlabels)
{
	const Column *column = &model->encoding->columns[index];
	uint32_t *labels = HOST_ARRAY(model->host, uint32_t, column->ncodes);

	for (Code code = 0; code < column->ncodes; code++)
	{
		int64_t label = code == NULL_CODE ? nlabels : column->entries[code].value.word / width;

		labels[code] = label < nlabels ? (uint32_t) label : NO_LABEL;
	}
	return (Key){index, nlabels, labels};
}

void
assert_groups(const Model *model, const Table *table, int measure)
{
	Where where = {2, {{PLAN, 1, 2}, {AGE, 0, 64}}};
	Key keys[] = {key_of(model, FEE, 400, 3), key_of(model, REGION, 1, 5)};
	const Column *column = &model->encoding->columns[measure];
	double *means = HOST_ARRAY(model->host, double, column->ncodes);
	Question question = {where_box(model, &where), 2, keys, measure, means};
	Partial groups[3 * 5] = {0};
	Partial truths[3 * 5] = {0};

	for (Code code = 0; code < column->ncodes; code++)
		means[code] = column_mean(column, code);
	for (int64_t i = 0; i < table->live.count; i++)
	{
		const Value *row = table_row(table, i);

		if (!where_matches(&where, row) || row[FEE].is_null || row[REGION].word == 5)
			continue;

		Partial *truth = &truths[row[FEE].word / 400 * 5 + row[REGION].word];

		truth->rows++;
		truth->sum += row[measure].number;
		truth->sum_squares += pow(row[measure].number, 2);
	}
	model->kind->tabulate(model->host, model, &question, groups);
	for (int i = 0; i < 3 * 5; i++)
	{
		const Partial *truth = &truths[i];

		assert_near(groups[i].rows, truth->rows, 0.1 * truth->rows + 25);
		if (truth->rows < 100)
			continue;
		assert_near(groups[i].sum / groups[i].rows / (truth->sum / truth->rows), 1, 0.05);
		assert_near(groups[i].sum_squares / groups[i].rows / (truth->sum_squares / truth->rows), 1,
					0.1);
	}
}

size_t
try_damaged_copies(const Model *model, ModelTrial trial, void *context)
{
	Host *host = model->host;
	Writer writer = writer_start(host);
	Random random = {1};
	size_t refused = 0;

	model->kind->save(model, &writer);
	for (size_t at = 0; at < writer.size; at++)
	{
		Model copy = {host->open_arena(host), model->kind, model->encoding};
		uint8_t *bytes = host_copy(copy.host, writer.bytes, writer.size, writer.size, 1);

		assert_false(copy.kind->load(&copy, &(Reader){bytes, bytes + at}));
		bytes[at] ^= 1 + random_below(&random, 255);
		if (copy.kind->load(&copy, &(Reader){bytes, bytes + writer.size}))
			trial(&copy, context);
		else
			refused++;
		host->close_arena(copy.host);
	}
	return refused;
}

static void
assert_counts_within_table(Model *copy, void *box)
{
	Partial partial = {0};

	copy->kind->tabulate(copy->host, copy, &(Question){box, .measure = NO_MEASURE}, &partial);
	assert_between(partial.rows, 0, (double) copy->encoding->rows + 1);
}

void
assert_survives_damage(const Model *model)
{
	Box *box = where_box(model, &(Where){2, {{AGE, 25, 60}, {FEE, 300, 700}}});

	assert_true(try_damaged_copies(model, assert_counts_within_table, box) > 50);
}
