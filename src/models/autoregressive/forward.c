#include "models/autoregressive/forward.h"

#include <math.h>
#include <string.h>

#include "core/numeric.h"
#include "nn/softmax.h"

Forward
forward_lay_out(const Made *made)
{
	Forward forward = {made};

	for (int level = 0; level < made->nlayers; level++)
		forward.offsets[level + 1] =
			forward.offsets[level] + whole_lanes(made->layers[level].width) + ROW_SPAN;
	forward.odds = forward.offsets[made->nlayers];
	forward.row_floats = forward.odds + whole_lanes(made->most_tokens) + ROW_SPAN;
	return forward;
}

void
forward_begin(const Forward *forward, float *row)
{
	memcpy(row, forward->made->parameters, forward->made->layers[0].width * sizeof(float));
}

void
forward_feed(const Forward *forward, float *row, int link, int token)
{
	const Made *made = forward->made;
	const Embedding *input = &made->links[link].input;

	vector_add(row + made->layers[0].starts[link], made->parameters + embedding_row(input, token),
			   input->width);
}

/* A lone row would leave most of a tile idle. */
static void
apply(const Dense *dense, const Made *made, float *const rows[TILE_ROWS], int count, int from,
	  int to)
{
	if (count == 1)
		dense_apply_row(dense, made->parameters, rows[0] + from, rows[0] + to);
	else
		dense_apply(dense, made->parameters, rows, from, to);
}

void
forward_predict(const Forward *forward, int reached, int link, float *const rows[TILE_ROWS],
				int count)
{
	const Made *made = forward->made;
	const int *offsets = forward->offsets;
	const Dense *output = &made->links[link].output;

	for (int level = 0; level < made->nlayers; level++)
	{
		const Layer *layer = &made->layers[level];
		int first = layer->starts[reached];
		int added = layer->starts[link] - first;

		for (int i = reached; level > 0 && i < link; i++)
			apply(&layer->runs[i], made, rows, count, offsets[level - 1],
				  offsets[level] + layer->starts[i]);
		for (int row = 0; row < count; row++)
		{
			float *units = rows[row] + first;

			if (layer->residual)
				vector_add(units + offsets[level], units + offsets[level - 2], added);
			relu_forward(units + offsets[level], added);
		}
	}
	apply(output, made, rows, count, offsets[made->nlayers - 1] + made->links[link].first_unit,
		  forward->odds);
	for (int row = 0; row < count; row++)
	{
		float *logits = rows[row] + forward->odds;

		/* Whole lanes spare the loops their slow remainders; the extra ones are corrected to 0. */
		for (int token = output->outputs; token < whole_lanes(output->outputs); token++)
			logits[token] = logits[0];
		softmax_odds(logits, whole_lanes(output->outputs));
	}
}

VECTORIZED void
weigh_odds(float *restrict odds, const float *restrict correction, const float *restrict passing,
		   int count)
{
	float total = 0;

#pragma omp simd reduction(+ : total)
	for (int token = 0; token < count; token++)
		total += odds[token] * correction[token];

	/* Absurd parameters can overflow.  Such a path ends here. */
	if (!(total > 0 && isfinite(total)))
	{
		memset(odds, 0, count * sizeof(float));
		return;
	}
	for (int token = 0; token < count; token++)
		odds[token] *= passing[token] / total;
}
