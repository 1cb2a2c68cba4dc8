/* Small arithmetic helpers, and the choice of vector width at run time. */
#ifndef UNLEARN_CORE_NUMERIC_H
#define UNLEARN_CORE_NUMERIC_H

#include <stdint.h> /* defines __GLIBC__, whatever was included before */

#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))
#define CLAMP(x, low, high) LESSER(GREATER(x, low), high)
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Compiles a function for AVX-512, AVX2 and plain x86-64.  -DUNLEARN_PORTABLE keeps the last. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && __GNUC__ >= 12 &&          \
	!defined(UNLEARN_PORTABLE)
#define VECTORIZED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define VECTORIZED
#endif

#endif
