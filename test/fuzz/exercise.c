#include "exercise.h"

#include "../unit/table.h"
#include "core/axis.h"
#include "core/numeric.h"
#include "metrics/interval.h"
#include "models/answer.h"
#include "models/subjoin/query.h"
#include "models/synthesis/stream.h"
#include "nn/blas.h"
#include "nn/network.h"
#include "update/stored.h"
#include "update/update.h"

#define FEW_ROWS 4
#define LABELS 3

const Options brief_training = {
	2, (const Option[]){{&(const OptionSpec){"epochs"}, 1, (const double[]){0.01}},
						{&(const OptionSpec){"hidden"}, 1, (const double[]){2}}}};

static bool
one_in(Random *random, int count)
{
	return random_below(random, count) == 0;
}

/* Mostly one that the column has. */
static Value
draw_value(const Column *column, Random *random)
{
	const Entry *entry = &column->entries[random_below(random, column->ncodes)];

	if (entry->kind == ENTRY_VALUE && !one_in(random, 8))
		return entry->value;
	if (entry->kind == ENTRY_NULL)
		return null_value();
	if (entry->kind == ENTRY_BIN && column->spec.scale != SCALE_NONE)
		return real_value(entry->bin.low);
	return column->spec.scale == SCALE_NONE ? text_value("unseen")
											: integer_value(random_below(random, 100000));
}

static Value *
draw_row(Host *host, const Encoding *encoding, Random *random)
{
	Value *row = HOST_ARRAY(host, Value, encoding->ncolumns);

	for (int i = 0; i < encoding->ncolumns; i++)
		row[i] = draw_value(&encoding->columns[i], random);
	return row;
}

static Rows
draw_codes(Host *host, const Encoding *encoding, Random *random)
{
	Rows rows = rows_allocate(host, FEW_ROWS, encoding->ncolumns);

	for (; rows.count < FEW_ROWS; rows.count++)
		for (int i = 0; i < encoding->ncolumns; i++)
			rows_at(&rows, rows.count)[i] =
				(Code) random_below(random, encoding->columns[i].ncodes);
	return rows;
}

static ColumnFilter
draw_range(Host *host, const Column *column, const Column *trained, Random *random)
{
	Code *ranked = HOST_ARRAY(host, Code, column->ncodes);
	Code count = 0;

	for (Code code = 0; code < column->ncodes && !axis_is_by_number(column); code++)
		if (column->entries[code].kind == ENTRY_VALUE)
			ranked[count++] = code;

	Axis axis = axis_build(host, column, ranked, count);
	double at = axis.slots[random_below(random, axis.nslots)].position;
	Cut cut = {at + (one_in(random, 2) ? 0.01 : 0), false};

	return axis_filter(host, &axis, trained,
					   one_in(random, 2) ? value_set_between(host, CUT_FIRST, cut)
										 : value_set_between(host, cut, CUT_LAST));
}

static Filter
draw_filter(Host *host, const Encoding *encoding, const Encoding *trained, Random *random)
{
	ColumnFilter *filters = HOST_ARRAY(host, ColumnFilter, encoding->ncolumns);
	Box *box = HOST_NEW(host, Box);

	box->filters = filters;
	for (int i = 0; i < encoding->ncolumns; i++)
		if (random_below(random, encoding->ncolumns) < 2)
		{
			filters[box->nfilters] =
				draw_range(host, &encoding->columns[i], &trained->columns[i], random);
			filters[box->nfilters].column = i;
			box->nfilters += filters[box->nfilters].nranges > 0;
		}
	return (Filter){1, box};
}

static void
tabulate(Host *host, Pending *pending, Filter filter, Random *random)
{
	const Encoding *encoding = pending->encoding;
	int grouped = (int) random_below(random, encoding->ncolumns);
	int measure = (int) random_below(random, encoding->ncolumns);
	uint32_t *labels = HOST_ARRAY(host, uint32_t, encoding->columns[grouped].ncodes);
	Request request = {filter,
					   one_in(random, 2),
					   &(Key){grouped, LABELS, labels},
					   encoding->columns[measure].spec.scale != SCALE_NONE ? measure : NO_MEASURE,
					   true,
					   pending->model->kind->has_bounds && one_in(random, 2)};

	for (Code code = 0; code < encoding->columns[grouped].ncodes; code++)
		labels[code] = code % LABELS;

	const Partial *groups = answer_tabulate(host, pending, &request);

	for (Statistic statistic = STATISTIC_COUNT; statistic <= STATISTIC_AVG; statistic++)
		calibration_interval(pending->model, groups, statistic, request.measure,
							 request.wants_bounds ? 1 : 0.9);
}

