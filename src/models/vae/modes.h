/* Finds the clusters and spikes among a numeric column's values. */
#ifndef UNLEARN_MODELS_VAE_MODES_H
#define UNLEARN_MODELS_VAE_MODES_H

#include "models/slots.h"
#include "models/tokens.h"

/* Cuts the slots into runs: NULL's alone, and at most `limit` more. */
extern Tokens modes_plan(Host *host, const Slots *slots, const Column *column, int limit);

#endif
