#include "metrics/histogram.h"

#include <math.h>

#include "core/numeric.h"

static int
bar_of(const Histogram *histogram, Code code)
{
	return (int) ((code + histogram->run - 1) / histogram->run);
}

Histogram
histogram_of(const Column *column, Code ncodes)
{
	Histogram histogram = {.run = GREATER((ncodes + MOST_BARS - 3) / (MOST_BARS - 1), 1),
						   .ncodes = ncodes};

	histogram.count = bar_of(&histogram, ncodes - 1) + 1;
	for (Code code = 0; code < column->ncodes; code++)
		histogram.rows[bar_of(&histogram, code)] += (double) column->counts[code];
	return histogram;
}

CodeRange
histogram_range(const Histogram *histogram, int bar)
{
	Code end = (Code) bar * histogram->run + 1;

	return (CodeRange){bar == 0 ? NULL_CODE : end - histogram->run, LESSER(end, histogram->ncodes),
					   1, false};
}

static double
surprise(double share, double middle)
{
	return share > 0 ? share * log(share / middle) : 0;
}

double
js_divergence(const double *left, const double *right, int count)
{
	double sum = 0;

	for (int i = 0; i < count; i++)
	{
		double middle = (left[i] + right[i]) / 2;

		sum += surprise(left[i], middle) + surprise(right[i], middle);
	}
	return fmax(sum / 2, 0);
}
