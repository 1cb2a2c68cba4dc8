/* Whether a table already holds a key, asked in as few queries as can be. */
#ifndef UNLEARN_PG_OCCUPANCY_H
#define UNLEARN_PG_OCCUPANCY_H

#include "nodes/primnodes.h"

typedef struct Occupancy Occupancy;

/* One column of an index. */
typedef struct KeyPart
{
	Expr *expression; /* with varno 1 */
	Oid equality;
	Oid collation;
} KeyPart;

/* NULL if the table is empty, or the caller may not read the key.  `predicate` may be NULL. */
extern Occupancy *occupancy_create(Oid table, const KeyPart *parts, int nparts, Expr *predicate,
								   bool nulls_are_equal);

extern bool occupancy_has(Occupancy *occupancy, Datum *values, const bool *nulls);

#endif
