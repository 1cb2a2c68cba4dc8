/* The decoder at work outside training: from latent points to distributions over cells. */
#ifndef UNLEARN_MODELS_VAE_DECODER_H
#define UNLEARN_MODELS_VAE_DECODER_H

#include "models/vae/prior.h"

typedef struct Decoder
{
	const Autoencoder *vae;
	Prior prior;
	int count;
	float *points; /* [latent][count], for the caller to fill */
	Signals signals;
	float *classes;
	float *cells;
} Decoder;

extern Decoder decoder_start(Host *scratch, const Autoencoder *vae);

/* Decodes 1 to PASS_EXAMPLES points. */
extern void decoder_run(Decoder *decoder, int count);

/* The same for points that it draws from the prior. */
extern void decoder_run_prior(Decoder *decoder, int count, Random *random);

/* A field's probabilities at those points, [ncells][count].  They last until the next call. */
extern float *decoder_cells(Decoder *decoder, const Field *field);

/* The probability of just one of its cells at each point. */
extern void decoder_chances(Decoder *decoder, const Field *field, const int *cells, float *chances);

/* Sets each point's sum of the cells' probabilities times their `weights`. */
extern void weigh_cells(const float *cells, const float *weights, int ncells, int count,
						float *sums);

#endif
