/* The layers of an encoder or a decoder, and the passes through them. */
#ifndef UNLEARN_MODELS_VAE_STACK_H
#define UNLEARN_MODELS_VAE_STACK_H

#include "nn/layers.h"
#include "nn/network.h"

#define VAE_MAX_LAYERS 8

/* Dense layers with a ReLU between each two. */
typedef struct Stack
{
	int nlayers;
	Dense layers[VAE_MAX_LAYERS + 1];
} Stack;

/* What enters each layer of a stack, and what leaves the last: [width][count]. */
typedef struct Signals
{
	float *units[VAE_MAX_LAYERS + 2];
	float *outputs; /* the last of them */
} Signals;

extern Signals signals_allocate(Host *scratch, const Stack *stack);
extern void stack_forward(const Stack *stack, const float *parameters, const Signals *signals,
						  int count);

/* From the deltas' outputs to all their other units. */
extern void stack_backward(const Stack *stack, const float *parameters, float *gradient,
						   const Signals *signals, const Signals *deltas, int count);

#endif
