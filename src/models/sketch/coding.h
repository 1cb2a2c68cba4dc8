/*
 * Queries as a network's inputs, and their answers as its outputs.
 *
 * The profiles give a first guess that takes the columns as independent.  A network learns only how
 * far the truth lies from that guess, which is a far smoother function than the answer itself.
 */
#ifndef UNLEARN_MODELS_SKETCH_CODING_H
#define UNLEARN_MODELS_SKETCH_CODING_H

#include "core/numeric.h"
#include "models/sketch/state.h"

#define MAX_INPUTS (4 * MAX_SKETCH_COLUMNS + 5)

/* Positions are stretched to this, so that a network bends within them from the start. */
#define PLACE_SIZE 3.0F

/* Slots of a column: some, and not all. */
typedef struct Span
{
	int column;
	uint32_t first;
	uint32_t end;
	Scatter moments;
} Span;

static inline void
span_include(Span *span, uint32_t slot)
{
	span->first = LESSER(span->first, slot);
	span->end = GREATER(span->end, slot + 1);
}

typedef struct RangeQuery
{
	int nspans;
	Span spans[MAX_FILTERED];
} RangeQuery;

/* For a median, `value` is its position in the measure's profile.  Otherwise it is the mean. */
typedef struct Result
{
	double rows;
	double value;
	double deviation;
} Result;

/* Whether a row with that code of the measure counts, and its value in the profiles. */
extern bool coding_value(const Sketch *sketch, const Encoding *encoding, Code code, double *value);

extern Frame coding_frame(const Sketch *sketch);

extern int coding_inputs(const Sketch *sketch);
extern int coding_outputs(const Sketch *sketch);

/* The first inputs, from 0 to PLACE_SIZE, say where a query lies.  Updates never move them. */
extern int coding_place_inputs(const Sketch *sketch);
extern void coding_place(const Sketch *sketch, const RangeQuery *query, float *inputs);

/* The other inputs, which need the spans' moments.  Call after coding_place. */
extern void coding_describe(const Sketch *sketch, Frame frame, const RangeQuery *query,
							float *inputs);

/* Each output's target and weight. */
extern void coding_encode(const Sketch *sketch, Frame frame, const RangeQuery *query, Result result,
						  float *targets);

extern Result coding_decode(const Sketch *sketch, Frame frame, const RangeQuery *query,
							const float *outputs);

#endif
