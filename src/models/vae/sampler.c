/*
 * Given a latent point the columns are independent, so each is drawn from what its filter lets
 * through.  Only the points must lean towards the box.  If it is common, they come from the prior
 * and are weighted by its chance there.  If it is rare, nearly all of those would be wasted, so
 * Markov chains move among the points that suit it, and a row takes the same time however rare.
 */
#include "models/vae/sampler.h"

#include <math.h>
#include <string.h>

#include "core/numeric.h"
#include "models/vae/decoder.h"

#define CHAINS PASS_EXAMPLES

/* A box is rare if its mean chance is less than this of its best. */
#define LEAST_EFFICIENCY 0.1
#define PILOT_PASSES 4

#define ANNEALING_STAGES 48
#define MOVES_PER_STAGE 4
#define MOVES_PER_ROW 12

/* How much of a move is fresh noise.  They take turns, since no one size suits every box. */
static const float move_sizes[] = {1, 0.6F, 0.35F, 0.15F};

/* One column's codes, grouped by cell. */
typedef struct Urn
{
	bool is_filtered;
	float *held;   /* [ncells] the cell's fit, or 0 if it has no rows */
	float *passed; /* [ncells] that times the share of its rows that pass */
	Code *firsts;  /* [ncells + 1] into the next two */
	Code *codes;
	double *sums; /* the rows that pass, of the cell's codes up to this one */
} Urn;

typedef struct VaeSampler
{
	Sampler sampler;
	Host *host;
	Decoder decoder;
	Urn *urns; /* [nfields] */

	/* For a rare box */
	double share;  /* of the model's rows */
	float *points; /* [latent][CHAINS] */
	double chances[CHAINS];
	bool has_started;
} VaeSampler;

static Urn
fill_urn(Host *scratch, const Field *field, const Column *column, const ColumnFilter *filter)
{
	int ncells = field_cells(field);
	Urn urn = {filter != NULL,
			   HOST_ARRAY(scratch, float, ncells),
			   HOST_ARRAY(scratch, float, ncells),
			   HOST_ARRAY(scratch, Code, ncells + 2),
			   HOST_ARRAY(scratch, Code, column->ncodes),
			   HOST_ARRAY(scratch, double, column->ncodes)};
	float *weights = filter_new_weights(scratch, filter, column->ncodes);
	double sums[MAX_TOKENS] = {0};

	for (Code code = 0; code < column->ncodes; code++)
		urn.firsts[field_cell_of(field, code) + 2]++;
	for (int cell = 0; cell < ncells; cell++)
		urn.firsts[cell + 2] += urn.firsts[cell + 1];
	for (Code code = 0; code < column->ncodes; code++)
	{
		int cell = field_cell_of(field, code);
		Code at = urn.firsts[cell + 1]++;

		urn.codes[at] = code;
		urn.sums[at] = sums[cell] += (double) column->counts[code] * weights[code];
	}
	field_count_rows(field, column, urn.held);
	for (int cell = 0; cell < ncells; cell++)
		if (urn.held[cell] > 0)
		{
			urn.passed[cell] = field->fits[cell] * fminf((float) sums[cell] / urn.held[cell], 1);
			urn.held[cell] = field->fits[cell];
		}
	scratch->release(scratch, weights);
	return urn;
}

static Code
draw_code(const Urn *urn, int cell, Random *random)
{
	Code at = urn->firsts[cell];
	Code left = urn->firsts[cell + 1] - at;

	if (left <= 1)
		return left > 0 ? urn->codes[at] : NULL_CODE;

	double mark = random_unit(random) * urn->sums[at + left - 1];

	for (; left > 1; left -= left / 2)
		at += urn->sums[at + left / 2 - 1] <= mark ? left / 2 : 0;
	return urn->codes[at];
}

