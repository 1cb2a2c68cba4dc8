#include "models/autoregressive/paths.h"

#include <math.h>
#include <string.h>

#include "core/numeric.h"
#include "models/autoregressive/forward.h"

#define PATHS 96
#define PATHS_PER_GROUP 16
#define SECOND_TRY_PATHS 1024
#define MOST_PATHS 4096
#define MOST_PATH_FLOATS (8 << 20)

/* A filter is rare if, by its share of the table, it would keep no more paths than this. */
#define RARE_PATHS 2.0
#define FEW_PATHS 4.0
#define SHORTFALL 0.25

#define THRESHOLD_ROUNDS 3
#define TILES_PER_CHECK 64
#define GOLDEN_RATIO 0.6180339887498949

/* Of a step's total, less than this is not worth a path of its own. */
#define NEGLIGIBLE 1e-7F

typedef struct Branch
{
	int parent;
	int token;
	float priority;
} Branch;

typedef struct Walk
{
	Host *scratch;
	const Made *made;
	Forward forward;
	int reached; /* the units of the links before this one are known */
	int budget;
	bool thinned; /* the budget has run out at some step */
	int npaths;
	Path *paths;
	Path *next;
	Path blind; /* knows no column, so it gives the network's own marginals */
	Branch *branches;
	float **spare; /* units of paths that have ended */
	int nspare;
	float *correction; /* [most_tokens] */
	float *boost;      /* [most_tokens] */
	int first;         /* no token outside [first, end) passes the current step */
	int end;
} Walk;

/* A path with a copy of `units`' hidden layers, or at the start of the chain if that is NULL. */
static Path
new_path(Walk *walk, const float *units)
{
	int hidden = walk->forward.odds;
	Path path = {.weight = 1, .priority = 1};

	path.units = walk->nspare > 0
					 ? walk->spare[--walk->nspare]
					 : host_aligned_array(walk->scratch, walk->forward.row_floats, sizeof(float));
	path.chances = path.units + hidden;
	if (units != NULL)
		memcpy(path.units, units, hidden * sizeof(float));
	else
		forward_begin(&walk->forward, path.units);
	return path;
}

/* Sets every path's chances. */
static void
predict(Walk *walk, const Step *step)
{
	int ntokens = walk->made->links[step->link].tokens.count;

	walk->paths[walk->npaths] = walk->blind;
	for (int first = 0; first <= walk->npaths; first += TILE_ROWS)
	{
		int count = LESSER(walk->npaths + 1 - first, TILE_ROWS);
		float *rows[TILE_ROWS];

		for (int row = 0; row < TILE_ROWS; row++)
			rows[row] = walk->paths[first + LESSER(row, count - 1)].units;
		forward_predict(&walk->forward, walk->reached, step->link, rows, count);
		if (first / TILE_ROWS % TILES_PER_CHECK == TILES_PER_CHECK - 1)
			host_check(walk->scratch);
	}
	walk->reached = step->link;

	float *passing = walk->boost;

	walk->first = ntokens;
	walk->end = 0;
	for (int token = 0; token < whole_lanes(ntokens); token++)
	{
		walk->correction[token] = passing[token] = 0;
		if (token >= ntokens)
			continue;
		walk->correction[token] =
			step->marginal != NULL ? step->marginal[token] / walk->blind.chances[token] : 1;
		passing[token] = walk->correction[token] * step->passing[token];
		if (passing[token] > 0)
		{
			walk->first = LESSER(walk->first, token);
			walk->end = token + 1;
		}
	}
	for (int i = 0; i < walk->npaths; i++)
		weigh_odds(walk->paths[i].chances, walk->correction, passing, whole_lanes(ntokens));
}

/* Sets how much each token's branches are favoured, beyond their weight. */
static void
choose_boosts(Walk *walk, const Step *step)
{
	float *boost = walk->boost;
	float total = 0;

	for (int token = walk->first; token < walk->end; token++)
	{
		boost[token] = 0;
		for (int i = 0; step->even && i < walk->npaths; i++)
			boost[token] += walk->paths[i].priority * walk->paths[i].chances[token];
		total += boost[token];
	}
	for (int token = walk->first; token < walk->end; token++)
	{
		/* Half the paths go by weight, and half in equal shares. */
		float share = total > 0 ? boost[token] / total + NEGLIGIBLE : INFINITY;

		boost[token] = 1 + 1 / (share * (float) (walk->end - walk->first));
		if (step->emphasis != NULL)
			boost[token] *= step->emphasis[token];
	}
}

