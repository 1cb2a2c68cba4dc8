#include "orders.h"

#include <math.h>

#include "support.h"

#include "models/tree/tree.h"
#include "update/update.h"

Table *
orders_create(Host *host, int64_t rows, uint64_t seed)
{
	const ColumnSpec specs[ORDER_COLUMNS] = {{SCALE_INTEGER}, {SCALE_TIME}, {SCALE_NONE},
											 {SCALE_NONE},    {SCALE_REAL}, {SCALE_INTEGER}};
	Table *table = table_create(host, specs, ORDER_COLUMNS);

	orders_insert(table, rows, false, &(Random){seed});
	table_clear_changes(table);
	return table;
}

void
orders_insert(Table *table, int64_t rows, bool is_late, Random *random)
{
	int64_t id = table->live.count > 0 ? table_row(table, table->live.count - 1)[ORDER_ID].word : 0;

	while (rows-- > 0)
	{
		int64_t product = (int64_t) pow(is_late ? 400 : 300, random_unit(random));
		double amount =
			round(100 * (double) (product % 7 + 1) / sqrt(1 - random_unit(random))) / 10;
		int64_t status = is_late ? LATE_STATUS : random_below(random, 2);

		id++;
		table_insert(table,
					 (Value[]){integer_value(id), integer_value(id * 600000000),
							   integer_value(product), integer_value(product % 12),
							   random_unit(random) < 0.1 ? null_value() : real_value(amount - 15),
							   integer_value(status)});
	}
}

typedef struct Lottery
{
	Random *random;
	double share;
} Lottery;

static bool
is_drawn(void *context, const Value *row)
{
	Lottery *lottery = context;

	return random_unit(lottery->random) < lottery->share;
}

void
orders_delete_share(Table *table, double share, Random *random)
{
	table_delete(table, is_drawn, &(Lottery){random, share});
}

Model *
tree_of(Table *table, double max_size)
{
	Option option = {&tree_kind.options[0], 1, &max_size, NULL};

	table_clear_changes(table);
	return reload(
		update_train(table->host, &tree_kind, &(Options){max_size > 0, &option}, &table->source));
}

Model *
updated_tree(Model *model, Table *table)
{
	const Method *method = method_find(&tree_kind, "subtract");

	assert_int_equal(update_apply(model, method, &(Options){0}, &table->source), OUTCOME_UPDATED);
	table_clear_changes(table);
	return reload(model);
}

Rows
encoded_rows(const Model *model, const Table *table)
{
	Rows rows = rows_allocate(model->host, table->live.count, model->encoding->ncolumns);

	for (; rows.count < table->live.count; rows.count++)
		encoding_encode_row(model->encoding, table_row(table, rows.count),
							rows_at(&rows, rows.count));
	return rows;
}

const double *
means_of(const Model *model, int column)
{
	if (column == NO_MEASURE)
		return NULL;

	const Column *codes = &model->encoding->columns[column];
	double *means = HOST_ARRAY(model->host, double, codes->ncodes);

	for (Code code = 0; code < codes->ncodes; code++)
		means[code] = column_mean(codes, code);
	return means;
}

Partial
asked(const Model *model, const Box *box, int measure)
{
	Host *scratch = model->host->open_arena(model->host);
	Question question = {box, 0, NULL, measure, means_of(model, measure), true, true};
	Partial group = {0};

	model->kind->tabulate(scratch, model, &question, &group);
	scratch->close_arena(scratch);
	return group;
}

Partial
counted(const Table *table, const Rows *rows, const Box *box, int measure)
{
	Partial truth = {0};

	for (int64_t row = 0; row < rows->count; row++)
	{
		bool passes = true;

		for (int i = 0; i < box->nfilters && passes; i++)
		{
			const ColumnFilter *filter = &box->filters[i];
			Code code = rows_at(rows, row)[filter->column];

			passes = false;
			for (int j = 0; j < filter->nranges; j++)
				passes |= code >= filter->ranges[j].first && code < filter->ranges[j].end;
		}
		truth.rows += passes;
		if (passes && measure != NO_MEASURE)
			truth.sum += table_row(table, row)[measure].number;
	}
	return truth;
}
