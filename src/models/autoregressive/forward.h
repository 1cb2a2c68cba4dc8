/* The network run a link at a time, for rows whose later columns are not chosen yet. */
#ifndef UNLEARN_MODELS_AUTOREGRESSIVE_FORWARD_H
#define UNLEARN_MODELS_AUTOREGRESSIVE_FORWARD_H

#include "models/autoregressive/made.h"

/* Where things lie in a row's floats: each hidden layer, and then the odds of one link's tokens. */
typedef struct Forward
{
	const Made *made;
	int offsets[2 * MAX_WIDTHS + 1];
	int odds;
	int row_floats;
} Forward;

static inline int
whole_lanes(int count)
{
	return (count + TILE_LANES - 1) / TILE_LANES * TILE_LANES;
}

extern Forward forward_lay_out(const Made *made);

/* Makes it a row that knows no column. */
extern void forward_begin(const Forward *forward, float *row);

/* Tells a row its token of a link. */
extern void forward_feed(const Forward *forward, float *row, int link, int token);

/*
 * Computes the hidden units of the links from `reached` to before `link`, and then the odds of that
 * link's tokens.  The rows past `count` repeat an earlier one.
 */
extern void forward_predict(const Forward *forward, int reached, int link,
							float *const rows[TILE_ROWS], int count);

/* Turns odds into the chances of passing with each token; all 0 if the odds overflowed. */
extern void weigh_odds(float *restrict odds, const float *restrict correction,
					   const float *restrict passing, int count);

#endif
