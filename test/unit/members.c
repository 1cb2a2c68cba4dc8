#include "members.h"

#include "models/autoregressive/autoregressive.h"
#include "support.h"

static void
generate_member(Random *random, Value *row)
{
	int64_t region = random_below(random, 6);
	int64_t plan = random_unit(random) < 0.8 ? region / 2 : random_below(random, 3);
	int64_t age = 20 + 15 * plan + random_below(random, 20);
	int64_t fee = 20 * (age - 20) + random_below(random, 220);

	row[REGION] = integer_value(region);
	row[PLAN] = integer_value(plan);
	row[AGE] = integer_value(age);
	row[FEE] = random_unit(random) < 0.05 ? null_value() : integer_value(fee);
}

Table *
members_create(Host *host, int64_t rows)
{
	static const ColumnSpec specs[] = {
		{SCALE_NONE}, {SCALE_NONE}, {SCALE_INTEGER}, {SCALE_INTEGER}};
	Table *table = table_create(host, specs, MEMBER_COLUMNS);

	table_generate(table, rows, 1, generate_member);
	table_clear_changes(table);
	return table;
}

static bool
is_between(const Between *between, const Value *value)
{
	return !value->is_null && value->word >= between->low && value->word <= between->high;
}

bool
where_matches(void *context, const Value *row)
{
	const Where *where = context;

	for (int i = 0; i < where->count; i++)
		if (!is_between(&where->conditions[i], &row[where->conditions[i].column]))
			return false;
	return true;
}

Box *
where_box(const Model *model, const Where *where)
{
	Box *box = HOST_NEW(model->host, Box);
	ColumnFilter *filters = HOST_ARRAY(model->host, ColumnFilter, where->count);

	for (int i = 0; i < where->count; i++)
	{
		const Between *between = &where->conditions[i];
		const Column *column = &model->encoding->columns[between->column];
		CodeRange *ranges = HOST_ARRAY(model->host, CodeRange, column->ncodes);

		filters[i] = (ColumnFilter){.column = between->column, .ranges = ranges};
		for (Code code = 0; code < column->ncodes; code++)
			if (column->entries[code].kind == ENTRY_VALUE &&
				is_between(between, &column->entries[code].value))
				ranges[filters[i].nranges++] = (CodeRange){code, code + 1, 1};
	}
	*box = (Box){where->count, filters};
	return box;
}

double
where_estimate(const Model *model, const Where *where)
{
	Question question = {.box = where_box(model, where), .measure = NO_MEASURE};
	Partial partial = {0};

	model->kind->tabulate(model->host, model, &question, &partial);
	return partial.rows;
}

Options
options_with(Host *host, Options options, const char *name, int count, const double *numbers)
{
	Option *items = HOST_ARRAY(host, Option, options.count + 1);
	OptionSpec *spec = HOST_NEW(host, OptionSpec);

	spec->name = name;
	items[0] = (Option){spec, count, numbers};
	for (int i = 0; i < options.count; i++)
		items[i + 1] = options.items[i];
	return (Options){options.count + 1, items};
}

Options
quick_options(Host *host)
{
	static const double width = 48;
	static const double epochs = 12;
	static const double batch_size = 128;
	Options options = options_with(host, (Options){0}, "hidden", 1, &width);

	options = options_with(host, options, "batch_size", 1, &batch_size);
	return options_with(host, options, "epochs", 1, &epochs);
}

Model *
train_autoregressive(Table *table, Options options)
{
	return update_train(table->host, &autoregressive_kind, &options, &table->source);
}
