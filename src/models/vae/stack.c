#include "models/vae/stack.h"

#include <string.h>

float *
pass_array(Host *scratch, int width)
{
	return host_aligned_array(scratch, width, PASS_EXAMPLES * sizeof(float));
}

Signals
signals_allocate(Host *scratch, const Stack *stack)
{
	Signals signals = {.units = {pass_array(scratch, stack->layers[0].inputs)}};

	for (int i = 0; i < stack->nlayers; i++)
		signals.outputs = signals.units[i + 1] = pass_array(scratch, stack->layers[i].outputs);
	return signals;
}

void
stack_forward(const Stack *stack, const float *parameters, const Signals *signals, int count)
{
	for (int i = 0; i < stack->nlayers; i++)
	{
		if (i > 0)
			relu_forward(signals->units[i], (size_t) stack->layers[i].inputs * count);
		dense_forward(&stack->layers[i], parameters, signals->units[i], signals->units[i + 1],
					  count);
	}
}

void
stack_backward(const Stack *stack, const float *parameters, float *gradient, const Signals *signals,
			   const Signals *deltas, int count)
{
	for (int i = stack->nlayers - 1; i >= 0; i--)
	{
		size_t size = (size_t) stack->layers[i].inputs * count;

		memset(deltas->units[i], 0, size * sizeof(float));
		dense_backward(&stack->layers[i], parameters, gradient, signals->units[i], deltas->units[i],
					   deltas->units[i + 1], count);
		if (i > 0)
			relu_backward(signals->units[i], deltas->units[i], size);
	}
}
