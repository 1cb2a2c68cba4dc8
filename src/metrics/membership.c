#include "metrics/membership.h"

#include <math.h>

#define FOLDS 5
#define NO_FOLD (-1)
#define NEWTON_STEPS 20

/* Keeps the fit finite when the two sides do not overlap. */
#define RIDGE 1e-4

/* The log odds of membership are bias + slope * (signal - centre) / spread. */
typedef struct Attack
{
	double centre;
	double spread;
	double bias;
	double slope;
} Attack;

static double
log_odds(const Attack *attack, double signal)
{
	return attack->bias + attack->slope * (signal - attack->centre) / attack->spread;
}

static double
mean_power(Signals signals, double centre, int power)
{
	double sum = 0;

	for (int64_t i = 0; i < signals.count; i++)
		sum += pow(signals.items[i] - centre, power);
	return sum / (double) signals.count;
}

/* `sides` are the strangers and the members.  Learns from all but the rows of one fold. */
static void
newton_step(Attack *attack, const Signals sides[2], int fold)
{
	double slopes[2] = {-RIDGE * attack->bias, -RIDGE * attack->slope};
	double bends[3] = {RIDGE, 0, RIDGE};

	for (int side = 0; side < 2; side++)
		for (int64_t i = 0; i < sides[side].count; i++)
		{
			double x = (sides[side].items[i] - attack->centre) / attack->spread;
			double chance = 1 / (1 + exp(-attack->bias - attack->slope * x));
			double weight = i % FOLDS != fold ? 1 / (double) sides[side].count : 0;
			double bend = weight * chance * (1 - chance);

			slopes[0] += weight * (side - chance);
			slopes[1] += weight * (side - chance) * x;
			bends[0] += bend;
			bends[1] += bend * x;
			bends[2] += bend * x * x;
		}

	double determinant = bends[0] * bends[2] - bends[1] * bends[1];

	attack->bias += (bends[2] * slopes[0] - bends[1] * slopes[1]) / determinant;
	attack->slope += (bends[0] * slopes[1] - bends[1] * slopes[0]) / determinant;
}

static Attack
fit_attack(const Signals sides[2], int fold)
{
	double centre = (mean_power(sides[0], 0, 1) + mean_power(sides[1], 0, 1)) / 2;
	double variance = (mean_power(sides[0], centre, 2) + mean_power(sides[1], centre, 2)) / 2;
	Attack attack = {centre, variance > 0 ? sqrt(variance) : 1};

	for (int step = 0; step < NEWTON_STEPS; step++)
		newton_step(&attack, sides, fold);
	return attack;
}

double
membership_accuracy(Signals members, Signals strangers)
{
	const Signals sides[2] = {strangers, members};
	double accuracy = 0;

	if (members.count < FOLDS || strangers.count < FOLDS)
		return NAN;
	for (int fold = 0; fold < FOLDS; fold++)
	{
		Attack attack = fit_attack(sides, fold);

		for (int side = 0; side < 2; side++)
			for (int64_t i = fold; i < sides[side].count; i += FOLDS)
				if ((log_odds(&attack, sides[side].items[i]) > 0) == side)
					accuracy += 0.5 / (double) sides[side].count;
	}
	return accuracy;
}

/* The slope's sign is not used: where the sides are alike, chance would decide it. */
double
membership_share(Signals members, Signals strangers, Signals suspects)
{
	if (members.count < FOLDS || strangers.count < FOLDS || suspects.count == 0)
		return NAN;

	Attack attack = fit_attack((Signals[]){strangers, members}, NO_FOLD);
	double shift = attack.slope != 0 ? attack.spread * attack.bias / attack.slope : 0;
	int64_t below = 0;

	for (int64_t i = 0; i < suspects.count; i++)
		below += suspects.items[i] < attack.centre - shift;
	return (double) below / (double) suspects.count;
}
