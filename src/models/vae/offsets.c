/*
 * With s the logistic function, s(b) - s(a) = s(b) s(-a) (1 - exp(a - b)), which stays accurate for
 * narrow cells and far out in the tails.
 */
#include "models/vae/offsets.h"

#include "core/numeric.h"
#include "nn/network.h"
#include "nn/vector_math.h"

/* The bounds keep gradient ascent finite. */
#define LEAST_SHARPNESS 0.5F
#define SHARPNESS_RANGE 16.0F
#define SHARPNESS_PACE 2.0F

/* Products of three such exponentials are still normal numbers. */
#define MOST_EXPONENT 20.0F

/* Given comparisons, gcc would call expf before it clamps, and overflows are very slow. */
static inline float
bounded_exp(float x)
{
	return expf((fabsf(x + MOST_EXPONENT) - fabsf(x - MOST_EXPONENT)) / 2);
}

/* A parameter of 0 gives 1. */
static inline float
sharpness_of(float parameter)
{
	float start = SHARPNESS_RANGE / (1 - LEAST_SHARPNESS) - 1;

	return LEAST_SHARPNESS +
		   SHARPNESS_RANGE / (1 + start * bounded_exp(-SHARPNESS_PACE * parameter));
}

/* 1 - exp(-width), and never 0. */
static inline float
width_factor(float width)
{
	float wide = 1 - bounded_exp(-width);
	float narrow = width * (1 - width / 2) + 1e-12F;

	return width < 0.01F ? narrow : wide;
}

/* Each example's cell, side by side so that they fill vectors. */
typedef struct Stretches
{
	float lows[PASS_EXAMPLES];
	float widths[PASS_EXAMPLES];
	float parameters[PASS_EXAMPLES]; /* of its mode's sharpness */
} Stretches;

static inline void
gather_stretches(const Offsets *offsets, const int *cells, Stretches *stretches)
{
	for (int i = 0; i < offsets->count; i++)
	{
		const Cell *cell = &offsets->field->cells[cells[i]];

		stretches->lows[i] = cell->low;
		stretches->widths[i] = cell->width;
		stretches->parameters[i] = offsets->sharpness[cell->label];
	}
}

VECTORIZED double
offsets_loss(const Offsets *offsets, const int *cells, float weight, float *restrict deltas,
			 float *sharpness_gradient)
{
	const Cell *places = offsets->field->cells;
	const float *centres = offsets->centres;
	int count = offsets->count;
	Stretches stretches;
	const float *lows = stretches.lows;
	const float *widths = stretches.widths;
	float *parameters = stretches.parameters;
	float total = 0;

	gather_stretches(offsets, cells, &stretches);
#pragma omp simd reduction(+ : total)
	for (int i = 0; i < count; i++)
	{
		float sharpness = sharpness_of(parameters[i]);
		float width = widths[i] * sharpness;
		float low = (lows[i] - centres[i]) * sharpness;
		float high = (lows[i] + widths[i] - centres[i]) * sharpness;
		float above_low = 1 / (1 + bounded_exp(low));
		float below_high = 1 / (1 + bounded_exp(-high));
		float factor = width_factor(width);
		float by_log_sharpness =
			(1 - above_low) * low - (1 - below_high) * high - (1 / factor - 1) * width;
		float rise = sharpness - LEAST_SHARPNESS;

		total -= logf(above_low * below_high * factor);
		deltas[i] = weight * sharpness * (above_low - below_high);
		parameters[i] = weight * by_log_sharpness / sharpness * SHARPNESS_PACE * rise *
						(1 - rise / SHARPNESS_RANGE);
	}
	for (int i = 0; i < count; i++)
		sharpness_gradient[places[cells[i]].label] += parameters[i];
	return weight * total;
}

VECTORIZED void
offsets_narrow(const Offsets *offsets, const int *cells, float *restrict odds)
{
	Stretches stretches;

	gather_stretches(offsets, cells, &stretches);
	for (int i = 0; i < offsets->count; i++)
	{
		float sharpness = sharpness_of(stretches.parameters[i]);
		float low = stretches.lows[i] - offsets->centres[i];
		float high = stretches.lows[i] + stretches.widths[i] - offsets->centres[i];

		odds[i] *= width_factor(stretches.widths[i] * sharpness) /
				   ((1 + bounded_exp(low * sharpness)) * (1 + bounded_exp(-high * sharpness)));
	}
}

VECTORIZED void
offsets_spread(const Offsets *offsets, const float *modes, float *restrict cells)
{
	const Field *field = offsets->field;
	const float *centres = offsets->centres;
	size_t count = offsets->count;
	float above_low[PASS_EXAMPLES];

	for (int mode = 0; mode < field->classes.count; mode++, modes += count)
	{
		float sharpness = sharpness_of(offsets->sharpness[mode]);

		for (size_t i = 0; i < count; i++)
			above_low[i] = 1;
		for (Code cell = field->classes.starts[mode]; cell < field->classes.starts[mode + 1];
			 cell++, cells += count)
		{
			float high = field->cells[cell].low + field->cells[cell].width;
			float factor = width_factor(field->cells[cell].width * sharpness);

			for (size_t i = 0; i < count; i++)
			{
				float odds_above = bounded_exp((centres[i] - high) * sharpness);
				float below_high = 1 / (1 + odds_above);

				cells[i] = modes[i] * above_low[i] * below_high * factor;
				above_low[i] = odds_above * below_high;
			}
		}
	}
}
