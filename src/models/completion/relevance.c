#include "models/completion/relevance.h"

#include "core/numeric.h"
#include "models/completion/gather.h"

/* A linear prediction can be anything, so it may change the missing rows only by this factor. */
#define MOST_CHANGE 3.0

VECTORIZED void
tally_add_row(double *tally, const Completion *completion, int64_t row, double share, double value)
{
	const uint8_t *features = completion_features(completion, row);
	int count = completion->nfeatures;
	double observed = share * completion->observed;
	double missing = share * completion->missing[row];

	tally[TALLY_OBSERVED] += observed;
	tally[TALLY_MISSING] += missing;
	tally[TALLY_SUM] += (observed + missing) * value;
	tally[TALLY_SQUARES] +=
		(observed + missing) * (completion->observed + completion->missing[row]);
#pragma omp simd
	for (int i = 0; i < count; i++)
	{
		tally[TALLY_FEATURES + i] += observed / FEATURE_UNIT * features[i];
		tally[TALLY_FEATURES + count + i] += missing / FEATURE_UNIT * features[i];
	}
}

/*
 * With u the matching missing rows' sums of terms, the regression's coefficients are G u, and
 * predicting with them under the testimony's moments instead of the stand-ins' adds (T - S) G u.
 * That counts for less, the more the testimony's doubt exceeds the stand-ins' sampling error.
 */
static void
fit_neighbour(Host *scratch, const Completion *completion, const Testimony *testimony,
			  Relevance *relevance)
{
	Moments *stand_ins = moments_create(scratch, relevance->nfeatures);
	int nterms = stand_ins->nterms;
	double squares = 0;

	for (int64_t row = 0; row < completion->rows.count; row++)
	{
		double missing = completion->missing[row];

		moments_add(stand_ins, completion_features(completion, row) + relevance->first, missing);
		squares += missing * missing;
	}
	if (squares == 0 || moments_weight(testimony->missing) == 0)
		return;

	const Basis *basis = moments_basis(scratch, stand_ins);
	double sample_size = moments_weight(stand_ins) * moments_weight(stand_ins) / squares;
	double ridge = sample_size / (sample_size + basis->count);
	double trust = 1 / (1 + sample_size * testimony->doubt);

	for (int k = 0; k < nterms; k++)
		for (int j = 0; j < nterms; j++)
		{
			double coefficient = k == 0 && j == 0;

			for (int axis = 0; axis < basis->count; axis++)
				coefficient += ridge * basis->axes[axis][k] * basis->axes[axis][j];
			for (int i = 0; i < nterms; i++)
				relevance->shift[i * nterms + j] +=
					(float) (trust * coefficient *
							 (moments_mean(testimony->missing, i, k) -
							  moments_mean(stand_ins, i, k)));
		}
}

void
relevance_fit(Host *host, Completion *completion)
{
	for (int i = 0; i < completion->nneighbours; i++)
	{
		Relevance *relevance = &completion->neighbours[i];
		size_t nterms = 1 + relevance->nfeatures;

		relevance->shift = host_array(host, nterms, nterms * sizeof(float));
		if (completion->rows.count > 0)
			fit_neighbour(completion->gathered->host, completion,
						  &completion->gathered->testimonies[i], relevance);
	}
}

static double
predicted_change(const Relevance *relevance, int term, double missing, const double *features)
{
	const float *shift = relevance->shift + (size_t) term * (1 + relevance->nfeatures);
	double change = shift[0] * missing;

	for (int i = 0; i < relevance->nfeatures; i++)
		change += shift[1 + i] * features[i];
	return change;
}

double
relevance_embed(const Completion *completion, const double *tally, bool predicts, float *embedding)
{
	double missing = tally[TALLY_MISSING];
	double total = 0;

	for (int i = 0; i < completion->nneighbours; i++)
	{
		const Relevance *relevance = &completion->neighbours[i];
		const double *seen = tally + TALLY_FEATURES + relevance->first;
		const double *unseen = seen + completion->nfeatures;
		double change = predicts ? predicted_change(relevance, 0, missing, unseen) : 0;
		double rows = tally[TALLY_OBSERVED] +
					  CLAMP(missing + change, missing / MOST_CHANGE, missing * MOST_CHANGE);

		for (int j = 0; j < relevance->nfeatures; j++)
		{
			change = predicts ? predicted_change(relevance, 1 + j, missing, unseen) : 0;
			embedding[relevance->first + j] =
				(float) CLAMP((seen[j] + unseen[j] + change) / rows, 0, 1);
		}
		total += rows;
	}
	return total / completion->nneighbours;
}
