/* Makes rows for a table from a model, one at a time, that pass a filter and its constraints. */
#ifndef UNLEARN_PG_GENERATOR_H
#define UNLEARN_PG_GENERATOR_H

#include "pg/answers/ask.h"
#include "pg/synthesis/draft.h"

typedef struct Order
{
	Ask ask;
	Oid table; /* whose rows are wanted: the source, or a table like it */
	int64 rows;
	uint64 seed;
	bool is_inserted;
	bool skips_conflicts;
} Order;

typedef struct Generator
{
	Draft draft; /* its values and nulls are the row, until the next is asked for */
	const char *model;
	List *checks;
	List *references;
	List *keys;
} Generator;

/* From the arguments `n` at 1, and `filter`, `model`, `params` and `seed` from `first` on. */
extern Order order_from_arguments(FunctionCallInfo fcinfo, int first);

/*
 * It lives in the current context, and holds on to the model's version until that goes.  Raises an
 * error if no model can make such rows.
 */
extern Generator *generator_open(const Order *order);

/* Raises an error that names the obstacle if no row can be found. */
extern void generator_next(Generator *generator);

/* That error, for an obstacle worded as in: check constraint "x". */
extern void generator_report(const Generator *generator, const char *obstacle)
	__attribute__((noreturn));

#endif
