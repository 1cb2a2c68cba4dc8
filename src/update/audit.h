/* Reads the rows that an update leaves, and holds them against the model's counts. */
#ifndef UNLEARN_UPDATE_AUDIT_H
#define UNLEARN_UPDATE_AUDIT_H

#include "models/model.h"

/*
 * Offers the reservoir every row, or about `rows` of them if that is fewer; the source must then
 * have `skim`.  False if they show that some change was never captured.
 */
extern bool audit_table(Model *model, RowSource *source, int64_t rows, bool tells_kind,
						Reservoir *reservoir);

#endif