/* For each point, the last cell of any weight that starts at or before its mark. */
VECTORIZED static void
find_cells(const float *cells, const float *weights, int ncells, int count, const float *marks,
		   int *restrict found)
{
	float sums[PASS_EXAMPLES] = {0};

	for (int cell = 0; cell < ncells; cell++, cells += count)
	{
		float weight = weights[cell];

		for (int i = 0; i < count && weight > 0; i++)
		{
			found[i] = sums[i] <= marks[i] ? cell : found[i];
			sums[i] += weight * cells[i];
		}
	}
}

/* Multiplies each chance by that of one column's filter.  `passed` gets its unscaled odds. */
static const float *
apply_filter(VaeSampler *sampler, int column, float *passed, double *chances)
{
	const Field *field = &sampler->decoder.vae->fields[column];
	const Urn *urn = &sampler->urns[column];
	const float *cells = decoder_cells(&sampler->decoder, field);
	int count = sampler->decoder.count;
	float held[PASS_EXAMPLES];

	weigh_cells(cells, urn->passed, field_cells(field), count, passed);
	if (urn->is_filtered)
		weigh_cells(cells, urn->held, field_cells(field), count, held);
	for (int i = 0; i < count; i++)
		if (!(passed[i] > 0))
			chances[i] = 0;
		else if (urn->is_filtered)
			chances[i] *= fmin((double) passed[i] / held[i], 1);
	return cells;
}

/* The box's chance at each of the decoder's CHAINS points. */
static void
judge_points(VaeSampler *sampler, double *chances)
{
	float passed[CHAINS];

	for (int i = 0; i < CHAINS; i++)
		chances[i] = 1;
	for (int column = 0; column < sampler->decoder.vae->nfields; column++)
		if (sampler->urns[column].is_filtered)
			apply_filter(sampler, column, passed, chances);
	host_check(sampler->host);
}

/* Draws a row at each of the decoder's points, weighted by the box's chance there. */
static void
draw_rows(VaeSampler *sampler, Random *random, Draws *draws, int first)
{
	const Autoencoder *vae = sampler->decoder.vae;
	int count = sampler->decoder.count;

	for (int i = 0; i < count; i++)
		draws->weights[first + i] = 1;
	for (int column = 0; column < vae->nfields; column++)
	{
		const Urn *urn = &sampler->urns[column];
		float marks[PASS_EXAMPLES];
		int found[PASS_EXAMPLES] = {0};
		const float *cells = apply_filter(sampler, column, marks, draws->weights + first);

		for (int i = 0; i < count; i++)
			marks[i] *= (float) random_unit(random);
		find_cells(cells, urn->passed, field_cells(&vae->fields[column]), count, marks, found);
		for (int i = 0; i < count; i++)
			rows_at(&draws->rows, first + i)[column] = draw_code(urn, found[i], random);
	}
}

static void
draw_from_prior(Sampler *base, Random *random, Draws *draws)
{
	VaeSampler *sampler = (VaeSampler *) base;

	for (int first = 0; first < draws->rows.count; first += PASS_EXAMPLES)
	{
		decoder_run_prior(&sampler->decoder, (int) LESSER(draws->rows.count - first, PASS_EXAMPLES),
						  random);
		draw_rows(sampler, random, draws, first);
	}
}

/* Moves a chain to one of the decoder's points. */
static void
accept_point(VaeSampler *sampler, int chain, int point, const double *chances)
{
	for (size_t i = 0; i < (size_t) sampler->decoder.vae->latent; i++)
		sampler->points[i * CHAINS + chain] = sampler->decoder.points[i * CHAINS + point];
	sampler->chances[chain] = chances[point];
}

/* Metropolis moves, towards the prior times the box's chance to that power. */
static void
move_chains(VaeSampler *sampler, int moves, double power, Random *random)
{
	Decoder *decoder = &sampler->decoder;
	double chances[CHAINS];

	for (int move = 0; move < moves; move++)
	{
		prior_move(&decoder->prior, sampler->points, CHAINS,
				   move_sizes[move % COUNT_OF(move_sizes)], random, decoder->points);
		decoder_run(decoder, CHAINS);
		judge_points(sampler, chances);
		for (int chain = 0; chain < CHAINS; chain++)
			if (pow(random_unit(random), 1 / power) * sampler->chances[chain] <= chances[chain])
				accept_point(sampler, chain, chain, chances);
	}
}

