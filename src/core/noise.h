/* Noise for differential privacy.  It takes whole numbers only: rounding would leave gaps in it. */
#ifndef UNLEARN_CORE_NOISE_H
#define UNLEARN_CORE_NOISE_H

#include <stddef.h>
#include <stdint.h>

#define ENTROPY_WORDS 1024

/* Secret random bits.  Start it with `fill` set and all else zero. */
typedef struct Entropy
{
	void (*fill)(void *bytes, size_t size); /* may longjmp */
	size_t left;
	uint32_t words[ENTROPY_WORDS];
} Entropy;

/* Epsilon in units of 2^-32. */
typedef uint64_t NoiseRate;

/* Rounds down, so that the noise is never less than was paid for.  `epsilon` is below 2^31. */
static inline NoiseRate
noise_rate(double epsilon)
{
	return (NoiseRate) (epsilon * 0x1p32);
}

static inline double
noise_epsilon(NoiseRate rate)
{
	return (double) rate * 0x1p-32;
}

/* The discrete Laplace distribution: k has a probability in proportion to exp(-epsilon |k|). */
extern int64_t noise_draw(Entropy *entropy, NoiseRate rate);

#endif
