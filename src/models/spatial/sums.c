#include "models/spatial/sums.h"

Sums
sums_start(Host *host, const Plane *plane)
{
	Sums sums = {plane->axes[0].cells, plane->axes[1].cells};

	sums.totals = HOST_ARRAY(host, double, sums_slots(&sums));
	return sums;
}

void
sums_integrate(const Sums *sums)
{
	for (int x = 0; x < sums->columns; x++)
	{
		double *column = sums_slot(sums, x, 0);
		const double *previous = sums_slot(sums, x - 1, 0);
		double total = 0;

		for (int y = 0; y < sums->rows; y++)
		{
			total += column[y];
			column[y] = previous[y] + total;
		}
	}
}
