/* Shows a source's rows to the calibration's queries, and in batches to `apply` or `observe`. */
#ifndef UNLEARN_UPDATE_FEED_H
#define UNLEARN_UPDATE_FEED_H

#include "core/transcript.h"
#include "models/model.h"

/* Every row, already counted in the encoding.  A transcript that has them is used up. */
extern void feed_table(Model *model, RowSource *source, Transcript *transcript);

/*
 * The changes, inserts first, which it also counts in the encoding.  `samples` is NULL, or gets the
 * inserted rows and the deleted ones.  False if a deleted row was never there.
 */
extern bool feed_changes(Model *model, RowSource *source, Reservoir *samples, bool tells_kind);

#endif
