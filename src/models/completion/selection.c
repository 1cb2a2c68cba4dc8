#include "models/completion/selection.h"

#include <stdlib.h>

#include "core/numeric.h"
#include "models/completion/clues.h"

#define MAX_CLUES (2 + 2 * MAX_NEIGHBOURS)

/* Every rung has a cut inside it, and a large one this many for each share of the rows. */
#define CUTS 64
#define GRADUAL_CENTRES 9

/* The prior. */
#define UNBIASED_CHANCE 0.05
#define GRADUAL_CHANCE 0.2

static const double gradual_widths[] = {0.08, 0.25};

/* The ratio of the weights is the greatest that is possible, to one of these powers. */
static const double powers[] = {1, 0.8, 0.6, 0.4, 0.2};

/* The chance of the first, with which nothing is missing at the favoured end. */
#define FULL_CUT_CHANCE 0.85
#define FULL_GRADUAL_CHANCE 0.4

/* A far-fetched curve can move a mean a long way, so each tail of the posterior is dropped. */
#define TAIL 0.35

/* Places are shares of the observed rows, from the end where most are missing.  NULL lies there. */
typedef struct Curve
{
	bool favours_high;
	double centre;
	double width; /* 0 for a cut-off */
	double power;
	double log_chance; /* the prior, and then the posterior */
	double mean_rung;  /* of the true rows */
} Curve;

typedef struct Search
{
	Ladder ladder;
	double *starts[2]; /* [rungs] each rung's place, by favours_high */
	int ncurves;
	Curve *curves;
} Search;

static void
curve_weights(const Search *search, const Curve *curve, double *weights)
{
	const Ladder *ladder = &search->ladder;
	double thinned = 0;

	for (int i = 0; i < ladder->count; i++)
	{
		double share = fmax(ladder->rungs[i].rows, 1) / ladder->rows;
		double beyond = curve->centre - search->starts[curve->favours_high][i];

		weights[i] = curve->width == 0 ? CLAMP(beyond / share, 0, 1)
									   : 1 / (1 + exp((share / 2 - beyond) / curve->width));
		thinned += weights[i] * ladder->rungs[i].rows;
	}

	double excess = pow(1 + (ladder->total - ladder->rows) / thinned, curve->power) - 1;
	double least = ladder->total / (ladder->rows + excess * thinned);

	for (int i = 0; i < ladder->count; i++)
		weights[i] = least * (1 + excess * weights[i]);
}

static void
add_curves(Search *search, bool favours_high, double centre, double width, double chance)
{
	double full = width == 0 ? FULL_CUT_CHANCE : FULL_GRADUAL_CHANCE;
	int npowers = COUNT_OF(powers);

	for (int i = 0; i < npowers; i++)
		search->curves[search->ncurves++] = (Curve){
			favours_high, centre, width, powers[i],
			log((1 - UNBIASED_CHANCE) / 2 * chance * (i == 0 ? full : (1 - full) / (npowers - 1)))};
}

static void
add_direction(Host *host, Search *search, bool favours_high)
{
	const Ladder *ladder = &search->ladder;
	double *starts = search->starts[favours_high] = HOST_ARRAY(host, double, ladder->count);
	double place = 0;

	for (int i = 0; i < ladder->count; i++)
	{
		int rung = favours_high || i == NULL_RUNG ? i : ladder->count - i;
		double share = ladder->rungs[rung].rows / ladder->rows;
		int cuts = (int) ceil(share * CUTS);

		for (int cut = 0; cut < cuts; cut++)
			add_curves(search, favours_high, place + share * (cut + 0.5) / cuts, 0,
					   (1 - GRADUAL_CHANCE) * share / cuts);
		starts[rung] = place;
		place += share;
	}

	int nwidths = COUNT_OF(gradual_widths);

	for (int i = 0; i < nwidths; i++)
		for (int centre = 0; centre < GRADUAL_CENTRES; centre++)
			add_curves(search, favours_high, centre / (GRADUAL_CENTRES - 1.0), gradual_widths[i],
					   GRADUAL_CHANCE / GRADUAL_CENTRES / nwidths);
}

