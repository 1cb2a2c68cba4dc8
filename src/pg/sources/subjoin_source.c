#include "postgres.h"

#include "pg/sources/subjoin_source.h"

#include "executor/executor.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "core/survey.h"
#include "models/subjoin/subjoin.h"
#include "pg/base/arena.h"
#include "pg/base/expression.h"
#include "pg/capture/decoder.h"
#include "pg/sources/table_scan.h"
#include "pg/view/keys.h"

#define DEFAULT_SIZE 2.5e6

/* Of the training memory.  Tables that need more are sampled. */
#define MEMORY_SHARE 0.75

typedef struct KeyPart
{
	ExprState *expression;
	FmgrInfo hash;
	Oid collation;
} KeyPart;

typedef struct KeyReader
{
	int nparts;
	KeyPart *parts;
	uint64 *hashes;
} KeyReader;

/* One of the view's tables.  Without columns of its own it has one that is always NULL. */
typedef struct PartSource
{
	RowSource source;
	RowSource *view;
	Host *host;
	const Shape *part;
	Snapshot snapshot;
	Decoder *decoder;
	ExprContext *context;
	List *keys; /* KeyReaders */
	uint64 seed;
	int64 rows; /* whether or not they pass the view's filter */
	int64 kept;
} PartSource;

/* Takes `wanted` of the `left` rows, each as likely as any other. */
typedef struct Pass
{
	PartSource *table;
	int64 wanted;
	int64 left;
	Random random;
	bool reads_keys;
	RowVisitor visit;
	void *context;
	int64 visited;
} Pass;

/* PostgreSQL folds a bigint's halves together, which merges keys that pack two numbers. */
static uint64
hash_part(KeyPart *part, Datum value)
{
	switch (part->hash.fn_oid)
	{
		case F_HASHINT2:
			return hash_word((uint64) DatumGetInt16(value));
		case F_HASHINT4:
			return hash_word((uint64) DatumGetInt32(value));
		case F_HASHINT8:
			return hash_word((uint64) DatumGetInt64(value));
		default:
			return DatumGetUInt32(FunctionCall1Coll(&part->hash, part->collation, value));
	}
}

static uint64
hash_key(KeyReader *key, ExprContext *context)
{
	uint64 hash = 0;

	for (KeyPart *part = key->parts; part < key->parts + key->nparts; part++)
	{
		bool is_null;
		Datum value = expression_evaluate_key(part->expression, context, &is_null);

		if (is_null)
			return NULL_KEY;
		hash = hash_word(hash) + hash_part(part, value);
	}
	return hash + 1;
}

static void
read_keys(const PartSource *table, TupleTableSlot *slot, int64 row)
{
	MemoryContext caller = MemoryContextSwitchTo(table->context->ecxt_per_tuple_memory);
	ListCell *cell;

	table->context->ecxt_scantuple = slot;
	foreach(cell, table->keys)
		((KeyReader *) lfirst(cell))->hashes[row] = hash_key(lfirst(cell), table->context);
	MemoryContextSwitchTo(caller);
	ResetExprContext(table->context);
}

static void
take_row(void *context, TupleTableSlot *slot)
{
	static const Value nothing = {.is_null = true};
	Pass *pass = context;
	const Shape *part = pass->table->part;

	if (random_below(&pass->random, pass->left--) >= pass->wanted)
		return;
	pass->wanted--;

	const Value *row = decode_slot(pass->table->decoder, slot, &part->inputs);

	if (row == NULL)
		return;
	if (pass->reads_keys)
		read_keys(pass->table, slot, pass->visited);
	pass->visited++;
	pass->visit(pass->context, part->ncolumns > 0 ? row : &nothing);
}

/* Returns the rows that it visited. */
static int64
pass_over(PartSource *table, int64 wanted, bool reads_keys, RowVisitor visit, void *context)
{
	Pass pass = {table, wanted, table->rows, {table->seed}, reads_keys, visit, context};

	table_scan_rows(table->host, table->part->base, table->snapshot, take_row, &pass);
	return pass.visited;
}

static int64_t
part_sample(RowSource *source, int64_t rows, uint64_t seed, RowVisitor visit, void *context)
{
	PartSource *table = (PartSource *) source;
	int64 wanted = Min(rows, table->kept);

	return wanted > 0 ? pass_over(table, wanted, false, visit, context) * table->kept / wanted : 0;
}

static void
part_scan(RowSource *source, RowVisitor visit, void *context)
{
	(void) pass_over((PartSource *) source, ((PartSource *) source)->kept, true, visit, context);
}

static int
part_compare(RowSource *source, int column, const Value *a, const Value *b)
{
	const PartSource *table = (PartSource *) source;

	return table->view->compare(table->view, table->part->places[column], a, b);
}

static void
count_row(void *rows, TupleTableSlot *slot)
{
	(*(int64 *) rows)++;
}

