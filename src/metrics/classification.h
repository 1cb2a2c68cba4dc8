/* A classifier's accuracy after a delete, and what attacks learn of the deleted rows. */
#ifndef UNLEARN_METRICS_CLASSIFICATION_H
#define UNLEARN_METRICS_CLASSIFICATION_H

#include "core/source.h"
#include "models/model.h"

/* A table's rows on either side of a delete. */
typedef struct Sides
{
	RowSource *kept;
	RowSource *deleted;
} Sides;

/* Shares from 0 to 1, unmasked.  Each is NaN where too few rows have a class. */
typedef struct ClassScores
{
	double test_accuracy; /* on the held-out rows of both sides */
	double retain_accuracy;
	double forget_accuracy;
	double loss_mia;       /* accuracy in telling deleted rows from held-out ones like them */
	double confidence_mia; /* deleted rows that are taken for kept ones, and not for held-out */
} ClassScores;

/* No version of the model may have learnt from the `held_out` rows. */
extern ClassScores classification_score(const Model *model, Sides trained, Sides held_out);

#endif
