/*
 * Clues from the biased column alone.
 *
 * Against the normal score of its true rank, the logarithm of a column's slope is constant if the
 * column is normal and a line if it is log-normal.  It is taken to be a line that wanders, seen
 * through noise; a Kalman filter gives the likelihood, averaged over how rough the column may be.
 */
#include "core/numeric.h"
#include "models/completion/clues.h"

/* Bands are wider than rungs, so that heaps at round numbers even out. */
#define BANDS 50
#define LEAST_BAND_ROWS 8
#define LEAST_BAND_VALUES 3
#define LEAST_BANDS 10

#define SLOPE_DRIFT 0.3

static const double noises[] = {0.01, 0.03, 0.1, 0.3, 1, 3};
static const double level_drifts[] = {0.01, 0.3, 3};

typedef struct Band
{
	int end; /* one past its last rung */
	double rows;
	double log_width; /* not finite for the first and last band, which have only one edge */
} Band;

typedef struct Density
{
	Clue clue;
	int nbands;
	Band bands[BANDS + 2];
} Density;

typedef struct Point
{
	double step; /* in normal scores, from the point before */
	double log_slope;
	double noise;
} Point;

/* Tukey's approximation. */
static double
normal_score(double share)
{
	return 4.91 * (pow(share, 0.14) - pow(1 - share, 0.14));
}

static double
trend_likelihood(const Point *points, int count, double noise, double drift)
{
	double level = points[0].log_slope;
	double slope = 0;
	double level_variance = noise + points[0].noise;
	double covariance = 0;
	double slope_variance = 1;
	Product variances = EMPTY_PRODUCT;
	Product surprises = EMPTY_PRODUCT;

	for (const Point *point = points + 1; point < points + count; point++)
	{
		double step = point->step;

		level += slope * step;
		level_variance += step * (2 * covariance + step * slope_variance + drift);
		covariance += step * slope_variance;
		slope_variance += step * SLOPE_DRIFT;

		double precision = 1 / (level_variance + noise + point->noise);
		double error = point->log_slope - level;

		product_multiply(&variances, 1 / precision);
		product_multiply(&surprises, 1 + error * error * precision / FREEDOM);
		level += level_variance * precision * error;
		slope += covariance * precision * error;
		slope_variance -= covariance * covariance * precision;
		covariance *= 1 - level_variance * precision;
		level_variance *= 1 - level_variance * precision;
	}
	return -(product_log(variances) + (FREEDOM + 1) * product_log(surprises)) / 2;
}

static double
weigh_density(const Clue *clue, const double *weights)
{
	const Density *density = (const Density *) clue;
	double below[BANDS + 2] = {0};
	Point points[BANDS];
	double total = 0;
	double likelihood = -INFINITY;
	int count = 0;

	for (int band = 0, rung = NULL_RUNG + 1; band < density->nbands; below[band++] = total)
		for (; rung < density->bands[band].end; rung++)
			total += weights[rung] * clue->ladder->rungs[rung].rows;

	double low = normal_score(below[0] / total);
	double previous = low;

	for (int i = 1; i < density->nbands - 1; i++)
	{
		const Band *band = &density->bands[i];
		double high = normal_score(below[i] / total);

		if (isfinite(band->log_width))
		{
			points[count++] =
				(Point){(low + high) / 2 - previous, band->log_width - log(fmax(high - low, 1e-12)),
						1 / band->rows};
			previous = (low + high) / 2;
		}
		low = high;
	}
	for (size_t i = 0; i < COUNT_OF(noises) && count > 0; i++)
		for (size_t j = 0; j < COUNT_OF(level_drifts); j++)
			likelihood =
				log_sum(likelihood, trend_likelihood(points, count, noises[i], level_drifts[j]));
	return count > 0 ? likelihood : 0;
}

Clue *
clue_of_density(Host *host, const Ladder *ladder)
{
	Density *density = HOST_NEW(host, Density);
	const Rung *last = &ladder->rungs[ladder->count - 1];
	double enough = fmax(ladder->rows / BANDS, LEAST_BAND_ROWS);
	double low = NAN;
	double rows = 0;
	int distinct = 0;

	for (const Rung *rung = &ladder->rungs[NULL_RUNG + 1]; rung <= last; rung++)
	{
		rows += rung->rows;
		distinct += rung->distinct;

		/* A heap at the top is a band of its own, and so is left out. */
		if (rung < last && !(rung + 1 == last && last->rows >= enough) &&
			(rows < enough || distinct < LEAST_BAND_VALUES))
			continue;

		double high = rung < last ? (rung->greatest + rung[1].least) / 2 : NAN;

		density->bands[density->nbands++] =
			(Band){(int) (rung - ladder->rungs) + 1, rows, log(high - low)};
		low = high;
		rows = distinct = 0;
	}
	density->clue = (Clue){weigh_density, ladder, .only_of_cuts = true};
	return density->nbands >= LEAST_BANDS ? &density->clue : NULL;
}

typedef struct Heap
{
	Clue clue;
	int rung;
} Heap;

/* A Beta(2, 2) prior on the heap's true share, on the scale of log odds that weights shift. */
static double
weigh_heap(const Clue *clue, const double *weights)
{
	int rung = ((const Heap *) clue)->rung;
	double share = weights[rung] * clue->ladder->rungs[rung].rows / clue->ladder->total;

	return 2 * log(fmax(share * (1 - share), 1e-12));
}

Clue *
clue_of_heap(Host *host, const Ladder *ladder)
{
	for (int rung = 0; rung < ladder->count; rung++)
		if (ladder->rungs[rung].rows > ladder->rows / 2)
		{
			Heap *heap = HOST_NEW(host, Heap);

			*heap = (Heap){{weigh_heap, ladder}, rung};
			return &heap->clue;
		}
	return NULL;
}
