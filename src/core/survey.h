/* Builds the encoding of a table from nothing. */
#ifndef UNLEARN_CORE_SURVEY_H
#define UNLEARN_CORE_SURVEY_H

#include "core/encoding.h"
#include "core/source.h"

/*
 * Plans dictionaries and bins from a sample, counts every row, and numbers the codes in value
 * order.  `sample` gets a uniform sample of at most `sample_rows`, in no particular order.
 */
extern Encoding *survey_table(Host *host, RowSource *source, int64_t sample_rows, uint64_t seed,
							  Rows *sample);

#endif
