/*
 * SISA (Bourtoule et al. 2021): a kind that is made of several models of any kind with a network.
 *
 * A hash of a row's codes puts it in one shard, and in one slice of that.  A shard's network learns
 * its first slice, then its first two and so on, and is copied after each of these stages.  A stage
 * depends on nothing but the codes, the options and the rows of its slices, so a change is taken in
 * by running its shard's stages again from that of its slice.
 */
#ifndef UNLEARN_MODELS_SISA_H
#define UNLEARN_MODELS_SISA_H

#include "models/model.h"

extern const OptionSpec sisa_options[];

extern const ModelKind *sisa_wrap(Host *host, const ModelKind *inner);

/* Trains the shards whose rows have changed.  False if all must be trained anew. */
extern bool sisa_update(Model *model, const Options *options, const Rows *current);

#endif
