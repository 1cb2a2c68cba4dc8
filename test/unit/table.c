#include "table.h"

#include <string.h>

#include "core/numeric.h"

Value
null_value(void)
{
	return (Value){.is_null = true};
}

Value
integer_value(int64_t integer)
{
	return (Value){.word = integer, .number = (double) integer};
}

Value
real_value(double real)
{
	Value value = {.number = real};

	memcpy(&value.word, &real, sizeof(real));
	return value;
}

Value
text_value(const char *text)
{
	Value value = {.bytes = (const uint8_t *) text, .size = (uint32_t) strlen(text)};

	value.word = (int64_t) hash_string(value.bytes, value.size);
	return value;
}

static Value *
row_of(const Table *table, const ValueRows *rows, int64_t row)
{
	return rows->values + row * table->source.ncolumns;
}

static Value *
append_row(Table *table, ValueRows *rows, const Value *row)
{
	size_t row_size = table->source.ncolumns * sizeof(Value);

	if (rows->count == rows->capacity)
	{
		rows->capacity = 2 * rows->capacity + 16;
		rows->values = host_grow(table->host, rows->values, rows->count, rows->capacity, row_size);
	}
	return memcpy(row_of(table, rows, rows->count++), row, row_size);
}

static void
visit_rows(const Table *table, const ValueRows *rows, RowVisitor visit, void *context)
{
	for (int64_t i = 0; i < rows->count; i++)
		visit(context, row_of(table, rows, i));
}

static int64_t
sample_rows(RowSource *source, int64_t rows, uint64_t seed, RowVisitor visit, void *context)
{
	Table *table = (Table *) source;
	Random random = {seed};

	table->scans++;
	for (int64_t i = 0; i < table->live.count; i++)
		if (random_below(&random, table->live.count - i) < rows)
		{
			visit(context, table_row(table, i));
			rows--;
		}
	return table->live.count;
}

static void
scan_rows(RowSource *source, RowVisitor visit, void *context)
{
	Table *table = (Table *) source;

	table->scans++;
	visit_rows(table, &table->live, visit, context);
}

static void
visit_changes(RowSource *source, int sign, RowVisitor visit, void *context)
{
	Table *table = (Table *) source;

	visit_rows(table, sign > 0 ? &table->inserted : &table->deleted, visit, context);
}

static int
compare_values(RowSource *source, int column, const Value *a, const Value *b)
{
	if (a->bytes == NULL)
		return COMPARE(a->word, b->word);

	int order = memcmp(a->bytes, b->bytes, LESSER(a->size, b->size));

	return order != 0 ? order : COMPARE(a->size, b->size);
}

static void
finish_reading(RowSource *source)
{
}

Table *
table_create(Host *host, const ColumnSpec *specs, int ncolumns)
{
	Table *table = HOST_NEW(host, Table);

	table->host = host;
	table->source = (RowSource){.ncolumns = ncolumns,
								.specs = host_copy(host, specs, ncolumns, ncolumns, sizeof(*specs)),
								.sample = sample_rows,
								.scan = scan_rows,
								.changes = visit_changes,
								.compare = compare_values,
								.finish = finish_reading};
	return table;
}

const Value *
table_row(const Table *table, int64_t row)
{
	return row_of(table, &table->live, row);
}

void
table_insert(Table *table, const Value *row)
{
	Value *stored = append_row(table, &table->live, row);

	for (int i = 0; i < table->source.ncolumns; i++)
		if (row[i].bytes != NULL)
			stored[i].bytes = host_copy(table->host, row[i].bytes, row[i].size, row[i].size, 1);
	append_row(table, &table->inserted, stored);
}

void
table_generate(Table *table, int64_t rows, uint64_t seed, RowGenerator generate)
{
	Random random = {seed};
	Value *row = HOST_ARRAY(table->host, Value, table->source.ncolumns);

	for (int64_t i = 0; i < rows; i++)
	{
		generate(&random, row);
		table_insert(table, row);
	}
	table->host->release(table->host, row);
}

int64_t
table_count(const Table *table, RowPredicate matches, void *context)
{
	int64_t count = 0;

	for (int64_t i = 0; i < table->live.count; i++)
		count += matches(context, table_row(table, i));
	return count;
}

int64_t
table_delete(Table *table, RowPredicate matches, void *context)
{
	int64_t before = table->live.count;
	int64_t kept = 0;

	for (int64_t i = 0; i < before; i++)
	{
		const Value *row = table_row(table, i);

		if (matches(context, row))
			append_row(table, &table->deleted, row);
		else
			memmove(row_of(table, &table->live, kept++), row,
					table->source.ncolumns * sizeof(Value));
	}
	table->live.count = kept;
	return before - kept;
}

void
table_clear_changes(Table *table)
{
	table->inserted.count = 0;
	table->deleted.count = 0;
}

void
add_pending_row(Pending *pending, const Value *row, int sign)
{
	int64_t at = pending_append(pending, sign);

	for (int i = 0; i < pending->encoding->ncolumns; i++)
		pending_set(pending, at, i, &row[i]);
}
