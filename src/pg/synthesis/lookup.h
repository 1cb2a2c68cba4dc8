/* Queries of the tables that keys must agree with, run as the caller and under its snapshot. */
#ifndef UNLEARN_PG_LOOKUP_H
#define UNLEARN_PG_LOOKUP_H

#include "executor/spi.h"

typedef struct Found
{
	int64 count;
	Datum *values; /* [count][the query's columns], none of them NULL */
} Found;

/* The plan goes with the current memory context. */
extern SPIPlanPtr lookup_prepare(const char *query, int nargs, Oid *types);

/* `nulls` may be NULL.  The result is in the current context. */
extern Found lookup_run(SPIPlanPtr plan, Datum *arguments, const bool *nulls, int64 limit);

/* A table's name for a FROM clause that reads the rows which its constraints cover. */
extern char *lookup_from(Oid table);

/* The greatest number in a column; -infinity if there is none, or the caller may not read it. */
extern double lookup_greatest(Oid table, const char *column);

/* Equal values of a type hash alike. */
typedef struct Hasher
{
	struct TypeCacheEntry *type;
	Oid collation;
} Hasher;

extern Hasher hasher_for(Oid type, Oid collation);
extern uint64 hasher_hash(const Hasher *hasher, Datum value);

#endif
