/* unlearn.synthesize, for the function itself and for the plan node that stands in for it. */
#ifndef UNLEARN_PG_SYNTHESIZE_H
#define UNLEARN_PG_SYNTHESIZE_H

#include "pg/synthesis/generator.h"

#define SYNTHESIZE_ARGUMENTS 6

extern PGDLLEXPORT Datum unlearn_synthesize(PG_FUNCTION_ARGS);

/* Reads the arguments, given the template's type.  False if a NULL among them means no rows. */
extern bool synthesize_order(FunctionCallInfo fcinfo, Oid type, Order *order);

#endif
