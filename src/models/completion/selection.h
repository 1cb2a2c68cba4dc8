/*
 * Finds how many missing rows each observed row stands for.
 *
 * A row's chance of being observed is taken to rise or fall with one column: at a cut-off or
 * gradually, and up to certainty or less.  Every such curve that accounts for the table's true size
 * is weighed by the clues, and the middle of the posterior is averaged.
 */
#ifndef UNLEARN_MODELS_COMPLETION_SELECTION_H
#define UNLEARN_MODELS_COMPLETION_SELECTION_H

#include "models/completion/completion.h"

/* Sets the Completion's `missing`.  With no columns, all rows stand for equally many. */
extern void selection_fit(Model *model, const int *columns, int ncolumns);

#endif
