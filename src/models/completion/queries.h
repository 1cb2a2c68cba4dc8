/*
 * The answer network, from a query's embedding to its average.
 *
 * It learns from generated queries: equality on each category, and >= and < at each percentile of
 * each ordered column but the measure.  Labels and embeddings are exact for the weighted rows.
 */
#ifndef UNLEARN_MODELS_COMPLETION_QUERIES_H
#define UNLEARN_MODELS_COMPLETION_QUERIES_H

#include "models/completion/completion.h"

/* Sets the Completion's `answerer`, for a model that has a measure. */
extern void answerer_train(Model *model, const Options *options);

/* Standardises the embedding in place. */
extern double answerer_predict(const Answerer *answerer, float *embedding);

#endif
