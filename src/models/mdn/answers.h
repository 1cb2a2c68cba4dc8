/*
 * What an MDN says of a table.
 *
 * Each combination's mixture is integrated over the slots once, as the model is made or loaded, so
 * an answer only adds masses up.  Within a slot, rows are shared out by the encoding's counts.
 */
#ifndef UNLEARN_MODELS_MDN_ANSWERS_H
#define UNLEARN_MODELS_MDN_ANSWERS_H

#include "models/model.h"

/* Derives the masses from the network, the frequency table and the encoding. */
extern void mdn_integrate(Model *model);

/* The ModelKind's callbacks.  A row's likelihood is that of its measure, given its categories. */
extern void mdn_tabulate(Host *scratch, const Model *model, const Question *question,
						 Partial *groups);
extern double mdn_belief(Host *scratch, const Model *model, const Box *box);
extern Scorer *mdn_scorer(Host *host, const Model *model);

#endif
