/*
 * Clues from the parents that are marked as complete.
 *
 * If they were chosen blindly, their rows are a uniform sample of the true table.  If they are
 * complete because nothing of theirs happened to go missing, their rows lie where little does.
 */
#include "core/numeric.h"
#include "models/completion/clues.h"
#include "models/completion/keys.h"

/* Siblings are alike, so the evidence counts for no more rows, or parents of each sort, than so. */
#define INDEPENDENT_ROWS 500.0
#define EXAMINED_PARENTS 128
#define LUCK_CREDENCE 0.4

#define LEAST_PARENTS 4
#define LEAST_CHANCE 0.001
#define MOST_CHANCE 0.98
#define MISMARKED_SHARE 1e-6 /* of the complete parents */
#define LEAST_COUPLING 0.1

/*
 * A parent is complete with the chance ceiling * (product over its rows of burden * weight) ^
 * -coupling.  The burden allows for large parents lacking rows wherever their observed ones lie.
 */
static const double burdens[] = {1, 1.6};
static const double couplings[] = {0, 0.3, 1};       /* times Luck.coupling */
static const double ceilings[] = {0, 0.3, 0.6, 0.9}; /* 0 for the share that are complete */

typedef struct Blind
{
	Clue clue;
	double *covered; /* [rungs] rows of complete parents */
	double rate;     /* of those among all true rows */
} Blind;

static double
weigh_blind(const Clue *clue, const double *weights)
{
	const Blind *blind = (const Blind *) clue;
	const Ladder *ladder = clue->ladder;
	double likelihood = 0;

	for (int rung = 0; rung < ladder->count; rung++)
	{
		double chance = CLAMP(blind->rate * weights[rung], LEAST_CHANCE, MOST_CHANCE);

		likelihood += blind->covered[rung] * log(chance) +
					  (ladder->rungs[rung].rows - blind->covered[rung]) * log1p(-chance);
	}
	return likelihood * fmin(INDEPENDENT_ROWS / ladder->rows, 1);
}

static Clue *
clue_of_blind_choice(Host *host, const Ladder *ladder, const Testimony *testimony)
{
	Blind *blind = HOST_NEW(host, Blind);

	*blind = (Blind){{weigh_blind, ladder}, HOST_ARRAY(host, double, ladder->count)};
	for (int64_t row = 0; row < (int64_t) ladder->rows; row++)
		if (testimony->parent_of[row] != NO_NUMBER &&
			testimony->is_complete[testimony->parent_of[row]])
		{
			blind->covered[ladder->rung_of[row]]++;
			blind->rate += 1 / ladder->total;
		}
	return &blind->clue;
}

/* The examined parents of one sort. */
typedef struct Sort
{
	int parents;
	int examined;
	float (*rows)[EXAMINED_PARENTS]; /* [rungs] */
} Sort;

typedef struct Luck
{
	Clue clue;
	Sort sorts[2]; /* by whether they are complete */
	double complete_share;
	double coupling; /* if rows go missing one by one; a parent with few has few others to lose */
} Luck;

/* Adds the log-likelihood of a sort's parents under each coupling and ceiling. */
static void
weigh_sort(const Luck *luck, bool is_complete, const double *weights, double burden,
		   double likelihoods[COUNT_OF(couplings)][COUNT_OF(ceilings)])
{
	const Sort *sort = &luck->sorts[is_complete];
	double most = GREATER(luck->sorts[false].parents, luck->sorts[true].parents);
	double credence = LUCK_CREDENCE * fmin(EXAMINED_PARENTS / most, 1);
	float exposures[EXAMINED_PARENTS] = {0};

	for (int rung = 0; rung < luck->clue.ladder->count; rung++)
	{
		float exposure = logf((float) (burden * weights[rung]));

#pragma omp simd
		for (int i = 0; i < EXAMINED_PARENTS; i++)
			exposures[i] += exposure * sort->rows[rung][i];
	}
	for (size_t coupling = 0; coupling < COUNT_OF(couplings); coupling++)
	{
		Product products[COUNT_OF(ceilings)];

		for (size_t j = 0; j < COUNT_OF(ceilings); j++)
			products[j] = EMPTY_PRODUCT;
		for (int i = 0; i < sort->examined; i++)
		{
			double spared =
				expf((float) -fmin(couplings[coupling] * luck->coupling * exposures[i], 50));

			for (size_t j = 0; j < COUNT_OF(ceilings); j++)
			{
				double chance = spared * (j > 0 ? ceilings[j] : luck->complete_share);

				product_multiply(&products[j], is_complete
												   ? chance + MISMARKED_SHARE * luck->complete_share
												   : GREATER(1 - chance, LEAST_CHANCE));
			}
		}
		for (size_t j = 0; j < COUNT_OF(ceilings); j++)
			likelihoods[coupling][j] +=
				credence * sort->parents / sort->examined * product_log(products[j]);
	}
}

