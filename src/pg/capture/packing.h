/*
 * Changed rows as the queue holds them, back to back: a byte for the sign, then for each input a
 * tag byte.  That stands for NULL, starts a small number, or is followed by the Datum's own bytes.
 */
#ifndef UNLEARN_PG_PACKING_H
#define UNLEARN_PG_PACKING_H

#include "executor/tuptable.h"
#include "lib/stringinfo.h"

#include "pg/catalog/shape.h"

/* False, having added nothing, if the row is too large to queue. */
extern bool pack_row(StringInfo packed, const Inputs *inputs, TupleTableSlot *row, int sign);

static inline int
packed_sign(const char *row)
{
	return *row ? 1 : -1;
}

extern bool inputs_are_equal(const Inputs *inputs, TupleTableSlot *a, TupleTableSlot *b);

/* Reads a row into arrays by attribute number, and returns its sign. */
extern int unpack_row(Reader *reader, const Inputs *inputs, Datum *values, bool *nulls);

#endif
