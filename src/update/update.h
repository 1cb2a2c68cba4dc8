/* One version of a model: trained from a table, or made from the last by a method. */
#ifndef UNLEARN_UPDATE_UPDATE_H
#define UNLEARN_UPDATE_UPDATE_H

#include "core/source.h"
#include "methods/method.h"

typedef enum Outcome
{
	OUTCOME_UPDATED,
	OUTCOME_OUTGROWN,    /* so much has changed that the model should be trained anew */
	OUTCOME_INCONSISTENT /* the changes do not lead from the model to the table */
} Outcome;

extern Model *update_train(Host *host, const ModelKind *kind, const Options *options,
						   RowSource *source);

/* Takes in the source's changes, in place.  On any other outcome than updated, drop the model. */
extern Outcome update_apply(Model *model, const Method *method, const Options *options,
							RowSource *source);

extern Writer model_save(Host *host, const Model *model);

/* NULL if damaged.  The bytes must last as long as the model. */
extern Model *model_load(Host *host, const uint8_t *bytes, size_t size);

#endif
