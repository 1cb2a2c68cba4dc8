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
		.nparameters = nparameters,
		.decay = decay,
		.gradient = host_aligned_array(host, nparameters, sizeof(float)),
		.mean = host_aligned_array(host, nparameters, sizeof(float)),
		.square = host_aligned_array(host, nparameters, sizeof(float)),
	};
}

VECTORIZED void
adam_step(Adam *adam, float *restrict parameters, double learning_rate, const float *pace)
{
	double steps = (double) ++adam->steps;
	float rate =
		(float) (learning_rate * sqrt(1 - pow(SQUARE_DECAY, steps)) / (1 - pow(MEAN_DECAY, steps)));
	float *restrict gradient = adam->gradient;
	float *restrict mean = adam->mean;
	float *restrict square = adam->square;
	float kept = (float) fmax(1 - learning_rate * adam->decay, 0);
	size_t count = adam->nparameters;

	for (size_t i = 0; i < count; i++)
	{
		float slope = gradient[i];

		mean[i] = MEAN_DECAY * mean[i] + ((1 - MEAN_DECAY) * slope + MEAN_FLOOR);
		square[i] = SQUARE_DECAY * square[i] + ((1 - SQUARE_DECAY) * slope * slope + SQUARE_FLOOR);
		parameters[i] = kept * parameters[i] -
						(pace != NULL ? rate * pace[i] : rate) * mean[i] / sqrtf(square[i]);
		gradient[i] = 0;
	}
}
