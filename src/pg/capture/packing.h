/*
 * Changed rows as the queue holds them, back to back: a byte for the kind, then for each input a
 * tag byte.  That stands for NULL, starts a small number, or is followed by the Datum's own bytes.
 * Inputs come in groups, each after a byte for its size, so that a reader can pass over them.
 *
 * An update's new row follows its old one.  It has only a tag for a value that stayed the same, and
 * nothing for a whole group of those.
 */
#ifndef UNLEARN_PG_PACKING_H
#define UNLEARN_PG_PACKING_H

#include "executor/tuptable.h"
#include "lib/stringinfo.h"

#include "pg/catalog/shape.h"

#define GROUP_INPUTS 8

typedef enum PackedKind
{
	PACKED_DELETED,
	PACKED_INSERTED,
	PACKED_UPDATED
} PackedKind;

/* False, having added nothing, if the row is too large to queue. */
extern bool pack_row(StringInfo packed, const Inputs *inputs, TupleTableSlot *row, int sign);

/* Both rows of an update.  False, having added nothing, if either is too large. */
extern bool pack_update(StringInfo packed, const Inputs *inputs, TupleTableSlot *before,
						TupleTableSlot *after);

static inline bool
packed_follows(const char *row)
{
	return *row == PACKED_UPDATED;
}

static inline int
packed_sign(const char *row)
{
	return *row == PACKED_DELETED ? -1 : 1;
}

extern bool inputs_are_equal(const Inputs *inputs, TupleTableSlot *a, TupleTableSlot *b);

/* For unpack_row. */
extern Reader packed_rows(const char *data, int size);

/*
 * Reads a row into arrays by attribute number, and returns its sign.  `wanted` has a byte for each
 * group and in it a bit for each input to read, or is NULL for all.  For a row that follows, the
 * arrays and their memory must still hold the one before.
 */
extern int unpack_row(Reader *reader, const Inputs *inputs, const uint8 *wanted, Datum *values,
					  bool *nulls);

#endif
