/* One version of a model: trained from a table, or made from the last by a method. */
#ifndef UNLEARN_UPDATE_UPDATE_H
#define UNLEARN_UPDATE_UPDATE_H

#include "core/source.h"
#include "methods/method.h"
#include "metrics/drift.h"

typedef enum Outcome
{
	OUTCOME_UPDATED,
	OUTCOME_WORSE,       /* tuned, but clearly worse on the remaining rows than before */
	OUTCOME_REMEMBERS,   /* tuned, but it has not forgotten */
	OUTCOME_OUTGROWN,    /* so much has changed that the model should be trained anew */
	OUTCOME_UNLISTED,    /* the source cannot say which rows changed */
	OUTCOME_INCONSISTENT /* the changes do not lead from the model to the table */
} Outcome;

static inline bool
outcome_has_model(Outcome outcome)
{
	return outcome < OUTCOME_OUTGROWN;
}

/* Why a model is trained anew after any other outcome than updated. */
extern const char *outcome_reason(Outcome outcome);

extern Model *update_train(Host *host, const ModelKind *kind, const Options *options,
						   RowSource *source);

/* Takes in the source's changes, in place.  Drop the model unless the outcome has one. */
extern Outcome update_apply(Model *model, const Method *method, const Options *options,
							RowSource *source);

/* The same for a model that is only to be scored: it keeps the values that no row holds. */
extern Outcome update_rehearse(Model *model, const Method *method, const Options *options,
							   RowSource *source);

/* Tests the source's changes.  False if they are inconsistent.  Drop the model afterwards. */
extern bool update_drift(Model *model, const Options *options, RowSource *source, Drift *drift);

#endif
