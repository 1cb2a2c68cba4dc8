#include "models/vae/prior.h"

#include "core/numeric.h"
#include "models/vae/noise.h"
#include "nn/softmax.h"
#include "nn/vector_math.h"

/* A component's parameters are its means, the logs of its deviations, and its logit. */
static const float *
component_of(const Prior *prior, int component)
{
	return prior->vae->parameters + embedding_row(&prior->vae->prior, component);
}

Prior
prior_allocate(Host *scratch, const Autoencoder *vae)
{
	int ncomponents = vae->ncomponents;

	return (Prior){vae,
				   HOST_ARRAY(scratch, float, ncomponents),
				   HOST_ARRAY(scratch, float, ncomponents),
				   HOST_ARRAY(scratch, float, (size_t) ncomponents * vae->latent),
				   pass_array(scratch, ncomponents),
				   pass_array(scratch, ncomponents)};
}

VECTORIZED void
prior_read(Prior *prior)
{
	size_t latent = prior->vae->latent;
	int ncomponents = prior->vae->ncomponents;
	float norm;

	for (int k = 0; k < ncomponents; k++)
		prior->log_peaks[k] = component_of(prior, k)[2 * latent];
	softmax(prior->log_peaks, ncomponents, 1, 1, prior->weights, &norm);
	for (int k = 0; k < ncomponents; k++)
	{
		const float *logs = component_of(prior, k) + latent;
		float *inverses = prior->inverses + k * latent;
		float sum = 0;

#pragma omp simd reduction(+ : sum)
		for (size_t i = 0; i < latent; i++)
		{
			inverses[i] = expf(-logs[i]);
			sum += logs[i];
		}
		prior->log_peaks[k] -= norm + sum;
	}
}

VECTORIZED void
prior_judge(Prior *prior, const float *restrict points, int count, float *logs)
{
	size_t latent = prior->vae->latent;

	for (int k = 0; k < prior->vae->ncomponents; k++)
	{
		float *restrict logits = prior->logits + (size_t) k * count;
		float peak = prior->log_peaks[k];

		for (int row = 0; row < count; row++)
			logits[row] = peak;
		for (size_t i = 0; i < latent; i++)
		{
			float mean = component_of(prior, k)[i];
			float inverse = prior->inverses[k * latent + i];
			float scale = inverse * inverse / 2;

			for (int row = 0; row < count; row++)
			{
				float gap = points[i * count + row] - mean;

				logits[row] -= scale * gap * gap;
			}
		}
	}
	softmax(prior->logits, prior->vae->ncomponents, count, 1, prior->shares, logs);
}

VECTORIZED void
prior_backward(const Prior *prior, const float *restrict points, int count, float weight,
			   float *restrict point_deltas, float *gradient)
{
	size_t latent = prior->vae->latent;

	for (int k = 0; k < prior->vae->ncomponents; k++)
	{
		const float *shares = prior->shares + (size_t) k * count;
		float *own = gradient + embedding_row(&prior->vae->prior, k);
		float rows = 0;

#pragma omp simd reduction(+ : rows)
		for (int row = 0; row < count; row++)
			rows += shares[row];
		own[2 * latent] += weight * ((float) count * prior->weights[k] - rows);
		for (size_t i = 0; i < latent; i++)
		{
			float mean = component_of(prior, k)[i];
			float inverse = prior->inverses[k * latent + i];
			float scale = weight * inverse * inverse;
			float pull = 0;
			float spread = 0;

#pragma omp simd reduction(+ : pull, spread)
			for (int row = 0; row < count; row++)
			{
				float gap = points[i * count + row] - mean;
				float delta = scale * shares[row] * gap;

				point_deltas[i * count + row] += delta;
				pull += delta;
				spread += delta * gap;
			}
			own[i] -= pull;
			own[latent + i] += weight * rows - spread;
		}
	}
}

static int
draw_component(const Prior *prior, const float *chances, size_t stride, Random *random)
{
	float mark = (float) random_unit(random);
	int k = 0;

	while (k < prior->vae->ncomponents - 1 && (mark -= chances[k * stride]) >= 0)
		k++;
	return k;
}

void
prior_draw(const Prior *prior, int count, Random *random, float *points)
{
	size_t latent = prior->vae->latent;

	draw_noise(points, latent * count, random);
	for (int row = 0; row < count; row++)
	{
		int k = draw_component(prior, prior->weights, 1, random);
		const float *means = component_of(prior, k);

		for (size_t i = 0, at = row; i < latent; i++, at += count)
			points[at] = means[i] + points[at] / prior->inverses[k * latent + i];
	}
}

void
prior_move(Prior *prior, const float *from, int count, float fresh, Random *random, float *points)
{
	size_t latent = prior->vae->latent;
	float kept = sqrtf(1 - fresh * fresh);
	float logs[PASS_EXAMPLES];

	prior_judge(prior, from, count, logs);
	draw_noise(points, latent * count, random);
	for (int row = 0; row < count; row++)
	{
		int k = draw_component(prior, prior->shares + row, count, random);
		const float *means = component_of(prior, k);

		for (size_t i = 0, at = row; i < latent; i++, at += count)
			points[at] = means[i] + kept * (from[at] - means[i]) +
						 fresh * points[at] / prior->inverses[k * latent + i];
	}
}
