/* Turns rows of a table or of its queue into a Value for each of a model's columns. */
#ifndef UNLEARN_PG_DECODER_H
#define UNLEARN_PG_DECODER_H

#include "executor/tuptable.h"

#include "pg/catalog/queue.h"
#include "pg/catalog/shape.h"

typedef struct Decoder Decoder;

typedef void (*ChangeVisitor)(void *context, const Value *row, int sign);

/* It lives in the current context, and holds nothing else. */
extern Decoder *decoder_create(const Shape *shape);

/* From now on only these columns of a queued row are set.  The list must last. */
extern void decoder_restrict(Decoder *decoder, const int *columns, int count);

/*
 * `inputs` are those of the slot's table.  The row lasts until the next is decoded, and is NULL if
 * the shape's filter rejects it.
 */
extern const Value *decode_slot(Decoder *decoder, TupleTableSlot *slot, const Inputs *inputs);

/* Visits the item's rows of one sign, or with 0 of both, if they are of the shape's table. */
extern void decode_item(Decoder *decoder, const QueueItem *item, int sign, ChangeVisitor visit,
						void *context);

/* [ncolumns] during a visit: true only for values that the row visited before had too. */
extern const bool *decoder_repeats(const Decoder *decoder);

#endif
