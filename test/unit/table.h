/*
 * A table in memory that is a RowSource: pass &table->source.
 *
 * Inserts and deletes are queued as changes until table_clear_changes, which stands for publishing
 * a version.  So fill the table, clear its changes, train, change it, and update.
 */
#ifndef UNLEARN_TEST_TABLE_H
#define UNLEARN_TEST_TABLE_H

#include "core/random.h"
#include "core/source.h"
#include "models/pending.h"

typedef struct ValueRows
{
	Value *values; /* [count][ncolumns] */
	int64_t count;
	int64_t capacity;
} ValueRows;

typedef struct Table
{
	RowSource source;
	Host *host;
	ValueRows live;
	ValueRows inserted;
	ValueRows deleted;
	int scans; /* calls of source.scan and source.sample so far */
} Table;

typedef void (*RowGenerator)(Random *random, Value *row);
typedef bool (*RowPredicate)(void *context, const Value *row);

extern Value null_value(void);
extern Value integer_value(int64_t integer); /* also for times */
extern Value real_value(double real);

/* The text need only last until its row is inserted. */
extern Value text_value(const char *text);

extern Table *table_create(Host *host, const ColumnSpec *specs, int ncolumns);
extern const Value *table_row(const Table *table, int64_t row);
extern void table_insert(Table *table, const Value *row);
extern void table_generate(Table *table, int64_t rows, uint64_t seed, RowGenerator generate);

/* Both return the number of rows that match. */
extern int64_t table_count(const Table *table, RowPredicate matches, void *context);
extern int64_t table_delete(Table *table, RowPredicate matches, void *context);

extern void table_clear_changes(Table *table);

/* Appends a pending row with the values of all columns. */
extern void add_pending_row(Pending *pending, const Value *row, int sign);

#endif
