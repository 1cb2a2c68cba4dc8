#include "postgres.h"

#include "pg/answers/input_row.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "executor/spi.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/typcache.h"

#include "pg/answers/backlog.h"
#include "pg/base/text_list.h"
#include "pg/capture/decoder.h"

#define ROW_ARGUMENT 1

/* Remembers which fields a model reads, from one row to the next. */
typedef struct InputReader
{
	MemoryContext memory; /* of all below */

	/* What the rest was worked out for */
	const Shape *shape; /* NULL if nothing */
	uint64 generation;
	uint64 row_type;
	int ignored;

	TupleDesc fields;
	int *sources; /* [inputs] the field of each, or -1 */
	Datum *values;
	bool *nulls;
	TupleTableSlot *slot;
	Decoder *decoder;
} InputReader;

typedef struct CallSite
{
	MemoryContext memory;
	const Definition *definition; /* or NULL */
	TimestampTz statement;        /* when that was read */
	uint64 activity;
	InputReader reader;
} CallSite;

static CallSite *
call_site(FunctionCallInfo fcinfo)
{
	if (fcinfo->flinfo->fn_extra == NULL)
	{
		MemoryContext parent = fcinfo->flinfo->fn_mcxt;
		CallSite *site = MemoryContextAllocZero(parent, sizeof(CallSite));

		site->memory = AllocSetContextCreate(parent, "unlearn call site", ALLOCSET_SMALL_SIZES);
		site->reader.memory = AllocSetContextCreate(parent, "unlearn input", ALLOCSET_SMALL_SIZES);
		fcinfo->flinfo->fn_extra = site;
	}
	return fcinfo->flinfo->fn_extra;
}

const Definition *
input_definition(FunctionCallInfo fcinfo)
{
	CallSite *site = call_site(fcinfo);
	const char *name = TEXT_ARGUMENT(0);

	if (site->definition != NULL && site->statement == GetCurrentStatementStartTimestamp() &&
		site->activity == own_activity() && strcmp(site->definition->name, name) == 0)
		return site->definition;
	site->definition = NULL;
	site->statement = GetCurrentStatementStartTimestamp();
	site->activity = own_activity();
	MemoryContextReset(site->memory);

	MemoryContext caller = MemoryContextSwitchTo(site->memory);

	site->definition = definition_by_name(name, false);
	MemoryContextSwitchTo(caller);
	return site->definition;
}

static Datum
convert(Datum datum, Form_pg_attribute field, Form_pg_attribute column)
{
	if (field->atttypid == column->atttypid)
		return datum;

	int32 typmod = column->atttypmod;
	Oid from = getBaseType(field->atttypid);
	Oid to = getBaseTypeAndTypmod(column->atttypid, &typmod);
	ColumnType ignored;
	Oid cast;

	if (from == to)
		return datum;
	if (!type_describe(from, -1, InvalidOid, &ignored) ||
		(!type_describe(to, -1, InvalidOid, &ignored) && to != JSONBOID && to != JSONOID))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("field \"%s\" of the input is of type %s, and not %s",
					   NameStr(field->attname), format_type_be(from), format_type_be(to)));

	/* A fraction's text would be no integer. */
	if ((to == INT2OID || to == INT4OID || to == INT8OID) &&
		(from == NUMERICOID || from == FLOAT4OID || from == FLOAT8OID) &&
		find_coercion_pathway(to, from, COERCION_ASSIGNMENT, &cast) == COERCION_PATH_FUNC)
		return OidFunctionCall1(cast, datum);
	return type_read(to, type_spell(from, datum), typmod);
}

static int
find_field(TupleDesc fields, const Definition *definition, const char *name)
{
	int field = SPI_fnumber(fields, name);

	if (field <= 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("the input has no field \"%s\"", name),
				errhint("Model \"%s\" reads: %s.", definition->name,
						text_list_join(definition->inputs)));
	return field - 1;
}

static void
match_fields(InputReader *reader, HeapTupleHeader header, const ModelView *view)
{
	const Shape *shape = view->shape;
	MemoryContext caller = MemoryContextSwitchTo(reader->memory);
	Bitmapset *needed = NULL;

	MemoryContextReset(reader->memory);
	reader->fields = lookup_rowtype_tupdesc_copy(HeapTupleHeaderGetTypeId(header),
												 HeapTupleHeaderGetTypMod(header));
	reader->sources = palloc(shape->inputs.count * sizeof(int));
	reader->values = palloc(reader->fields->natts * sizeof(Datum));
	reader->nulls = palloc(reader->fields->natts * sizeof(bool));
	reader->slot = ExecStoreAllNullTuple(MakeTupleTableSlot(shape->table, &TTSOpsVirtual));
	reader->decoder = decoder_create(shape);
	for (int i = 0; i < shape->ncolumns; i++)
		if (i != reader->ignored)
			needed = bms_add_members(needed, shape->columns[i].attnums);
	for (int i = 0; i < shape->inputs.count; i++)
		reader->sources[i] = bms_is_member(shape->inputs.items[i].attnum, needed)
								 ? find_field(reader->fields, view->definition,
											  list_nth(view->definition->inputs, i))
								 : -1;
	MemoryContextSwitchTo(caller);
}

const Value *
input_row(FunctionCallInfo fcinfo, const ModelView *view, int ignored)
{
	InputReader *reader = &call_site(fcinfo)->reader;
	const Shape *shape = view->shape;

	if (reader->fields == NULL &&
		!type_is_rowtype(get_fn_expr_argtype(fcinfo->flinfo, ROW_ARGUMENT)))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH), errmsg("the input must be a row"),
				errhint("Pass the alias of a table or subquery."));

	HeapTupleHeader header = PG_GETARG_HEAPTUPLEHEADER(ROW_ARGUMENT);
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(header), .t_data = header};
	uint64 row_type = assign_record_type_identifier(HeapTupleHeaderGetTypeId(header),
													HeapTupleHeaderGetTypMod(header));

	if (reader->shape != shape || reader->generation != view->generation ||
		reader->row_type != row_type || reader->ignored != ignored)
	{
		*reader = (InputReader){reader->memory, NULL, view->generation, row_type, ignored};
		match_fields(reader, header, view);
		reader->shape = shape;
	}
	heap_deform_tuple(&tuple, reader->fields, reader->values, reader->nulls);
	for (int i = 0; i < shape->inputs.count; i++)
	{
		int column = shape->inputs.items[i].attnum - 1;
		int field = reader->sources[i];

		reader->slot->tts_isnull[column] = field < 0 || reader->nulls[field];
		if (!reader->slot->tts_isnull[column])
			reader->slot->tts_values[column] =
				convert(reader->values[field], TupleDescAttr(reader->fields, field),
						TupleDescAttr(shape->table, column));
	}
	return decode_slot(reader->decoder, reader->slot, &shape->inputs);
}
