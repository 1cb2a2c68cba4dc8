#include "nn/parameters.h"

#include <float.h>
#include <math.h>

#include "core/numeric.h"
#include "nn/layers.h"

#define SPARE_PARAMETERS ((size_t) GREATER(ROW_SPAN, 2 * TILE_LANES))

float *
parameters_allocate(Host *host, size_t count)
{
	return host_aligned_array(host, count + SPARE_PARAMETERS, sizeof(float));
}

void
parameters_save(const float *parameters, size_t count, Writer *writer)
{
	writer_section(writer);
	write_array(writer, parameters, count, sizeof(float));
}

float *
parameters_load(Host *host, Reader *reader, size_t count)
{
	if (reader->damaged || count > reader_left(reader) / sizeof(float))
		return NULL;

	float *parameters = parameters_allocate(host, count);

	read_array(reader, parameters, count, sizeof(float));
	if (!parameters_are_finite(parameters, count))
		return NULL;
	return host_share_aligned(host, parameters, (count + SPARE_PARAMETERS) * sizeof(float));
}

VECTORIZED bool
parameters_are_finite(const float *parameters, size_t count)
{
	int finite = 1;

	for (size_t i = 0; i < count; i++)
		finite &= fabsf(parameters[i]) <= FLT_MAX;
	return finite;
}
