/* A row that a caller passes to a model. */
#ifndef UNLEARN_PG_INPUT_ROW_H
#define UNLEARN_PG_INPUT_ROW_H

#include "fmgr.h"

#include "pg/filter/ranking.h"

#define NONE_IGNORED (-1)

/* Remembers which fields a model reads, from one row to the next. */
typedef struct InputReader InputReader;

extern InputReader *input_reader_create(MemoryContext parent);

/*
 * A Value for each of the model's columns, from an argument that is not NULL.  Fields are matched
 * by name, and one of another type is read as its text.  Runs only built-in functions.  The row
 * needs no fields for the column `ignored`, whose Value means nothing; or that is NONE_IGNORED.
 */
extern const Value *input_reader_read(InputReader *reader, FunctionCallInfo fcinfo, int argument,
									  const ModelView *view, int ignored);

#endif
