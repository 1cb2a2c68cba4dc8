/* The methods that carry a network over from one version to the next (Kurmanji et al. 2024). */
#ifndef UNLEARN_METHODS_TUNING_H
#define UNLEARN_METHODS_TUNING_H

#include "methods/method.h"

extern const OptionSpec scrub_options[];
extern const OptionSpec neggrad_plus_options[];

extern int64_t tuning_needs_rows(Model *model, const Options *options, const Batch *batch);

/* Trains on for a while, on the rows that the table now has. */
extern bool tune_finetune(Model *model, const Options *options, const Batch *batch);

/* Moves away from the old network on the deleted rows, and stays near it on the others. */
extern bool tune_scrub(Model *model, const Options *options, const Batch *batch);

/* Raises the loss on the deleted rows, with no care for the others. */
extern bool tune_neggrad(Model *model, const Options *options, const Batch *batch);

/* Lowers the loss on the remaining rows while it raises that on the deleted ones. */
extern bool tune_neggrad_plus(Model *model, const Options *options, const Batch *batch);

/* Only makes room for new values: it neither learns nor forgets. */
extern bool tune_stale(Model *model, const Options *options, const Batch *batch);

#endif
