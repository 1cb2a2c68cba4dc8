/* Builds the encoding of a table from nothing. */
#ifndef UNLEARN_CORE_SURVEY_H
#define UNLEARN_CORE_SURVEY_H

#include "core/encoding.h"
#include "core/source.h"
#include "core/transcript.h"

/*
 * Plans dictionaries and bins from a sample, counts every row, and numbers the codes in value
 * order.  `sample` gets a uniform sample of at most `sample_rows`, in no particular order.
 */
extern Encoding *survey_table(Host *host, RowSource *source, int64_t sample_rows, uint64_t seed,
							  Rows *sample);

/* The same, and keeps all the rows if they and the sample fit in `memory` bytes. */
extern Encoding *survey_and_transcribe(Host *host, RowSource *source, int64_t sample_rows,
									   uint64_t seed, Rows *sample, size_t memory,
									   Transcript *transcript);

#endif
