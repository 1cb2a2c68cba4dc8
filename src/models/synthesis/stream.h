/*
 * An endless stream of rows of codes that follow a model's distribution given a filter.
 *
 * A kind draws weighted rows inside one box.  Here a trial run weighs the boxes against each other,
 * and each row is then kept with a chance in proportion to its weight.
 */
#ifndef UNLEARN_MODELS_SYNTHESIS_STREAM_H
#define UNLEARN_MODELS_SYNTHESIS_STREAM_H

#include "models/synthesis/mask.h"

typedef struct Stream Stream;

/* Valid until the next is asked for. */
typedef struct Drawn
{
	const Code *codes;
	const double *numbers; /* as in Draws */
	const Box *box;
} Drawn;

/*
 * NULL if too few rows pass: fewer than a mask's least_rows in some column of each box, or next to
 * none by the model.  `masks` has one for each column.  Hidden values and cut bins
 * leave it to the caller to test the finished rows.
 */
extern Stream *stream_open(Host *host, const Model *model, const Mask *masks, Filter filter,
						   uint64_t seed);

/* False if the model has long stopped giving rows that pass. */
extern bool stream_next(Stream *stream, Drawn *drawn);

#endif