/* Redraws the chains among themselves by their chances to that power, and returns the mean. */
static double
resample_chains(VaeSampler *sampler, double power, Random *random)
{
	double chances[CHAINS];
	double sums[CHAINS];
	double total = 0;
	double phase = random_unit(random);

	memcpy(chances, sampler->chances, sizeof(chances));
	memcpy(sampler->decoder.points, sampler->points,
		   sizeof(float) * CHAINS * sampler->decoder.vae->latent);
	for (int chain = 0; chain < CHAINS; chain++)
		sums[chain] = total += pow(chances[chain], power);
	for (int chain = 0, point = 0; chain < CHAINS; chain++)
	{
		while (point < CHAINS - 1 && sums[point] <= (chain + phase) * total / CHAINS)
			point++;
		accept_point(sampler, chain, point, chances);
	}
	return total / CHAINS;
}

/* Leads the chains from the prior into the box, which measures its share. */
static void
start_chains(VaeSampler *sampler, Random *random)
{
	double chances[CHAINS];

	decoder_run_prior(&sampler->decoder, CHAINS, random);
	judge_points(sampler, chances);
	for (int chain = 0; chain < CHAINS; chain++)
		accept_point(sampler, chain, chain, chances);
	sampler->share = 1;
	for (int stage = 1; stage <= ANNEALING_STAGES; stage++)
	{
		sampler->share *= resample_chains(sampler, 1.0 / ANNEALING_STAGES, random);
		move_chains(sampler, MOVES_PER_STAGE, (double) stage / ANNEALING_STAGES, random);
	}
	sampler->has_started = true;
}

static void
draw_from_chains(Sampler *base, Random *random, Draws *draws)
{
	VaeSampler *sampler = (VaeSampler *) base;

	if (!sampler->has_started)
		start_chains(sampler, random);
	for (int first = 0; first < draws->rows.count; first += CHAINS)
	{
		size_t count = LESSER(draws->rows.count - first, CHAINS);

		move_chains(sampler, MOVES_PER_ROW, 1, random);
		for (size_t i = 0; i < (size_t) sampler->decoder.vae->latent; i++)
			memcpy(sampler->decoder.points + i * count, sampler->points + i * CHAINS,
				   count * sizeof(float));
		decoder_run(&sampler->decoder, (int) count);
		draw_rows(sampler, random, draws, first);
	}
	for (int64_t i = 0; i < draws->rows.count; i++)
		draws->weights[i] = draws->weights[i] > 0 ? sampler->share : 0;
}

static bool
box_is_rare(VaeSampler *sampler)
{
	Random random = {0};
	double chances[CHAINS];
	double mean = 0;
	double best = 0;

	for (int pass = 0; pass < PILOT_PASSES; pass++)
	{
		decoder_run_prior(&sampler->decoder, CHAINS, &random);
		judge_points(sampler, chances);
		for (int i = 0; i < CHAINS; i++)
		{
			mean += chances[i] / (PILOT_PASSES * CHAINS);
			best = fmax(best, chances[i]);
		}
	}
	return mean < LEAST_EFFICIENCY * best;
}

Sampler *
vae_sample(Host *scratch, const Model *model, const Box *box)
{
	const Autoencoder *vae = model->state;
	VaeSampler *sampler = HOST_NEW(scratch, VaeSampler);

	sampler->host = scratch;
	sampler->decoder = decoder_start(scratch, vae);
	sampler->points = pass_array(scratch, vae->latent);
	sampler->urns = HOST_ARRAY(scratch, Urn, vae->nfields);
	for (int i = 0; i < vae->nfields; i++)
		sampler->urns[i] =
			fill_urn(scratch, &vae->fields[i], &model->encoding->columns[i], box_filter(box, i));
	sampler->sampler.draw = box_is_rare(sampler) ? draw_from_chains : draw_from_prior;
	return &sampler->sampler;
}
