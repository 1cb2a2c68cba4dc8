/* A RowSource that leaves to another whatever it does not replace. */
#ifndef UNLEARN_PG_WRAPPER_H
#define UNLEARN_PG_WRAPPER_H

#include "core/source.h"

typedef struct Wrapper
{
	RowSource source;
	RowSource *inner;
} Wrapper;

/* It passes on `sample`, `scan`, `compare`, `compile` and `finish`.  The rest are unset. */
extern Wrapper wrapper_around(RowSource *inner);

#endif
