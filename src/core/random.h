/* Seeded random numbers and hashes that are the same on every platform.  Not for secrets. */
#ifndef UNLEARN_CORE_RANDOM_H
#define UNLEARN_CORE_RANDOM_H

#include <stddef.h>
#include <stdint.h>

/* SplitMix64 (Steele, Lea and Flood 2014).  Any state is a valid seed. */
typedef struct Random
{
	uint64_t state;
} Random;

static inline uint64_t
hash_word(uint64_t word)
{
	word = (word ^ (word >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
	word = (word ^ (word >> 27)) * UINT64_C(0x94d049bb133111eb);
	return word ^ (word >> 31);
}

/* Moves on as `count` draws would. */
static inline void
random_skip(Random *random, uint64_t count)
{
	random->state += count * UINT64_C(0x9e3779b97f4a7c15);
}

static inline uint64_t
random_next(Random *random)
{
	random_skip(random, 1);
	return hash_word(random->state);
}

/* Uniform in [0, 1). */
static inline double
random_unit(Random *random)
{
	return (double) (random_next(random) >> 11) * 0x1p-53;
}

/* Uniform in [0, limit). */
static inline int64_t
random_below(Random *random, int64_t limit)
{
	return (int64_t) (random_unit(random) * (double) limit);
}

/*
 * Reservoir sampling: where the item after `seen` others goes in a sample of `capacity`, or -1.
 */
static inline int64_t
random_reservoir_slot(Random *random, int64_t seen, int64_t capacity)
{
	int64_t slot = seen < capacity ? seen : random_below(random, seen + 1);

	return slot < capacity ? slot : -1;
}

/* Stored bins depend on this function, so changing it changes the model format. */
extern uint64_t hash_string(const uint8_t *bytes, size_t size);

#endif
