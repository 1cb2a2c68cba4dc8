/* Decides from a sample whether a column is binned, and plans its frequent values and bins. */
#ifndef UNLEARN_CORE_BINNING_H
#define UNLEARN_CORE_BINNING_H

#include "core/column.h"

/* Memory that one sampled value may take, without its bytes. */
#define TALLY_BYTES_PER_VALUE 160

/* The distinct values of one column of a sample. */
typedef struct Tally
{
	Column words;  /* counts values by their word alone */
	Value *values; /* by code of `words`; bytes are NULL where they were not kept */
	Code capacity;
	size_t spare_bytes;
} Tally;

extern void tally_init(Tally *tally, Host *scratch, size_t byte_budget);
extern void tally_add(Tally *tally, const Value *value);

/* `column` is new.  `sampled` is the share of the table's rows that the tally has seen. */
extern void binning_plan(Column *column, const Tally *tally, double sampled, int ncolumns);

#endif
