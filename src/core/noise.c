/* The exact sampler of Canonne, Kamath and Steinke 2020, with 2^32 as every denominator. */
#include "core/noise.h"

#include <stdbool.h>

#define ONE (UINT64_C(1) << 32)

static inline uint32_t
next_word(Entropy *entropy)
{
	if (entropy->left == 0)
	{
		entropy->fill(entropy->words, sizeof(entropy->words));
		entropy->left = ENTROPY_WORDS;
	}
	return entropy->words[--entropy->left];
}

/* True with probability 1 / n.  Words past the last whole multiple of n are drawn again. */
static inline bool
one_in(Entropy *entropy, uint32_t n)
{
	uint32_t share = UINT32_MAX / n;
	uint32_t word;

	do
		word = next_word(entropy);
	while (word >= share * n);
	return word < share;
}

/* True with probability exp(-x / ONE), for x up to ONE: the terms of its series, as coins. */
static bool
survives(Entropy *entropy, uint64_t x)
{
	uint32_t term = 1;

	while ((x == ONE || next_word(entropy) < x) && (term == 1 || one_in(entropy, term)))
		term++;
	return term % 2 == 1;
}

/* k has a probability in proportion to exp(-k / ONE). */
static uint64_t
geometric(Entropy *entropy)
{
	uint64_t k;

	do
		k = next_word(entropy);
	while (!survives(entropy, k));
	while (survives(entropy, ONE))
		k += ONE;
	return k;
}

int64_t
noise_draw(Entropy *entropy, NoiseRate rate)
{
	for (;;)
	{
		int64_t size = (int64_t) (geometric(entropy) / rate);
		bool negative = next_word(entropy) & 1;

		/* Zero would otherwise come up under both signs. */
		if (size > 0 || !negative)
			return negative ? -size : size;
	}
}
