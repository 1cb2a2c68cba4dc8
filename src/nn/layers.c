#include "nn/layers.h"

#include <math.h>

#include "core/numeric.h"
#include "nn/blas.h"

/* For so few examples, OpenBLAS takes longer to repack the weights than to multiply by them. */
#define FEW_EXAMPLES 8

Dense
dense_place(int inputs, int outputs, size_t *nparameters)
{
	Dense dense = {inputs, outputs, *nparameters};

	*nparameters = dense_row(&dense, inputs + 1);
	return dense;
}

Embedding
embedding_place(int tokens, int width, size_t *nparameters)
{
	Embedding embedding = {tokens, width, *nparameters};

	*nparameters = embedding_row(&embedding, tokens);
	return embedding;
}

void
randomize(float *items, size_t count, double deviation, Random *random)
{
	for (size_t i = 0; i < count; i++)
		items[i] = (float) ((random_unit(random) - 0.5) * sqrt(12) * deviation);
}

void
dense_randomize(const Dense *dense, float *parameters, double gain, Random *random)
{
	randomize(parameters + dense->offset, (size_t) dense->inputs * dense->outputs,
			  gain / sqrt(GREATER(dense->inputs, 1)), random);
}

void
dense_centre(const Dense *dense, float *parameters, int first, int count, const bool *is_marked)
{
	int nmarked = 0;

	for (int i = 0; i < count; i++)
		nmarked += is_marked[i];
	for (int input = 0; input <= dense->inputs && nmarked > 0; input++)
	{
		float *weights = parameters + dense_row(dense, input) + first;
		float mean = 0;

		for (int i = 0; i < count; i++)
			mean += is_marked[i] ? weights[i] / (float) nmarked : 0;
		for (int i = 0; i < count; i++)
			weights[i] -= mean;
	}
}

/* The last lanes overlap those before, and the last example repeats, so nothing needs spare room.
 */
VECTORIZED static void
forward_few(const Dense *dense, const float *parameters, const float *in, float *out, int count)
{
	for (int next = 0; next < dense->outputs; next += TILE_LANES)
	{
		int first = LESSER(next, dense->outputs - TILE_LANES);
		const float *weights = parameters + dense->offset + first;
		float sums[FEW_EXAMPLES][TILE_LANES] = {0};

		for (int input = 0; input < dense->inputs; input++, weights += dense->outputs)
		{
			__builtin_prefetch(weights + 2 * (size_t) TILE_LANES);
#pragma GCC unroll 8
			for (int i = 0; i < FEW_EXAMPLES; i++)
			{
				float signal = in[(ptrdiff_t) input * count + LESSER(i, count - 1)];

#pragma omp simd
				for (int lane = 0; lane < TILE_LANES; lane++)
					sums[i][lane] += signal * weights[lane];
			}
		}
		for (int i = 0; i < count; i++)
			for (int lane = 0; lane < TILE_LANES; lane++)
				out[(first + lane) * count + i] = sums[i][lane] + weights[lane];
	}
}

VECTORIZED void
dense_forward(const Dense *dense, const float *parameters, const float *in, float *out, int count)
{
	const float *biases = parameters + dense_row(dense, dense->inputs);

	if (count > 0 && count <= FEW_EXAMPLES && dense->outputs >= TILE_LANES)
	{
		forward_few(dense, parameters, in, out, count);
		return;
	}
	for (size_t unit = 0; unit < (size_t) dense->outputs; unit++)
	{
		float bias = biases[unit];

		for (int i = 0; i < count; i++)
			out[unit * count + i] = bias;
	}
	blas_multiply(out, (Factor){parameters + dense->offset, true}, (Factor){in, false},
				  dense->outputs, dense->inputs, count);
}

VECTORIZED void
dense_backward(const Dense *dense, const float *parameters, float *gradient, const float *in,
			   float *in_delta, const float *out_delta, int count)
{
	float *biases = gradient + dense_row(dense, dense->inputs);

	for (size_t unit = 0; unit < (size_t) dense->outputs; unit++)
	{
		float sum = 0;

#pragma omp simd reduction(+ : sum)
		for (int i = 0; i < count; i++)
			sum += out_delta[unit * count + i];
		biases[unit] += sum;
	}
	blas_multiply(gradient + dense->offset, (Factor){in, false}, (Factor){out_delta, true},
				  dense->inputs, count, dense->outputs);
	blas_multiply(in_delta, (Factor){parameters + dense->offset, false}, (Factor){out_delta, false},
				  dense->inputs, dense->outputs, count);
}

VECTORIZED void
dense_apply(const Dense *dense, const float *parameters, float *const rows[TILE_ROWS], int from,
			int to)
{
	for (int first = 0; first < dense->outputs; first += TILE_LANES)
	{
		const float *weights = parameters + dense->offset + first;
		float sums[TILE_ROWS][TILE_LANES] = {0}; /* small enough to stay in registers */

		for (int input = 0; input < dense->inputs; input++, weights += dense->outputs)
			for (int row = 0; row < TILE_ROWS; row++)
			{
				float signal = rows[row][(ptrdiff_t) from + input];

#pragma omp simd
				for (int lane = 0; lane < TILE_LANES; lane++)
					sums[row][lane] += signal * weights[lane];
			}
		for (int row = 0; row < TILE_ROWS; row++)
		{
			float *out = rows[row] + to + first;

#pragma omp simd
			for (int lane = 0; lane < TILE_LANES; lane++)
				out[lane] = sums[row][lane] + weights[lane];
		}
	}
}

VECTORIZED void
dense_apply_row(const Dense *dense, const float *parameters, const float *in, float *out)
{
	for (int first = 0; first < dense->outputs; first += ROW_SPAN)
	{
		const float *weights = parameters + dense->offset + first;
		float sums[ROW_SPAN] = {0};

		for (int input = 0; input < dense->inputs; input++, weights += dense->outputs)
		{
#pragma omp simd
			for (int lane = 0; lane < ROW_SPAN; lane++)
				sums[lane] += in[input] * weights[lane];
		}
#pragma omp simd
		for (int lane = 0; lane < ROW_SPAN; lane++)
			out[first + lane] = sums[lane] + weights[lane];
	}
}

VECTORIZED void
vector_add(float *restrict sum, const float *restrict items, size_t count)
{
	for (size_t i = 0; i < count; i++)
		sum[i] += items[i];
}

VECTORIZED void
relu_forward(float *units, size_t count)
{
	/* Written so that a NaN survives, and divergence shows in the loss. */
	for (size_t i = 0; i < count; i++)
		units[i] = units[i] < 0 ? 0 : units[i];
}

VECTORIZED void
relu_backward(const float *restrict units, float *restrict delta, size_t count)
{
	for (size_t i = 0; i < count; i++)
	{
		float passed = delta[i];

		delta[i] = units[i] > 0 ? passed : 0;
	}
}
