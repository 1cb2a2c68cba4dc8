/* What networks share in choosing and storing their shape. */
#ifndef UNLEARN_NN_SHAPE_H
#define UNLEARN_NN_SHAPE_H

#include "core/blob.h"
#include "core/options.h"

/*
 * Writes the widths that the option "hidden" lists, or else `usual_count` of `usual_width`, and
 * returns how many they are.  Fails if it lists more than `most`.
 */
extern int widths_choose(Host *host, const Options *options, int *widths, int most, int usual_count,
						 int usual_width);

extern void widths_save(const int *widths, int count, Writer *writer);

/* Reads 1 to `most` widths, each from 1 to `widest`, and returns how many. */
extern int widths_load(int *widths, int most, int widest, Reader *reader);

/* Whether training may hold so many floats.  The sample may take the other half of the memory. */
static inline bool
network_fits(const Host *host, size_t floats)
{
	return floats * sizeof(float) <= host->memory / 2;
}

extern void network_refuse(Host *host, size_t nparameters) __attribute__((noreturn));

#endif
