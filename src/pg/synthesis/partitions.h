/* The partitions at every level of the table that rows are made for, in that table's terms. */
#ifndef UNLEARN_PG_PARTITIONS_H
#define UNLEARN_PG_PARTITIONS_H

#include "access/attmap.h"
#include "nodes/primnodes.h"
#include "utils/relcache.h"

typedef struct Partition
{
	Oid table;
	Expr *bounds;     /* that a row goes there */
	AttrMap *columns; /* by its attribute: the whole table's */
	Oid row_type;     /* of the whole table */
} Partition;

/* Locks them.  NIL for a table that is not partitioned. */
extern List *partitions_read(Relation table);

/* An expression of the partition's rows, or a list of them, as one of the whole table's. */
extern void *partition_translate(const Partition *partition, void *expression);

#endif