/* The first curve is flat. */
static Search
search_start(Host *host, const Model *model, int column)
{
	Search search = {ladder_build(host, model, column)};
	size_t shapes = search.ladder.count + CUTS + GRADUAL_CENTRES * COUNT_OF(gradual_widths);

	search.curves = HOST_ARRAY(host, Curve, 1 + 2 * shapes * COUNT_OF(powers));
	search.curves[search.ncurves++] = (Curve){.centre = 1, .log_chance = log(UNBIASED_CHANCE)};
	add_direction(host, &search, false);
	add_direction(host, &search, true);
	return search;
}

static double
mean_rung(const Ladder *ladder, const double *weights)
{
	double rows = 0;
	double sum = 0;

	for (int i = NULL_RUNG + 1; i < ladder->count; i++)
	{
		rows += weights[i] * ladder->rungs[i].rows;
		sum += weights[i] * ladder->rungs[i].rows * i;
	}
	return rows > 0 ? sum / rows : 0;
}

/* Returns the logarithm of how much better the column explains the clues than no bias does. */
static double
weigh_curves(Host *host, Search *search, const Completion *completion)
{
	const Ladder *ladder = &search->ladder;
	const Clue *clues[MAX_CLUES] = {clue_of_density(host, ladder), clue_of_heap(host, ladder)};
	double unbiased[MAX_CLUES] = {0};
	double *weights = HOST_ARRAY(host, double, ladder->count);
	double evidence = -INFINITY;

	for (int i = 0; i < completion->nneighbours; i++)
	{
		clues[2 + 2 * i] = clue_of_balance(host, ladder, completion, i);
		clues[3 + 2 * i] = clue_of_coverage(host, ladder, completion, i);
	}
	for (Curve *curve = search->curves; curve < search->curves + search->ncurves; curve++)
	{
		host_check(host);
		curve_weights(search, curve, weights);
		for (int i = 0; i < MAX_CLUES; i++)
		{
			if (clues[i] == NULL || (clues[i]->only_of_cuts && curve->width > 0))
				continue;

			double likelihood = clues[i]->weigh(clues[i], weights);

			if (curve == search->curves)
				unbiased[i] = likelihood;
			curve->log_chance += likelihood - unbiased[i];
		}
		curve->mean_rung = mean_rung(ladder, weights);
		evidence = log_sum(evidence, curve->log_chance);
	}
	return evidence;
}

static int
compare_curves(const void *left, const void *right)
{
	const Curve *a = left;
	const Curve *b = right;

	return 2 * COMPARE(a->mean_rung, b->mean_rung) + COMPARE(a->log_chance, b->log_chance);
}

/* [rungs] */
static double *
middle_weights(Host *host, Search *search, double evidence)
{
	double *middle = HOST_ARRAY(host, double, search->ladder.count);
	double *weights = HOST_ARRAY(host, double, search->ladder.count);
	double below = 0;

	qsort(search->curves, search->ncurves, sizeof(Curve), compare_curves);
	for (const Curve *curve = search->curves; curve < search->curves + search->ncurves; curve++)
	{
		double above = below + exp(curve->log_chance - evidence);
		double share =
			(CLAMP(above, TAIL, 1 - TAIL) - CLAMP(below, TAIL, 1 - TAIL)) / (1 - 2 * TAIL);

		below = above;
		if (share == 0)
			continue;
		curve_weights(search, curve, weights);
		for (int i = 0; i < search->ladder.count; i++)
			middle[i] += share * weights[i];
	}
	return middle;
}

void
selection_fit(Model *model, const int *columns, int ncolumns)
{
	Completion *completion = model->state;
	int64_t count = completion->rows.count;
	float *missing = completion->missing = HOST_ARRAY(model->host, float, count);
	double all_evidence = -INFINITY;

	for (int64_t row = 0; row < count; row++)
		missing[row] = (float) (completion->gathered->missing / (double) count);
	for (int i = 0; i < ncolumns && count > 0 && completion->gathered->missing > 0; i++)
	{
		Host *scratch = model->host->open_arena(model->host);
		Search search = search_start(scratch, model, columns[i]);
		double evidence = weigh_curves(scratch, &search, completion);
		const double *weights = middle_weights(scratch, &search, evidence);

		all_evidence = log_sum(all_evidence, evidence);

		double share = exp(evidence - all_evidence);

		for (int64_t row = 0; row < count; row++)
			missing[row] = (float) ((1 - share) * missing[row] +
									share * completion->observed *
										fmax(weights[search.ladder.rung_of[row]] - 1, 0));
		scratch->close_arena(scratch);
	}
}
