/*
 * Two sorts of test.  DDUp's (Kurmanji and Triantafillou 2023) compares the model's mean loss on
 * the changed rows with that on the table, and so sees new relations between columns.  It misses
 * rows that differ but are as easy to predict, which a chi-squared test of each column's counts
 * sees.
 */
#include "metrics/drift.h"

#include <math.h>

#include "metrics/histogram.h"

/* Bars are joined until their change has this variance, as the chi-squared test needs. */
#define LEAST_VARIANCE 5

/* A network finds unseen rows less likely than its own, by up to this much of one row's spread. */
#define UNSEEN_ALLOWANCE 0.5

/* Wilson and Hilferty's normal approximation. */
static double
chi_squared_deviations(double sum, int freedom)
{
	double variance = 2.0 / (9 * freedom);

	return (cbrt(sum / freedom) - 1 + variance) / sqrt(variance);
}

double
drift_of_column(const Encoding *before, const Encoding *now, const Batch *batch, int column)
{
	Code ncodes = now->columns[column].ncodes;
	Histogram old = histogram_of(&before->columns[column], ncodes);
	Histogram new = histogram_of(&now->columns[column], ncodes);
	double growth = (double) (now->rows - before->rows);
	double pool = 0;

	for (int bar = 0; bar < new.count; bar++)
		pool += fmax(old.rows[bar], new.rows[bar]);

	/* Of a bar's change if rows came and went at random, for each unit of its share. */
	double variance = (double) (batch->deleted_rows + batch->inserted_rows) -
					  growth * growth / (double) (before->rows + batch->inserted_rows);
	double change = 0;
	double share = 0;
	double sum = 0;
	int cells = 0;

	for (int bar = 0; bar < new.count; bar++)
	{
		change += new.rows[bar] - old.rows[bar];
		share += fmax(old.rows[bar], new.rows[bar]) / pool;
		if (share == 0 || (variance * share < LEAST_VARIANCE && bar < new.count - 1))
			continue;
		sum += pow(change - growth * share, 2) / fmax(variance * share, LEAST_VARIANCE);
		cells++;
		change = share = 0;
	}
	return cells > 1 ? chi_squared_deviations(sum, cells - 1) : 0;
}

/* The spread of a mean is known in closed form, so DDUp's bootstrap is not needed.  May be NaN. */
static double
loss_deviations(Likelihood table, Likelihood changed, double allowance)
{
	/* Where all rows are about equally likely, a difference of rounding would count. */
	double spread = sqrt(fmax(table.variance, 1));

	return (fabs(changed.mean - table.mean) / spread - allowance) /
		   sqrt(1 / table.count + 1 / changed.count);
}

Drift
drift_measure(const Model *before, const Encoding *now, const Batch *batch)
{
	Drift drift = {0};

	if (batch->deleted_rows + batch->inserted_rows == 0)
		return drift;
	if (before->encoding->rows == 0 || now->rows == 0)
		return (Drift){INFINITY, true};
	for (int i = 0; i < now->ncolumns; i++)
		drift.statistic = fmax(drift.statistic, drift_of_column(before->encoding, now, batch, i));

	/* A kind that counts rows exactly finds all others unlikely, whatever their distribution. */
	if (before->kind->apply == NULL)
	{
		Likelihood current = likelihood_measure(before, now, &batch->current, TESTED_ROWS);
		Likelihood deleted = likelihood_measure(before, now, &batch->deleted, TESTED_ROWS);
		Likelihood inserted = likelihood_measure(before, now, &batch->inserted, TESTED_ROWS);
		double allowance = batch->inserted_rows > 0 ? UNSEEN_ALLOWANCE : 0;

		drift.statistic = fmax(drift.statistic, loss_deviations(current, deleted, allowance));
		drift.statistic = fmax(drift.statistic, loss_deviations(current, inserted, allowance));
	}
	drift.shifted = drift.statistic > SHIFT_DEVIATIONS;
	return drift;
}
