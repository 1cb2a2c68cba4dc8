/* Synthetic rows: each link's token is drawn given those before it, among the tokens that pass. */
#include "core/lottery.h"
#include "core/numeric.h"
#include "models/autoregressive/forward.h"

/* Arrays by token have whole lanes, with 0 past the last. */
typedef struct Choice
{
	double *codes_below; /* [ncodes + 1] the table's passing rows */
	float *held;         /* by token: 1 if any row has it */
	float *passing;      /* by token: the share of its rows */
} Choice;

typedef struct MadeSampler
{
	Sampler sampler;
	Forward forward;
	Choice *choices; /* [nlinks] */
	float *rows[TILE_ROWS];
} MadeSampler;

/* Multiplies `weight` by the sum of the chances.  Sums by lanes spare most of the search. */
VECTORIZED static int
pick_token(const float *chances, int count, double quantile, double *weight)
{
	double below[MAX_TOKENS / TILE_LANES + 1] = {0};
	int nblocks = count / TILE_LANES;

	for (int block = 0; block < nblocks; block++)
	{
		float sum = 0;

#pragma omp simd reduction(+ : sum)
		for (int lane = 0; lane < TILE_LANES; lane++)
			sum += chances[block * TILE_LANES + lane];
		below[block + 1] = below[block] + sum;
	}
	*weight *= LESSER(below[nblocks], 1);

	int block = (int) lottery_pick(below, 0, (uint32_t) nblocks, quantile);
	double ahead = quantile * below[nblocks] - below[block];
	int picked = 0;

	for (int token = block * TILE_LANES; token < (block + 1) * TILE_LANES; token++)
	{
		picked = chances[token] > 0 ? token : picked;
		if ((ahead -= chances[token]) < 0 && chances[token] > 0)
			break;
	}
	return picked;
}

static void
draw_tile(const MadeSampler *sampler, Random *random, Draws *draws, int64_t first, int count)
{
	const Forward *forward = &sampler->forward;
	const Made *made = forward->made;
	float *rows[TILE_ROWS];

	for (int row = 0; row < TILE_ROWS; row++)
		rows[row] = sampler->rows[LESSER(row, count - 1)];
	for (int row = 0; row < count; row++)
	{
		forward_begin(forward, rows[row]);
		draws->weights[first + row] = 1;
	}
	for (int i = 0; i < made->nlinks; i++)
	{
		const Link *link = &made->links[i];
		const Choice *choice = &sampler->choices[i];
		int lanes = whole_lanes(link->tokens.count);

		forward_predict(forward, GREATER(i - 1, 0), i, rows, count);
		for (int row = 0; row < count; row++)
		{
			float *odds = rows[row] + forward->odds;

			weigh_odds(odds, choice->held, choice->passing, lanes);

			int token = pick_token(odds, lanes, random_unit(random), &draws->weights[first + row]);
			const Code *starts = link->tokens.starts + token;

			rows_at(&draws->rows, first + row)[link->column] =
				lottery_pick(choice->codes_below, starts[0], starts[1], random_unit(random));
			forward_feed(forward, rows[row], i, token);
		}
	}
}

static void
draw(Sampler *sampler, Random *random, Draws *draws)
{
	for (int64_t first = 0; first < draws->rows.count; first += TILE_ROWS)
		draw_tile((MadeSampler *) sampler, random, draws, first,
				  (int) LESSER(draws->rows.count - first, TILE_ROWS));
}

static Choice
plan_choice(Host *scratch, const Tokens *tokens, const Column *column, const ColumnFilter *filter)
{
	Choice choice = {filter_rows_below(scratch, filter, column),
					 HOST_ARRAY(scratch, float, whole_lanes(tokens->count)),
					 HOST_ARRAY(scratch, float, whole_lanes(tokens->count))};

	for (int token = 0; token < tokens->count; token++)
	{
		choice.held[token] = token_rows(tokens, column, token) > 0 ? 1.0F : 0.0F;
		choice.passing[token] = (float) passing_share(
			column, choice.codes_below, tokens->starts[token], tokens->starts[token + 1]);
	}
	return choice;
}

Sampler *
made_sample(Host *scratch, const Model *model, const Box *box)
{
	const Made *made = model->state;
	MadeSampler *sampler = HOST_NEW(scratch, MadeSampler);

	*sampler =
		(MadeSampler){{draw}, forward_lay_out(made), HOST_ARRAY(scratch, Choice, made->nlinks)};
	for (int row = 0; row < TILE_ROWS; row++)
		sampler->rows[row] =
			host_aligned_array(scratch, sampler->forward.row_floats, sizeof(float));
	for (int i = 0; i < made->nlinks; i++)
	{
		int column = made->links[i].column;

		sampler->choices[i] =
			plan_choice(scratch, &made->links[i].tokens, &model->encoding->columns[column],
						box_filter(box, column));
	}
	return &sampler->sampler;
}
