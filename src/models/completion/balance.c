/*
 * If selection depends on the biased column alone, the observed rows, weighted by the missing rows
 * that they stand for, have the same mean features as the missing rows.
 *
 * Weighting shifts a feature's mean partly by chance, so each shift is shrunk by how strongly the
 * feature seems to follow the weights.  A feature that does not follow them then says nothing.
 */
#include "core/numeric.h"
#include "models/completion/clues.h"

/* The prior on a feature's correlation with the weights. */
static const struct
{
	double size;
	double chance;
} correlations[] = {{0.01, 0.4}, {0.05, 0.3}, {0.15, 0.2}, {0.5, 0.1}};

/* All is along the axes of the stored rows' Basis. */
typedef struct Balance
{
	Clue clue;
	int naxes;
	double (*sums)[MAX_FEATURES]; /* [rungs] */
	double targets[MAX_FEATURES];
	double target_variance;
} Balance;

static double
axis_likelihood(const Balance *balance, double target, double shift, double shift_variance)
{
	double noise = 1 / balance->clue.ladder->rows;
	double surprise = shift * shift / shift_variance / 2;
	double loosest = correlations[COUNT_OF(correlations) - 1].size;
	double least_chance = noise / (loosest * loosest + noise);
	double likelihood = 0;
	double total = 0;

	for (size_t i = 0; i < COUNT_OF(correlations); i++)
	{
		double by_chance = noise / (correlations[i].size * correlations[i].size + noise);
		double posterior =
			correlations[i].chance * sqrt(by_chance) * exp(-surprise * (by_chance - least_chance));
		double variance = (1 - by_chance) * shift_variance + balance->target_variance;
		double error = target - (1 - by_chance) * shift;

		total += posterior;
		likelihood += posterior / sqrt(variance) *
					  pow(1 + error * error / variance / FREEDOM, -(FREEDOM + 1) / 2);
	}
	return likelihood / total;
}

static double
weigh_balance(const Clue *clue, const double *weights)
{
	const Balance *balance = (const Balance *) clue;
	const Ladder *ladder = clue->ladder;
	double shifts[MAX_FEATURES] = {0};
	double shift_variance = 1e-12;
	Product likelihood = EMPTY_PRODUCT;

	for (int rung = 0; rung < ladder->count; rung++)
	{
		double excess = (weights[rung] - 1) / (ladder->total - ladder->rows) - 1 / ladder->rows;

		shift_variance += excess * excess * ladder->rungs[rung].rows;
#pragma omp simd
		for (int i = 0; i < balance->naxes; i++)
			shifts[i] += excess * balance->sums[rung][i];
	}
	for (int i = 0; i < balance->naxes; i++)
		product_multiply(&likelihood,
						 axis_likelihood(balance, balance->targets[i], shifts[i], shift_variance));
	return product_log(likelihood);
}

Clue *
clue_of_balance(Host *host, const Ladder *ladder, const Completion *completion, int neighbour)
{
	const Testimony *testimony = &completion->gathered->testimonies[neighbour];
	const Relevance *place = &completion->neighbours[neighbour];

	if (moments_weight(testimony->missing) == 0)
		return NULL;

	Moments *observed = moments_create(host, place->nfeatures);
	double(*terms)[MAX_TERMS] = host_array(host, ladder->count, sizeof(*terms));
	Balance *balance = HOST_NEW(host, Balance);

	for (int64_t row = 0; row < completion->rows.count; row++)
	{
		const uint8_t *features = completion_features(completion, row) + place->first;
		double *sums = terms[ladder->rung_of[row]];

		moments_add(observed, features, 1);
		sums[0]++;
		for (int i = 0; i < place->nfeatures; i++)
			sums[1 + i] += features[i] / FEATURE_UNIT;
	}

	const Basis *basis = moments_basis(host, observed);

	*balance = (Balance){{weigh_balance, ladder},
						 basis->count,
						 host_array(host, ladder->count, sizeof(*balance->sums)),
						 .target_variance = testimony->doubt + 1 / ladder->rows};
	for (int axis = 0; axis < basis->count; axis++)
		for (int i = 0; i < observed->nterms; i++)
		{
			balance->targets[axis] += basis->axes[axis][i] * moments_mean(testimony->missing, i, 0);
			for (int rung = 0; rung < ladder->count; rung++)
				balance->sums[rung][axis] += basis->axes[axis][i] * terms[rung][i];
		}
	return &balance->clue;
}
