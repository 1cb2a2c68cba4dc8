#include "models/mdn/claims.h"

#include "core/numeric.h"
#include "models/slots.h"
#include "nn/vector_math.h"

/* Keeps every number clear of the slow subnormal range. */
#define FARTHEST_SCORE 7.0F

/* A component with fewer rows only fades. */
#define FAINT_ROWS 1e-3F

/* A deviation stays this far above its floor, or later training could not widen it. */
#define LEAST_SLACK 0.02F
#define MOVED_SLACK 0.1F
#define MOST_GROWTH 10.0F

/* Each component, at the edge between two slots. */
typedef struct Edge
{
	float scores[MAX_COMPONENTS];
	float heights[MAX_COMPONENTS];
	float tails[MAX_COMPONENTS]; /* the mass beyond it, with the sign of the score */
} Edge;

/* The upper edge of a slot.  The outer slots take the tails. */
static inline void
measure_edge(const Mixture *restrict mixture, int slot, int nslots, Edge *restrict edge)
{
	float point = slot == NULL_SLOT    ? -INFINITY
				  : slot == nslots - 1 ? INFINITY
									   : (float) slot * mixture->slot_width - 1;

	for (int k = 0; k < mixture->nlanes; k++)
	{
		float score = (point - mixture->means[k]) / mixture->deviations[k];

		edge->scores[k] = CLAMP(score, -FARTHEST_SCORE, FARTHEST_SCORE);
	}
#pragma omp simd
	for (int k = 0; k < mixture->nlanes; k++)
	{
		float score = edge->scores[k];

		edge->heights[k] = expf(-score * score / 2 - LOG_ROOT_TWO_PI);
		edge->tails[k] = copysignf(erfcf(fabsf(score) * (float) M_SQRT1_2) / 2, score);
	}
}

VECTORIZED void
claims_add(Claims *restrict claims, const Mixture *restrict mixture, const float *restrict counts,
		   int nslots, float *restrict masses)
{
	/* Of the truncated normal distributions, and as yet without the components' weights */
	float rows[MAX_COMPONENTS] = {0};
	float scores[MAX_COMPONENTS] = {0};
	float excesses[MAX_COMPONENTS] = {0}; /* score^2 - 1 */
	float total = 0;
	Edge edges[2];

	for (int slot = NULL_SLOT + 1; slot < nslots; slot++)
	{
		Edge *low = &edges[slot % 2];
		Edge *high = &edges[1 - slot % 2];
		float within[MAX_COMPONENTS];
		float mass = LEAST_MASS;

		if (counts[slot] == 0)
			continue;
		if (total == 0 || counts[slot - 1] == 0)
			measure_edge(mixture, slot - 1, nslots, low);
		measure_edge(mixture, slot, nslots, high);
#pragma omp simd reduction(+ : mass)
		for (int k = 0; k < mixture->nlanes; k++)
		{
			float holds_mean = copysignf(0.5F, high->tails[k]) - copysignf(0.5F, low->tails[k]);

			within[k] = low->tails[k] - high->tails[k] + holds_mean;
			mass += mixture->weights[k] * within[k];
		}
		masses[slot] = mass;
		total += counts[slot];

		float scale = counts[slot] / mass;

		for (int k = 0; k < mixture->nlanes; k++)
		{
			rows[k] += scale * within[k];
			scores[k] += scale * (low->heights[k] - high->heights[k]);
			excesses[k] +=
				scale * (low->scores[k] * low->heights[k] - high->scores[k] * high->heights[k]);
		}
	}
	for (int k = 0; k < mixture->ncomponents; k++)
	{
		float weight = mixture->weights[k];
		float own = weight * rows[k];
		float inverse = 1 / mixture->deviations[k];

		claims->rows[k] += own;
		claims->expected[k] += weight * total;
		claims->pulls[k] += weight * scores[k] * inverse;
		claims->precisions[k] += own * inverse * inverse;
		claims->squares[k] += own + weight * excesses[k];
		claims->slacks[k] += own * (1 - LEAST_DEVIATION * mixture->slot_width * inverse);
	}
}

void
claims_step(const Claims *claims, int ncomponents, float stride, float *outputs)
{
	for (int k = 0; k < ncomponents; k++)
	{
		float rows = claims->rows[k];

		outputs[k] += stride * logf((rows + FAINT_ROWS) / (claims->expected[k] + FAINT_ROWS));
		if (!(rows >= FAINT_ROWS && claims->precisions[k] > 0))
			continue;

		float shift = claims->pulls[k] / claims->precisions[k];
		float variance = (claims->squares[k] - shift * claims->pulls[k]) / rows;
		float slack = claims->slacks[k] / rows;
		float wanted = fmaxf(slack + stride * (sqrtf(fmaxf(variance, 0)) - 1), LEAST_SLACK);
		float growth = wanted / fmaxf(slack, wanted / MOST_GROWTH);

		outputs[ncomponents + k] += stride * shift * (float) ncomponents / 2;
		outputs[2 * ncomponents + k] += logf(fmaxf(growth, 1 / MOST_GROWTH));
	}
}

/* A heavier component of nearly the same shape would take over most of its rows. */
VECTORIZED int
claims_find_spare(const Claims *restrict claims, const Mixture *restrict mixture, float rows)
{
	float missed[MAX_COMPONENTS]; /* the share of each one's rows */
	int spare = -1;

	for (int k = 0; k < MAX_COMPONENTS; k++)
		missed[k] = 1;
	for (int heir = 0; heir < mixture->ncomponents; heir++)
	{
		float inverse = 1 / mixture->deviations[heir];

		for (int k = 0; k < mixture->nlanes; k++)
		{
			float shift = (mixture->means[k] - mixture->means[heir]) * inverse;
			float widening = mixture->deviations[k] * inverse - 1;
			float is_heavier = claims->rows[k] >= claims->rows[heir] ? 1 : 0;
			float divergence = shift * shift / 2 + widening * widening + is_heavier;

			missed[k] = LESSER(missed[k], divergence);
		}
	}
	for (int k = 0; k < mixture->ncomponents; k++)
		if (missed[k] * claims->rows[k] < rows)
		{
			rows = missed[k] * claims->rows[k];
			spare = k;
		}
	return spare;
}

void
component_move(const Mixture *mixture, int component, int slot, float weight, float *outputs)
{
	int ncomponents = mixture->ncomponents;
	float middle = ((float) slot - 0.5F) * mixture->slot_width - 1;
	float slack = mixture->deviations[component] / (LEAST_DEVIATION * mixture->slot_width) - 1;

	outputs += component;
	outputs[0] += logf(weight) - mixture->log_weights[component];
	outputs[ncomponents] += (middle - mixture->means[component]) * (float) ncomponents / 2;
	outputs[2 * (size_t) ncomponents] += logf(MOVED_SLACK / fmaxf(slack, LEAST_SLACK));
}
