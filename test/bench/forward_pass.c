/* Prints the CPU seconds of one forward pass.  Arguments: inputs, outputs, then hidden widths. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "nn/regression.h"

#define PASSES 200000
#define NETWORKS 8 /* taken in turn, as a sketch's leaves would be */

static void *
allocate(Host *host, size_t size)
{
	return calloc(1, size);
}

int
main(int argc, char **argv)
{
	static Regressor networks[NETWORKS];
	static float inputs[REGRESSOR_MAX_WIDTH];
	int sizes[REGRESSOR_MAX_HIDDEN] = {0};
	Host host = {.alloc = allocate, .memory = SIZE_MAX};
	Random random = {1};

	if (argc < 3 || argc > REGRESSOR_MAX_HIDDEN)
		return 1;
	for (int i = 1; i < argc; i++)
		sizes[i - 1] = (int) strtol(argv[i], NULL, 10);
	for (int i = 0; i < NETWORKS; i++)
		networks[i] = regressor_create(&host, sizes[0], sizes + 2, argc - 3, sizes[1], &random);
	randomize(inputs, sizes[0], 1, &random);

	clock_t started = clock();

	/* Each pass reads the last one's output, so that they cannot overlap. */
	for (int i = 0; i < PASSES; i++)
		regressor_apply(&networks[i % NETWORKS], inputs, inputs);
	printf("%g\n", (double) (clock() - started) / CLOCKS_PER_SEC / PASSES);
	return 0;
}
