#include "nn/adam.h"

#include <math.h>

#include "core/numeric.h"

#define MEAN_DECAY 0.9F
#define SQUARE_DECAY 0.99F

/* Added at every step, these keep idle moments from decaying into slow subnormal numbers. */
#define MEAN_FLOOR 1e-25F
#define SQUARE_FLOOR 1e-18F

Adam
adam_start(Host *host, size_t nparameters, float decay)
{
	return (Adam){
		.decay = decay,
		.mean = host_aligned_array(host, nparameters, sizeof(float)),
		.square = host_aligned_array(host, nparameters, sizeof(float)),
	};
}

void
adam_begin_step(Adam *adam, double learning_rate)
{
	double steps = (double) ++adam->steps;

	adam->rate =
		(float) (learning_rate * sqrt(1 - pow(SQUARE_DECAY, steps)) / (1 - pow(MEAN_DECAY, steps)));
	adam->kept = (float) fmax(1 - learning_rate * adam->decay, 0);
}

VECTORIZED void
adam_move(const Adam *adam, float *restrict parameters, float *restrict gradient, const float *pace,
		  size_t first, size_t end)
{
	float *restrict mean = adam->mean;
	float *restrict square = adam->square;
	float rate = adam->rate;
	float kept = adam->kept;

	for (size_t i = first; i < end; i++)
	{
		float slope = gradient[i];

		mean[i] = MEAN_DECAY * mean[i] + ((1 - MEAN_DECAY) * slope + MEAN_FLOOR);
		square[i] = SQUARE_DECAY * square[i] + ((1 - SQUARE_DECAY) * slope * slope + SQUARE_FLOOR);
		parameters[i] = kept * parameters[i] -
						(pace != NULL ? rate * pace[i] : rate) * mean[i] / sqrtf(square[i]);
		gradient[i] = 0;
	}
}
