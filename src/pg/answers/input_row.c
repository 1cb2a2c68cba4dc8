#include "postgres.h"

#include "pg/answers/input_row.h"

#include "access/htup_details.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "pg/base/text_list.h"
#include "pg/capture/decoder.h"

static Datum
convert(Datum datum, Form_pg_attribute field, Form_pg_attribute column)
{
	int32 typmod = column->atttypmod;
	Oid from = getBaseType(field->atttypid);
	Oid to = getBaseTypeAndTypmod(column->atttypid, &typmod);
	ColumnType ignored;
	Oid output;
	Oid input;
	Oid parameter;
	bool is_varlena;

	if (from == to)
		return datum;
	if (!type_describe(from, -1, InvalidOid, &ignored) ||
		(!type_describe(to, -1, InvalidOid, &ignored) && to != JSONBOID && to != JSONOID))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("field \"%s\" of the input is of type %s, and not %s",
					   NameStr(field->attname), format_type_be(from), format_type_be(to)));
	getTypeOutputInfo(from, &output, &is_varlena);
	getTypeInputInfo(to, &input, &parameter);
	return OidInputFunctionCall(input, OidOutputFunctionCall(output, datum), parameter, typmod);
}

const Value *
input_row_read(FunctionCallInfo fcinfo, int argument, const ModelView *view)
{
	const Definition *definition = view->definition;
	const Shape *shape = view->shape;

	if (!type_is_rowtype(get_fn_expr_argtype(fcinfo->flinfo, argument)))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH), errmsg("the input must be a row"),
				errhint("Pass the alias of a table or subquery."));

	HeapTupleHeader header = PG_GETARG_HEAPTUPLEHEADER(argument);
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(header), .t_data = header};
	TupleDesc fields =
		lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(header), HeapTupleHeaderGetTypMod(header));
	TupleTableSlot *slot = ExecStoreAllNullTuple(MakeTupleTableSlot(shape->table, &TTSOpsVirtual));

	for (int i = 0; i < shape->inputs.count; i++)
	{
		const char *name = list_nth(definition->inputs, i);
		int column = shape->inputs.items[i].attnum - 1;
		int field = SPI_fnumber(fields, name);

		if (field <= 0)
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
					errmsg("the input has no field \"%s\"", name),
					errhint("Model \"%s\" reads: %s.", definition->name,
							text_list_join(definition->inputs)));

		Datum datum = heap_getattr(&tuple, field, fields, &slot->tts_isnull[column]);

		if (!slot->tts_isnull[column])
			slot->tts_values[column] = convert(datum, TupleDescAttr(fields, field - 1),
											   TupleDescAttr(shape->table, column));
	}
	ReleaseTupleDesc(fields);
	return decode_slot(decoder_create(shape), slot, &shape->inputs);
}
