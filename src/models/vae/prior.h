/*
 * The distribution of latent points: a mixture of normals that is learnt with the rest.
 * Rows of categories fall into clusters, and one normal would fill the gaps between.
 */
#ifndef UNLEARN_MODELS_VAE_PRIOR_H
#define UNLEARN_MODELS_VAE_PRIOR_H

#include "models/vae/autoencoder.h"

/* The mixture as its parameters were at prior_read.  Points are [latent][count]. */
typedef struct Prior
{
	const Autoencoder *vae;
	float *weights;   /* [ncomponents] */
	float *log_peaks; /* [ncomponents] each one's weighted density at its mean */
	float *inverses;  /* [ncomponents][latent] of the deviations */
	float *logits;    /* [ncomponents][count] */
	float *shares;    /* the same: each component's part in each point's density */
} Prior;

extern Prior prior_allocate(Host *scratch, const Autoencoder *vae);
extern void prior_read(Prior *prior);

/* Sets `shares`, and each point's log density but for the constant that every normal has. */
extern void prior_judge(Prior *prior, const float *points, int count, float *logs);

/* After prior_judge: adds the gradient of -weight times the logs, by the points and parameters. */
extern void prior_backward(const Prior *prior, const float *points, int count, float weight,
						   float *point_deltas, float *gradient);

extern void prior_draw(const Prior *prior, int count, Random *random, float *points);

/*
 * Draws a point near each of `from`, by a reversible move that keeps the prior as it is
 * (preconditioned Crank-Nicolson).  `fresh`, from 0 to 1, is the size of the step in deviations.
 */
extern void prior_move(Prior *prior, const float *from, int count, float fresh, Random *random,
					   float *points);

#endif
