#include "models/spatial/sums.h"

Sums
sums_start(Host *host, const Plane *plane)
{
	int columns = plane->axes[0].cells;
	int rows = plane->axes[1].cells;

	return (Sums){columns, rows, HOST_ARRAY(host, double, (size_t) (columns + 1) * (rows + 1))};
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
