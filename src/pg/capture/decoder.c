#include "postgres.h"

#include "pg/capture/decoder.h"

#include "executor/executor.h"
#include "utils/memutils.h"

#include "pg/base/expression.h"
#include "pg/capture/packing.h"

struct Decoder
{
	const Shape *shape;
	ExprContext *context;
	TupleTableSlot *slot; /* in the shape's column order; only inputs are set */
	ExprState **expressions;
	Value *row;
	ExprState *filter;
};

Decoder *
decoder_create(const Shape *shape)
{
	Decoder *decoder = palloc(sizeof(Decoder));

	*decoder = (Decoder){shape,
						 CreateStandaloneExprContext(),
						 MakeSingleTupleTableSlot(shape->table, &TTSOpsVirtual),
						 palloc0(shape->ncolumns * sizeof(ExprState *)),
						 palloc(shape->ncolumns * sizeof(Value)),
						 ExecInitExpr(shape->filter, NULL)};
	for (int i = 0; i < shape->ncolumns; i++)
		if (shape->columns[i].input < 0)
			decoder->expressions[i] = ExecInitExpr(shape->columns[i].simplified, NULL);
	decoder->context->ecxt_scantuple = ExecStoreAllNullTuple(decoder->slot);
	return decoder;
}

static const Value *
decode(Decoder *decoder, const Datum *values, const bool *nulls, const Inputs *inputs)
{
	const Shape *shape = decoder->shape;
	bool is_null;

	if (decoder->filter != NULL &&
		(!DatumGetBool(expression_evaluate(decoder->filter, decoder->context, &is_null, NULL)) ||
		 is_null))
		return NULL;
	for (int i = 0; i < shape->ncolumns; i++)
	{
		const ModelColumn *column = &shape->columns[i];
		Datum datum;

		if (column->input >= 0)
		{
			datum = values[inputs->items[column->input].attnum - 1];
			is_null = nulls[inputs->items[column->input].attnum - 1];
		}
		else
			datum = expression_evaluate(decoder->expressions[i], decoder->context, &is_null,
										column->name);
		if (is_null)
			decoder->row[i] = (Value){.is_null = true};
		else
			type_to_column_value(&column->type, datum, &decoder->row[i]);
	}
	return decoder->row;
}

static inline MemoryContext
start_row(Decoder *decoder)
{
	MemoryContext memory = decoder->context->ecxt_per_tuple_memory;

	if (!memory->isReset)
		MemoryContextReset(memory);
	return MemoryContextSwitchTo(memory);
}

const Value *
decode_slot(Decoder *decoder, TupleTableSlot *slot, const Inputs *inputs)
{
	const Shape *shape = decoder->shape;
	MemoryContext caller = start_row(decoder);

	slot_getsomeattrs(slot, inputs->last_attnum);
	for (int i = 0; (shape->has_expressions || shape->filter != NULL) && i < inputs->count; i++)
	{
		decoder->slot->tts_values[shape->inputs.items[i].attnum - 1] =
			slot->tts_values[inputs->items[i].attnum - 1];
		decoder->slot->tts_isnull[shape->inputs.items[i].attnum - 1] =
			slot->tts_isnull[inputs->items[i].attnum - 1];
	}

	const Value *row = decode(decoder, slot->tts_values, slot->tts_isnull, inputs);

	MemoryContextSwitchTo(caller);
	return row;
}

void
decode_item(Decoder *decoder, const QueueItem *item, int sign, ChangeVisitor visit, void *context)
{
	const Inputs *inputs = &decoder->shape->inputs;
	Reader reader = {(const uint8 *) item->data, (const uint8 *) item->data + item->size, false};
	TupleTableSlot *slot = decoder->slot;

	if (item->kind != ITEM_CHANGES || item->base != decoder->shape->base ||
		(sign != 0 && (sign > 0 ? item->inserted_rows : item->deleted_rows) == 0))
		return;
	while (reader_left(&reader) > 0)
	{
		MemoryContext caller = start_row(decoder);
		int row_sign = unpack_row(&reader, inputs, slot->tts_values, slot->tts_isnull);
		const Value *row =
			row_sign != -sign ? decode(decoder, slot->tts_values, slot->tts_isnull, inputs) : NULL;

		MemoryContextSwitchTo(caller);
		if (row != NULL)
			visit(context, row, row_sign);
	}
}
