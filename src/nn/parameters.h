/* A network's parameters: one aligned array, with spare floats for vector code to read past it. */
#ifndef UNLEARN_NN_PARAMETERS_H
#define UNLEARN_NN_PARAMETERS_H

#include "core/blob.h"

/* All zero. */
extern float *parameters_allocate(Host *host, size_t count);

/* In a section of their own, since every update changes them all. */
extern void parameters_save(const float *parameters, size_t count, Writer *writer);

/* NULL if damaged.  Those of a model that only answers may be shared, and so read-only. */
extern float *parameters_load(Host *host, Reader *reader, size_t count);

extern bool parameters_are_finite(const float *parameters, size_t count);

#endif
