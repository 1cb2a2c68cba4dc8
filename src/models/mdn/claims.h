/*
 * The two steps of expectation-maximisation for a mixture, when rows are known only by their slots.
 * Steps are taken in the network's outputs, so several mixtures that share some weights can pool
 * their sums.
 */
#ifndef UNLEARN_MODELS_MDN_CLAIMS_H
#define UNLEARN_MODELS_MDN_CLAIMS_H

#include "models/mdn/mixture.h"

/* For each component, sums over the rows that it accounts for.  A score is in deviations. */
typedef struct Claims
{
	float rows[MAX_COMPONENTS];
	float expected[MAX_COMPONENTS];   /* the rows that its weight alone would give it */
	float pulls[MAX_COMPONENTS];      /* score / deviation */
	float precisions[MAX_COMPONENTS]; /* 1 / deviation^2 */
	float squares[MAX_COMPONENTS];    /* score^2 */
	float slacks[MAX_COMPONENTS];     /* the share of the deviation that is above its floor */
} Claims;

/* Adds a histogram over the slots, and writes the mixture's mass in each slot that has rows. */
extern void claims_add(Claims *claims, const Mixture *mixture, const float *counts, int nslots,
					   float *masses);

/* Adds `stride` times the step of maximisation to the outputs. */
extern void claims_step(const Claims *claims, int ncomponents, float stride, float *outputs);

/* The component that would be missed least, if by fewer than `rows`; or else -1. */
extern int claims_find_spare(const Claims *claims, const Mixture *mixture, float rows);

/* Adds to the outputs what makes one component a narrow peak of about that weight, on a slot. */
extern void component_move(const Mixture *mixture, int component, int slot, float weight,
						   float *outputs);

#endif