static PartSource
part_source(Host *host, RowSource *view, const Shape *part, Snapshot snapshot)
{
	int ncolumns = Max(part->ncolumns, 1);
	ColumnSpec *specs = palloc0(ncolumns * sizeof(ColumnSpec));
	PartSource table = {.source = {.ncolumns = ncolumns,
								   .specs = specs,
								   .sample = part_sample,
								   .scan = part_scan,
								   .compare = part_compare},
						.view = view,
						.host = host,
						.part = part,
						.snapshot = snapshot,
						.decoder = decoder_create(part),
						.context = CreateStandaloneExprContext()};

	for (int i = 0; i < part->ncolumns; i++)
		specs[i] = view->specs[part->places[i]];
	table_scan_rows(host, part->base, snapshot, count_row, &table.rows);
	return table;
}

static KeyReader *
key_reader(const KeySide *side)
{
	KeyReader *key = palloc(sizeof(KeyReader));

	*key = (KeyReader){side->edge->nkeys, palloc(side->edge->nkeys * sizeof(KeyPart))};
	for (int i = 0; i < key->nparts; i++)
	{
		const JoinKey *equal = &side->edge->keys[i];
		RegProcedure functions[2];

		if (!get_op_hash_functions(equal->equality, &functions[0], &functions[1]))
			elog(ERROR, "operator %u has no hash functions", equal->equality);
		fmgr_info(functions[side->side], &key->parts[i].hash);
		key->parts[i].expression = ExecInitExpr(equal->sides[side->side], NULL);
		key->parts[i].collation = equal->collation;
	}
	return key;
}

static double
row_bytes(const PartSource *table)
{
	return (double) subjoins_row_bytes(table->source.ncolumns, list_length(table->keys));
}

/* Tables that fit in an even share of the memory are read whole, and the others share the rest. */
static void
share_memory(PartSource *tables, int count, double memory)
{
	double each = memory / count;

	for (int round = 0; round < count; round++)
	{
		double left = memory;
		int sampled = 0;

		for (const PartSource *table = tables; table < tables + count; table++)
			if ((double) table->rows * row_bytes(table) <= each)
				left -= (double) table->rows * row_bytes(table);
			else
				sampled++;
		each = sampled > 0 ? left / sampled : each;
	}
	for (PartSource *table = tables; table < tables + count; table++)
		table->kept = (int64) Min((double) table->rows, each / row_bytes(table) + 1);
}

static Subjoins *
read_tables(Host *host, Host *scratch, PartSource *tables, const ViewJoin *join, size_t size)
{
	const SharedKeys *keys = join_shared_keys(join);
	KeyReader **readers = (KeyReader **) palloc(keys->nsides * sizeof(KeyReader *));
	JoinRows input = {join->ntables, keys->nkeys, keys->nsides,
					  palloc(join->ntables * sizeof(EncodedTable)),
					  palloc(keys->nsides * sizeof(KeyColumn))};

	for (int i = 0; i < keys->nsides; i++)
	{
		PartSource *table = &tables[keys->sides[i].table];

		table->keys = lappend(table->keys, readers[i] = key_reader(&keys->sides[i]));
	}
	share_memory(tables, join->ntables, MEMORY_SHARE * (double) host->memory);
	for (int i = 0; i < keys->nsides; i++)
	{
		const KeySide *side = &keys->sides[i];

		readers[i]->hashes = HOST_ARRAY(scratch, uint64, tables[side->table].kept);
		input.columns[i] = (KeyColumn){side->table, side->key, readers[i]->hashes};
	}

	/* A sample that has room for all rows holds them in the order of the scan, as the keys are. */
	for (int i = 0; i < join->ntables; i++)
	{
		PartSource *table = &tables[i];
		EncodedTable *encoded = &input.tables[i];

		encoded->encoding =
			survey_table(host, &table->source, table->kept, table->seed, &encoded->rows);
		encoded->scale = table->kept > 0 ? (double) table->rows / (double) table->kept : 1;
	}

	Subjoins *subjoins = subjoins_build(host, &input, size);

	for (int i = 0; i < join->ntables; i++)
		host->release(host, input.tables[i].rows.codes);
	return subjoins;
}

void
subjoin_source_read(Host *host, RowSource *view, const Shape *shape, const Options *options,
					Snapshot snapshot)
{
	Host *scratch = host->open_arena(host);
	MemoryContext caller = MemoryContextSwitchTo(arena_context(scratch));
	double most = SUBJOIN_SIZE_SHARE * option_number(options, "max_size", 0);
	PartSource *tables = palloc(shape->join->ntables * sizeof(PartSource));
	Random random = {(uint64) (int64) option_number(options, "seed", 0)};
	Writer writer = writer_start(scratch);

	for (int i = 0; i < shape->join->ntables; i++)
	{
		tables[i] = part_source(scratch, view, &shape->parts[i], snapshot);
		tables[i].seed = random_next(&random);
	}
	view->subjoins =
		read_tables(host, scratch, tables, shape->join, (size_t) (most > 0 ? most : DEFAULT_SIZE));
	if (most > 0)
		subjoins_save(view->subjoins, &writer);
	if ((double) writer.size > most)
		view->subjoins = NULL;
	MemoryContextSwitchTo(caller);
	scratch->close_arena(scratch);
}
