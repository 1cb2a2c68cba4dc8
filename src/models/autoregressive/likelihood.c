/* The probability of whole rows, a link at a time. */
#include <math.h>

#include "core/numeric.h"
#include "models/autoregressive/forward.h"

VECTORIZED static double
sum_odds(const float *odds, int count)
{
	double total = 0;

#pragma omp simd reduction(+ : total)
	for (int token = 0; token < count; token++)
		total += odds[token];
	return total;
}

/* A value without a code may be any of the erased ones, so it gets their mean odds. */
static double
unknown_odds(const Tokens *tokens, const Column *column, const float *odds)
{
	double sum = 0;
	int erased = 0;

	for (int token = 0; token < tokens->count; token++)
		for (Code code = tokens->starts[token]; code < tokens->starts[token + 1]; code++)
			if (column->entries[code].kind == ENTRY_ERASED)
			{
				sum += odds[token] / (double) (tokens->starts[token + 1] - tokens->starts[token]);
				erased++;
			}
	return sum / GREATER(erased, 1);
}

/*
 * The probability of a row's code, which the row is then told.  The network cannot tell the codes
 * of a token apart, so they share its probability evenly.
 */
static double
take_code(const Forward *forward, const Encoding *encoding, int link, float *row, const Code *codes)
{
	const Tokens *tokens = &forward->made->links[link].tokens;
	int column = forward->made->links[link].column;
	const float *odds = row + forward->odds;
	double total = sum_odds(odds, tokens->count);

	if (codes[column] >= encoding->columns[column].ncodes)
		return fmax(unknown_odds(tokens, &encoding->columns[column], odds) / total,
					UNSEEN_ROWS / ((double) encoding->rows + 1));

	int token = token_of_code(tokens, codes[column]);

	forward_feed(forward, row, link, token);
	return odds[token] / total / (tokens->starts[token + 1] - tokens->starts[token]);
}

static void
score(Scorer *scorer, Host *scratch, const Encoding *known, const Rows *rows, double *logs)
{
	const Model *model = scorer->model;
	Forward forward = forward_lay_out(model->state);
	float *floats = host_aligned_array(scratch, (size_t) LESSER(rows->count, TILE_ROWS),
									   forward.row_floats * sizeof(float));

	for (int64_t first = 0; first < rows->count; first += TILE_ROWS)
	{
		int count = (int) LESSER(rows->count - first, TILE_ROWS);
		float *tile[TILE_ROWS];

		for (int row = 0; row < TILE_ROWS; row++)
			tile[row] = floats + (size_t) LESSER(row, count - 1) * forward.row_floats;
		for (int row = 0; row < count; row++)
		{
			forward_begin(&forward, tile[row]);
			logs[first + row] = 0;
		}
		for (int link = 0; link < forward.made->nlinks; link++)
		{
			forward_predict(&forward, GREATER(link - 1, 0), link, tile, count);
			for (int row = 0; row < count; row++)
				logs[first + row] += log(take_code(&forward, model->encoding, link, tile[row],
												   rows_at(rows, first + row)));
		}
		host_check(scratch);
	}
}

Scorer *
made_scorer(Host *host, const Model *model)
{
	return host_copy(host, &(Scorer){score, model}, 1, 1, sizeof(Scorer));
}
