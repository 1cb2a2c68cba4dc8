#include "models/vae/stack.h"

#include "nn/chain.h"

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
	chain_forward(stack->layers, stack->nlayers, parameters, signals->units, count);
}

void
stack_backward(const Stack *stack, const float *parameters, float *gradient, const Signals *signals,
			   const Signals *deltas, int count)
{
	chain_backward(stack->layers, stack->nlayers, parameters, gradient, signals->units,
				   deltas->units, count);
}