/* Turns chances into the priorities of branches, and returns their sum. */
VECTORIZED static float
prioritize(const Walk *walk)
{
	const float *boost = walk->boost;
	float total = 0;

	for (int i = 0; i < walk->npaths; i++)
	{
		float *chances = walk->paths[i].chances;
		float priority = walk->paths[i].priority;

#pragma omp simd reduction(+ : total)
		for (int token = walk->first; token < walk->end; token++)
		{
			chances[token] *= priority * boost[token];
			total += chances[token];
		}
	}
	return total;
}

/* Sums a path's branches below the threshold, and counts the others. */
VECTORIZED static float
sum_light(const Walk *walk, const Path *path, float threshold, int *nheavy)
{
	const float *priorities = path->chances;
	float light = 0;
	int heavy = 0;

#pragma omp simd reduction(+ : light, heavy)
	for (int token = walk->first / TILE_LANES * TILE_LANES; token < whole_lanes(walk->end); token++)
	{
		float priority = priorities[token];

		light += priority < threshold ? priority : 0;
		heavy += priority >= threshold;
	}
	*nheavy += heavy;
	return light;
}

/* The priority at which a branch is sure to be kept.  Each round brings it down to the budget. */
static float
choose_threshold(const Walk *walk, float total)
{
	float threshold = total / (float) walk->budget;

	for (int round = 0; round < THRESHOLD_ROUNDS; round++)
	{
		float light = 0;
		int nheavy = 0;

		for (int i = 0; i < walk->npaths; i++)
			light += sum_light(walk, &walk->paths[i], threshold, &nheavy);
		if (nheavy == 0 || nheavy >= walk->budget)
			break;
		threshold = GREATER(light / (float) (walk->budget - nheavy), total * NEGLIGIBLE);
	}
	return threshold;
}

/*
 * Light branches are drawn systematically: first how many each path gets, and then which.  Paths
 * start at different phases, or all would draw the same quantile.
 */
static int
choose_branches(Walk *walk, float threshold)
{
	double owed = 0.5;
	double phase = 0.5;
	int count = 0;

	for (int i = 0; i < walk->npaths; i++)
	{
		const float *priorities = walk->paths[i].chances;
		int nheavy = 0;
		float light = sum_light(walk, &walk->paths[i], threshold, &nheavy);
		int draws = (int) (owed += light / threshold);
		float stride = draws > 0 ? light / (float) draws : INFINITY;
		float ahead = stride * (float) (1 - phase);

		owed -= draws;
		if (draws > 0)
			phase = fmod(phase + GOLDEN_RATIO, 1);
		for (int token = walk->first; token < walk->end && nheavy + draws > 0; token++)
		{
			float kept = 0;

			if (priorities[token] >= threshold)
			{
				kept = priorities[token];
				nheavy--;
			}
			else
				for (ahead -= priorities[token]; ahead < 0 && draws > 0; ahead += stride, draws--)
					kept += threshold;
			if (kept > 0 && count <= walk->budget)
				walk->branches[count++] = (Branch){i, token, kept};
		}
	}
	return count;
}

/* Makes the branches the paths.  A parent's last branch takes over its units. */
static void
take_branches(Walk *walk, const Step *step, int count, float total)
{
	const Branch *branches = walk->branches;
	Path *parents = walk->paths;

	for (int parent = 0, i = 0; parent < walk->npaths; parent++)
	{
		while (i < count && branches[i].parent < parent)
			i++;
		if (i == count || branches[i].parent > parent)
			walk->spare[walk->nspare++] = parents[parent].units;
	}
	for (int i = 0; i < count; i++)
	{
		const Path *parent = &parents[branches[i].parent];
		int token = branches[i].token;
		bool last = i + 1 == count || branches[i + 1].parent != branches[i].parent;
		Path path = last ? *parent : new_path(walk, parent->units);

		path.weight = parent->weight * branches[i].priority / parent->priority / walk->boost[token];
		path.priority = branches[i].priority / total;
		path.trace = step->traced ? parent->trace << TOKEN_BITS | token : parent->trace;
		forward_feed(&walk->forward, path.units, step->link, token);
		walk->next[i] = path;
	}
	walk->paths = walk->next;
	walk->next = parents;
	walk->npaths = count;
}