static double
weigh_luck(const Clue *clue, const double *weights)
{
	const Luck *luck = (const Luck *) clue;
	double likelihood = -INFINITY;

	for (const double *burden = burdens; burden < burdens + COUNT_OF(burdens); burden++)
	{
		double likelihoods[COUNT_OF(couplings)][COUNT_OF(ceilings)] = {0};

		weigh_sort(luck, false, weights, *burden, likelihoods);
		weigh_sort(luck, true, weights, *burden, likelihoods);
		for (size_t i = 0; i < COUNT_OF(couplings); i++)
			for (size_t j = 0; j < COUNT_OF(ceilings); j++)
				likelihood = log_sum(likelihood, likelihoods[i][j]);
	}
	return likelihood;
}

static Clue *
clue_of_luck(Host *host, const Ladder *ladder, const Testimony *testimony, double observed)
{
	Luck *luck = HOST_NEW(host, Luck);
	int *places = HOST_ARRAY(host, int, testimony->nparents);
	int32_t *holders[2] = {HOST_ARRAY(host, int32_t, EXAMINED_PARENTS),
						   HOST_ARRAY(host, int32_t, EXAMINED_PARENTS)};
	Random random = {0};

	for (int32_t parent = 0; parent < testimony->nparents; parent++)
	{
		bool is_complete = testimony->is_complete[parent];
		int64_t slot =
			random_reservoir_slot(&random, luck->sorts[is_complete].parents++, EXAMINED_PARENTS);

		places[parent] = NO_NUMBER;
		if (slot >= 0)
			holders[is_complete][slot] = parent;
	}
	for (size_t i = 0; i < COUNT_OF(luck->sorts); i++)
	{
		Sort *sort = &luck->sorts[i];

		if (sort->parents < LEAST_PARENTS)
			return NULL;
		sort->examined = LESSER(sort->parents, EXAMINED_PARENTS);
		sort->rows = host_array(host, ladder->count, sizeof(*sort->rows));
		for (int slot = 0; slot < sort->examined; slot++)
			places[holders[i][slot]] = slot;
	}
	for (int64_t row = 0; row < (int64_t) ladder->rows; row++)
	{
		int32_t parent = testimony->parent_of[row];

		if (parent != NO_NUMBER && places[parent] != NO_NUMBER)
			luck->sorts[testimony->is_complete[parent]]
				.rows[ladder->rung_of[row]][places[parent]]++;
	}
	luck->clue = (Clue){weigh_luck, ladder};
	luck->complete_share = (double) luck->sorts[true].parents / testimony->nparents;
	luck->coupling = observed * fmax(1 - 1 / testimony->fan_out, LEAST_COUPLING);
	return &luck->clue;
}

Clue *
clue_of_coverage(Host *host, const Ladder *ladder, const Completion *completion, int neighbour)
{
	const Testimony *testimony = &completion->gathered->testimonies[neighbour];

	if (testimony->marking == MARKED_SOMEHOW)
		return NULL;
	return testimony->marking == MARKED_BLINDLY
			   ? clue_of_blind_choice(host, ladder, testimony)
			   : clue_of_luck(host, ladder, testimony, completion->observed);
}
