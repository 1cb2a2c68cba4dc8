/* One shard of a SISA model, and its training. */
#ifndef UNLEARN_MODELS_SISA_SHARD_H
#define UNLEARN_MODELS_SISA_SHARD_H

#include "models/model.h"

#define MAX_SHARDS 64
#define MAX_SLICES 32

typedef struct Shard
{
	Model model;        /* its encoding has the whole model's codes, and the shard's own counts */
	Encoding *observed; /* the same with an update's changes, until the shard takes them in */
	bool changed;

	/* The parameters after each of the first stages, as write_array has them.  Never the last. */
	int ncheckpoints;
	size_t nparameters;
	const uint8_t *checkpoints[MAX_SLICES - 1];
} Shard;

typedef struct Sisa
{
	int nshards;
	int nslices;
	Shard *shards;
	const Encoding *codes; /* a copy of the model's, whose dictionaries the shards share */
} Sisa;

static inline int
shard_of(const Sisa *sisa, uint64_t hash)
{
	return (int) ((uint32_t) hash % (uint32_t) sisa->nshards);
}

/* By the high bits, so that rows_order puts the slices one after another. */
static inline int
slice_of(const Sisa *sisa, uint64_t hash)
{
	return (int) ((hash >> 32) * (uint64_t) sisa->nslices >> 32);
}

/* The codes of `whole`, with the counts of `part`, which may have fewer codes or be NULL. */
extern Encoding *shard_encoding(Host *host, const Encoding *whole, const Encoding *part);

/* Gives bins the means that they have in `whole`, once the part's counts are final. */
extern void shard_share_means(Host *host, Encoding *part, const Encoding *whole);

/*
 * Brings a shard up to date: a changed one learns its rows of the sample, from its last checkpoint
 * on.  False if its network has no room for the new codes.
 */
extern bool shard_train(Model *model, int index, const Options *options, const Rows *sample);

extern Sampler *sisa_sample(Host *scratch, const Model *model, const Box *box);

#endif
