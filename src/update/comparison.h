/* What a method would make of a model if some rows were deleted (Kurmanji et al. 2024). */
#ifndef UNLEARN_UPDATE_COMPARISON_H
#define UNLEARN_UPDATE_COMPARISON_H

#include "update/update.h"

/* Each is NaN where the kind cannot give it, or no row would. */
typedef struct Scores
{
	double retain_error; /* mean relative error of counts around remaining rows, as answered */

	/* The rest are unmasked. */
	double delete_error; /* error of the counts that lose most, as a share of what they lose */
	double retain_log_likelihood;
	double delete_log_likelihood;
	double js_divergence; /* between model and remaining rows, in the column where it is greatest */
} Scores;

/*
 * Scores a model of the `kept` rows; it should come from update_train or update_rehearse.  Queries
 * are drawn around the same rows for every model, whatever its codes.
 */
extern Scores comparison_score(const Model *model, RowSource *kept, RowSource *deleted);

#endif
