/* The arguments of a function that takes a model's name and a row, neither of them NULL. */
#ifndef UNLEARN_PG_INPUT_ROW_H
#define UNLEARN_PG_INPUT_ROW_H

#include "fmgr.h"

#include "pg/filter/ranking.h"

#define NONE_IGNORED (-1)

/* The model that the first argument names.  A query's later rows are spared the search. */
extern const Definition *input_definition(FunctionCallInfo fcinfo);

/*
 * A Value for each of the model's columns, from the second argument.  Fields are matched
 * by name, and one of another type is read as its text.  Runs only built-in functions.  The row
 * needs no fields for the column `ignored`, whose Value means nothing; or that is NONE_IGNORED.
 */
extern const Value *input_row(FunctionCallInfo fcinfo, const ModelView *view, int ignored);

#endif