double
step_share(const Made *made, const Step *step)
{
	double share = 0;

	for (int token = 0; token < made->links[step->link].tokens.count; token++)
		share += (double) step->marginal[token] * step->passing[token];
	return share;
}

/*
 * True if a rare filter has met paths that were thinned, and it hangs on a few of them or passes
 * far less than it does in the table.  Then the paths that matter may well have been dropped.
 */
static bool
paths_are_too_few(const Walk *walk, const Step *step)
{
	double before = 0;
	double after = 0;
	double squares = 0;

	if (!walk->thinned || step->marginal == NULL)
		return false;

	double in_table = step_share(walk->made, step);

	if (in_table * walk->budget > RARE_PATHS)
		return false;
	for (const Path *path = walk->paths; path < walk->paths + walk->npaths; path++)
	{
		int nheavy = 0;
		double passing = path->weight * sum_light(walk, path, INFINITY, &nheavy);

		before += path->weight;
		after += passing;
		squares += passing * passing;
	}
	return after * after < FEW_PATHS * squares || after < SHORTFALL * in_table * before;
}

static Walk
walk_start(Host *scratch, const Made *made, double budget)
{
	Walk walk = {
		.scratch = scratch,
		.made = made,
		.forward = forward_lay_out(made),
		.npaths = 1,
		.correction = HOST_ARRAY(scratch, float, whole_lanes(made->most_tokens)),
		.boost = HOST_ARRAY(scratch, float, whole_lanes(made->most_tokens)),
	};

	walk.budget =
		(int) LESSER(budget, LESSER(MOST_PATHS, MOST_PATH_FLOATS / walk.forward.row_floats));

	size_t capacity = (size_t) walk.budget + 2; /* one for rounding, and the blind path */

	walk.paths = HOST_ARRAY(scratch, Path, capacity);
	walk.next = HOST_ARRAY(scratch, Path, capacity);
	walk.branches = HOST_ARRAY(scratch, Branch, capacity);
	walk.spare = HOST_ARRAY(scratch, float *, capacity);
	walk.blind = new_path(&walk, NULL);
	walk.paths[0] = new_path(&walk, NULL);
	return walk;
}

/* False if it gave up for want of paths. */
static bool
walk_steps(Walk *walk, const Step *steps, int nsteps, bool may_give_up)
{
	for (int i = 0; i < nsteps && walk->npaths > 0; i++)
	{
		predict(walk, &steps[i]);
		if (may_give_up && paths_are_too_few(walk, &steps[i]))
			return false;
		if (i == nsteps - 1)
			break;
		choose_boosts(walk, &steps[i]);

		float total = prioritize(walk);
		int count = 0;

		if (isnormal(total * NEGLIGIBLE))
			count = choose_branches(walk, choose_threshold(walk, total));
		take_branches(walk, &steps[i], count, total);
		walk->thinned |= count >= walk->budget - 1;
	}
	return true;
}

/* More groups need more paths, but for those of the last step, which is not sampled. */
static double
path_budget(const Made *made, const Step *steps, int nsteps)
{
	double groups = 1;

	for (const Step *step = steps; step < steps + nsteps - 1; step++)
	{
		int passing = 0;

		for (int token = 0; step->even && token < made->links[step->link].tokens.count; token++)
			passing += step->passing[token] > 0;
		groups *= GREATER(passing, 1);
	}
	return PATHS + PATHS_PER_GROUP * (groups - 1);
}

int
paths_follow(Host *scratch, const Made *made, const Step *steps, int nsteps, Path **paths)
{
	double budget = path_budget(made, steps, nsteps);
	Walk walk = walk_start(scratch, made, budget);

	if (!walk_steps(&walk, steps, nsteps, budget < SECOND_TRY_PATHS))
	{
		walk = walk_start(scratch, made, SECOND_TRY_PATHS);
		walk_steps(&walk, steps, nsteps, false);
	}
	*paths = walk.paths;
	return walk.npaths;
}
