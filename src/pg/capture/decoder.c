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
	Datum *datums; /* that the row was made from */
	bool *repeats;
	int ncolumns;
	const int *columns;   /* to set, or NULL for all */
	uint8 *wanted_inputs; /* see unpack_row */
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
						 ExecInitExpr(shape->filter, NULL),
						 palloc(shape->ncolumns * sizeof(Datum)),
						 palloc(shape->ncolumns * sizeof(bool)),
						 shape->ncolumns};
	for (int i = 0; i < shape->ncolumns; i++)
		if (shape->columns[i].input < 0)
			decoder->expressions[i] = ExecInitExpr(shape->columns[i].simplified, NULL);
	decoder->context->ecxt_scantuple = ExecStoreAllNullTuple(decoder->slot);
	return decoder;
}

void
decoder_restrict(Decoder *decoder, const int *columns, int count)
{
	const Shape *shape = decoder->shape;
	uint8 *wanted = palloc0(shape->inputs.count / GROUP_INPUTS + 1);
	bool computes = shape->filter != NULL;

	for (int i = 0; i < count; i++)
	{
		int input = shape->columns[columns[i]].input;

		computes |= input < 0;
		if (input >= 0)
			wanted[input / GROUP_INPUTS] |= 1 << input % GROUP_INPUTS;
	}
	decoder->ncolumns = count;
	decoder->columns = columns;
	decoder->wanted_inputs = computes ? NULL : wanted;
}

const bool *
decoder_repeats(const Decoder *decoder)
{
	return decoder->repeats;
}

/* With `follows`, the row that was decoded last is still in memory, and this is its update. */
static pg_attribute_always_inline const Value *
decode(Decoder *decoder, const Datum *values, const bool *nulls, const Inputs *inputs, bool follows)
{
	const Shape *shape = decoder->shape;
	bool is_null;

	if (decoder->filter != NULL &&
		(!DatumGetBool(expression_evaluate(decoder->filter, decoder->context, &is_null, NULL)) ||
		 is_null))
		return NULL;
	for (int at = 0; at < decoder->ncolumns; at++)
	{
		int i = decoder->columns != NULL ? decoder->columns[at] : at;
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
		decoder->repeats[i] = follows && column->input >= 0 && datum == decoder->datums[i] &&
							  is_null == decoder->row[i].is_null;
		if (decoder->repeats[i])
			continue;
		decoder->datums[i] = datum;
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

	const Value *row = decode(decoder, slot->tts_values, slot->tts_isnull, inputs, false);

	MemoryContextSwitchTo(caller);
	return row;
}

void
decode_item(Decoder *decoder, const QueueItem *item, int sign, ChangeVisitor visit, void *context)
{
	const Inputs *inputs = &decoder->shape->inputs;
	TupleTableSlot *slot = decoder->slot;
	MemoryContext memory = decoder->context->ecxt_per_tuple_memory;
	const Value *row = NULL;

	if (item->kind != ITEM_CHANGES || item->base != decoder->shape->base ||
		(sign != 0 && (sign > 0 ? item->inserted_rows : item->deleted_rows) == 0))
		return;

	Reader reader = packed_rows(item->data, item->size);

	/* Where each value starts depends on the one before, so reading alone would wait on each line.
	 */
	for (int at = 0; at < Min(item->size, BLCKSZ); at += CACHE_LINE)
		__builtin_prefetch(item->data + at);
	while (reader_left(&reader) > 0)
	{
		bool follows = packed_follows((const char *) reader.at);
		MemoryContext caller = follows ? MemoryContextSwitchTo(memory) : start_row(decoder);
		int row_sign =
			unpack_row(&reader, inputs, decoder->wanted_inputs, slot->tts_values, slot->tts_isnull);

		row = row_sign != -sign ? decode(decoder, slot->tts_values, slot->tts_isnull, inputs,
										 follows && row != NULL)
								: NULL;
		MemoryContextSwitchTo(caller);
		if (row != NULL)
			visit(context, row, row_sign);
	}
}
