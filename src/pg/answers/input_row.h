/* A row that a caller passes to a model. */
#ifndef UNLEARN_PG_INPUT_ROW_H
#define UNLEARN_PG_INPUT_ROW_H

#include "fmgr.h"

#include "pg/filter/ranking.h"

/*
 * A Value for each of the model's columns, from an argument that is not NULL.  Fields are matched
 * by name, and one of another type is read as its text.  Runs only built-in functions.
 */
extern const Value *input_row_read(FunctionCallInfo fcinfo, int argument, const ModelView *view);

#endif
