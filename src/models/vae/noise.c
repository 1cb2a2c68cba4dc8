#include "models/vae/noise.h"

#include "core/numeric.h"
#include "nn/vector_math.h"

/* Box and Muller's transform, on a counter's hashes so that it vectorises. */
VECTORIZED void
draw_noise(float *noise, size_t count, Random *random)
{
	uint64_t start = random_next(random);

	for (size_t i = 0; i < count; i++)
	{
		uint64_t bits = hash_word(start + i * UINT64_C(0x9e3779b97f4a7c15));
		float unit = ((float) (int32_t) (bits >> 41) + 0.5F) * 0x1p-23F;
		float angle = (float) (int32_t) (bits & 0xffffff) * (0x1p-24F * (float) M_PI);

		noise[i] = sqrtf(-2 * logf(unit)) * cosf(angle);
	}
}
