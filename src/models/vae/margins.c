/* Iterative proportional fitting, over ever more points of the prior. */
#include "models/vae/margins.h"

#include <math.h>

#include "core/numeric.h"
#include "models/vae/decoder.h"

#define ROUNDS 8

/* Of the last round.  Each earlier one has half as many, and all at least one pass. */
#define POINTS_PER_ROW 4
#define MOST_POINTS 16384

/* A cell that few points reach has a noisy share, so one round moves it only so far. */
#define MOST_STEP 4.0F

/* Adds each cell's fitted probabilities, and averages the plain ones into its belief. */
VECTORIZED static void
add_shares(const Field *field, const float *cells, int64_t passes, float *shares)
{
	float scales[PASS_EXAMPLES];

	weigh_cells(cells, field->fits, field_cells(field), PASS_EXAMPLES, scales);
	for (int i = 0; i < PASS_EXAMPLES; i++)
		scales[i] = 1 / scales[i];
	for (int cell = 0; cell < field_cells(field); cell++, cells += PASS_EXAMPLES)
	{
		float plain = 0;
		float scaled = 0;

#pragma omp simd reduction(+ : plain, scaled)
		for (int i = 0; i < PASS_EXAMPLES; i++)
		{
			plain += cells[i];
			scaled += cells[i] * scales[i];
		}
		shares[cell] += field->fits[cell] * scaled;

		float mean = fminf(fmaxf(plain / PASS_EXAMPLES, 0), 1);

		field->beliefs[cell] += (mean - field->beliefs[cell]) / (float) passes;
	}
}

static void
refit(Field *field, const Column *column, float *shares, float rows_per_point)
{
	float rows[MAX_TOKENS];

	field_count_rows(field, column, rows);
	for (int cell = 0; cell < field_cells(field); cell++)
	{
		float step = fmaxf(rows[cell] / (shares[cell] * rows_per_point), 1 / MOST_STEP);

		field->fits[cell] *= fminf(step, MOST_STEP);
		shares[cell] = 0;
	}
}

void
margins_fit(Host *scratch, Autoencoder *vae, const Encoding *encoding)
{
	Decoder decoder = decoder_start(scratch, vae);
	float **shares = HOST_ARRAY(scratch, float *, vae->nfields);
	int64_t most = LESSER(POINTS_PER_ROW * encoding->rows, MOST_POINTS) / PASS_EXAMPLES;
	int64_t done = 0;
	Random random = {0};

	for (int i = 0; i < vae->nfields; i++)
	{
		shares[i] = HOST_ARRAY(scratch, float, field_cells(&vae->fields[i]));
		for (int cell = 0; cell < field_cells(&vae->fields[i]); cell++)
		{
			vae->fields[i].fits[cell] = 1;
			vae->fields[i].beliefs[cell] = 0;
		}
	}
	for (int round = 1; round <= ROUNDS; round++)
	{
		int64_t passes = 1 + (most >> (ROUNDS - round));

		for (int64_t pass = 0; pass < passes; pass++)
		{
			decoder_run_prior(&decoder, PASS_EXAMPLES, &random);
			done++;
			for (int i = 0; i < vae->nfields; i++)
				add_shares(&vae->fields[i], decoder_cells(&decoder, &vae->fields[i]), done,
						   shares[i]);
			host_check(scratch);
		}
		for (int i = 0; i < vae->nfields; i++)
			refit(&vae->fields[i], &encoding->columns[i], shares[i],
				  (float) encoding->rows / (float) (passes * PASS_EXAMPLES));
	}
}