static void
synthesize(Host *host, Pending *pending, Filter filter, Random *random)
{
	int ncolumns = pending->encoding->ncolumns;
	Mask *masks = HOST_ARRAY(host, Mask, ncolumns);
	Drawn drawn;

	for (int i = 0; i < ncolumns; i++)
		masks[i] = mask_create(host, pending, i, DEFAULT_CATEGORY_ROWS, 0);

	Stream *stream = stream_open(host, pending->model, masks, filter, random_next(random));

	if (stream == NULL || !stream_next(stream, &drawn))
		return;
	for (int i = 0; i < ncolumns; i++)
		if (masks[i].disguises[drawn.codes[i]].treatment == TREAT_BLUR)
			mask_blur(&masks[i], drawn.codes[i], NULL, drawn.numbers[i], random);
}

static void
estimate_join(Host *host, const Subjoins *subjoins, Random *random)
{
	if (subjoins->ncouplings == 0)
		return;

	JoinQuery *query = join_query_create(host, subjoins);
	int sides[2] = {(int) random_below(random, subjoins->ncouplings),
					(int) random_below(random, subjoins->ncouplings)};

	if (subjoins->couplings[sides[0]].key != subjoins->couplings[sides[1]].key)
		sides[1] = sides[0];
	for (int scan = 0; scan < 2; scan++)
	{
		int table = subjoins->couplings[sides[scan]].table;
		const Encoding *encoding = subjoins->tables[table].model.encoding;
		Filter *filter = HOST_NEW(host, Filter);

		*filter = draw_filter(host, encoding, encoding, random);
		join_query_scan(query, table, filter);
		join_query_attach(query, scan, sides[scan], 0);
	}
	join_query_selectivity(query, 3);
}

void
exercise_answers(Model *model, Random *random)
{
	Host *host = model->host->open_arena(model->host);
	const ModelKind *kind = model->kind;
	const Encoding *encoding = model->encoding;

	if (kind->privacy != NULL)
	{
		kind->privacy->count_within(model, (double[]){1, -1, 100 * random_unit(random) + 1, 5});
		return;
	}

	Pending *pending = pending_create(host, model);
	Rows rows = draw_codes(host, encoding, random);

	while (model->origins == NULL && one_in(random, 2))
		add_pending_row(pending, draw_row(host, encoding, random), one_in(random, 3) ? -1 : 1);

	Filter filter = draw_filter(host, pending->encoding, model_table(model), random);

	if (kind->tabulate != NULL)
		tabulate(host, pending, filter, random);
	if (kind->answer != NULL)
		kind->answer(host, pending, filter, 0.9, &(DirectAnswer){0});
	if (kind->belief != NULL && one_in(random, 4))
		answer_belief(host, model, filter);
	if (kind->scorer != NULL && one_in(random, 4))
		model_log_likelihood(host, model, encoding, &rows, (double[FEW_ROWS]){0});
	if (kind->predict != NULL)
		kind->predict(model, draw_row(host, encoding, random),
					  HOST_ARRAY(host, float, encoding->columns[kind->target(model)].ncodes));
	if (kind->sample != NULL && encoding->rows > 0 && one_in(random, 4))
		synthesize(host, pending, filter, random);
	if (model->subjoins != NULL)
		estimate_join(host, model->subjoins, random);
	host->close_arena(host);
}

/* A whole update would stop early, on finding that these rows are not the model's table. */
static void
take_one_step(Model *model, Table *table, Random *random)
{
	Host *host = model->host;
	Rows rows = rows_allocate(host, table->live.count, model->encoding->ncolumns);

	for (; rows.count < table->live.count; rows.count++)
		encoding_count_row(model->encoding, table_row(table, rows.count), 1,
						   rows_at(&rows, rows.count));
	if (model->kind->observe != NULL && !model->kind->observe(model, &rows, 1))
		return;

	Network *network = model->kind->network(host, model);

	if (network == NULL)
		return;
	blas_open(host);
	if (network->start != NULL)
		network->start(network);
	network->pass(network, rows.codes, (int) rows.count, &(Objective){.loss = 1}, random,
				  HOST_ARRAY(host, float, network->nparameters));
}

static bool
by_chance(void *random, const Value *row)
{
	return one_in(random, 2);
}

void
exercise_update(Model *model, Random *random)
{
	Host *host = model->host;
	int ncolumns = model->encoding->ncolumns;
	ColumnSpec *specs = HOST_ARRAY(host, ColumnSpec, ncolumns);
	const Method *subtract = method_find(model->kind, "subtract");

	for (int i = 0; i < ncolumns; i++)
		specs[i] = model->encoding->columns[i].spec;

	Table *table = table_create(host, specs, ncolumns);

	for (int i = 0; i < FEW_ROWS; i++)
		table_insert(table, draw_row(host, model->encoding, random));
	if (model->kind->network != NULL)
		take_one_step(model, table, random);
	table_delete(table, by_chance, random);
	if (subtract != NULL &&
		outcome_has_model(update_apply(model, subtract, &(Options){0}, &table->source)))
		model_save(host, model);
}
