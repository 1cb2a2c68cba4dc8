/*
 * One column as a sketch sees it: the codes that rows hold, in order, as slots with NULL's first.
 *
 * Each slot has the exact moments of the measure over its rows, recounted for every version, and a
 * stretch of the unit interval.  Networks read ranges as positions there.  Positions stay as
 * training left them, so that a change elsewhere does not alter what a network's inputs mean.
 */
#ifndef UNLEARN_MODELS_SKETCH_PROFILE_H
#define UNLEARN_MODELS_SKETCH_PROFILE_H

#include "core/encoding.h"

#define NO_SLOT UINT32_MAX

typedef struct Scatter
{
	double rows;
	double mean;
	double squares; /* of the differences from the mean */
} Scatter;

typedef struct Profile
{
	uint32_t nslots;
	Code ncodes;
	Code *codes;     /* [nslots] */
	uint32_t *slots; /* [ncodes], or NO_SLOT */
	uint32_t *edges; /* [nslots + 1] where each slot starts, in steps of the unit interval */
	Scatter *tree;   /* [2 * nslots]: node i merges 2i and 2i + 1, and the slots come last */
} Profile;

/* Negative rows take away.  Nothing is subtracted from a larger sum, so outliers blur no others. */
extern Scatter scatter_merge(Scatter a, Scatter b);
extern double scatter_deviation(Scatter moments);

static inline Scatter
scatter_scale(Scatter moments, double share)
{
	return (Scatter){moments.rows * share, moments.mean, moments.squares * share};
}

/* Lists and counts the codes that are not erased: numbers by size, and others as they came. */
extern uint32_t codes_in_order(Host *host, const Column *column, Code **codes);

/* With no moments yet.  Stretches follow the slots' rows by `row_weight`, and are else equal. */
extern Profile profile_start(Host *host, const Column *column, double row_weight);

/* The same with an older profile's positions.  New codes take no room. */
extern Profile profile_follow(Host *host, const Column *column, const Profile *old);

/* Where a slot starts, or with `nslots` where the last ends: from 0 to 1. */
extern float profile_position(const Profile *profile, uint32_t slot);
extern double profile_middle(const Profile *profile, uint32_t slot);

static inline uint32_t
profile_slot(const Profile *profile, Code code)
{
	return code < profile->ncodes ? profile->slots[code] : NO_SLOT;
}

static inline Scatter *
profile_at(const Profile *profile, uint32_t slot)
{
	return &profile->tree[profile->nslots + slot];
}

/* Call once the slots have their moments. */
extern void profile_finish(Profile *profile);

extern Scatter profile_between(const Profile *profile, uint32_t first, uint32_t end);

/* Without `has_values` every mean is 0, and only rows are stored. */
extern void profile_save(const Profile *profile, const Column *column, bool has_values,
						 Writer *writer);
extern bool profile_load(Profile *profile, Host *host, const Column *column, bool has_values,
						 Reader *reader);

#endif
