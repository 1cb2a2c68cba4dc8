#include "nn/chain.h"

#include <string.h>

void
chain_forward(const Dense *layers, int nlayers, const float *parameters, float *const *units,
			  int count)
{
	for (int i = 0; i < nlayers; i++)
	{
		if (i > 0)
			relu_forward(units[i], (size_t) layers[i].inputs * count);
		dense_forward(&layers[i], parameters, units[i], units[i + 1], count);
	}
}

void
chain_backward(const Dense *layers, int nlayers, const float *parameters, float *gradient,
			   float *const *units, float *const *deltas, int count)
{
	for (int i = nlayers - 1; i >= 0; i--)
	{
		size_t size = (size_t) layers[i].inputs * count;

		memset(deltas[i], 0, size * sizeof(float));
		dense_backward(&layers[i], parameters, gradient, units[i], deltas[i], deltas[i + 1], count);
		if (i > 0)
			relu_backward(units[i], deltas[i], size);
	}
}
