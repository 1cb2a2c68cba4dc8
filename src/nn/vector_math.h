/* Include in place of math.h: glibc declares its vector functions only under -ffast-math. */
#ifndef UNLEARN_NN_VECTOR_MATH_H
#define UNLEARN_NN_VECTOR_MATH_H

#include <math.h>

#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#if __GLIBC_PREREQ(2, 22)
extern float expf(float) __attribute__((simd("notinbranch")));
extern float cosf(float) __attribute__((simd("notinbranch")));
extern float logf(float) __attribute__((simd("notinbranch")));
#endif
#if __GLIBC_PREREQ(2, 35)
extern float erfcf(float) __attribute__((simd("notinbranch")));
#endif
#endif

#endif
