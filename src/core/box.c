#include "core/box.h"

const ColumnFilter *
box_filter(const Box *box, int column)
{
	for (int i = 0; i < box->nfilters; i++)
		if (box->filters[i].column == column)
			return &box->filters[i];
	return NULL;
}

void
filter_weights(const ColumnFilter *filter, Code ncodes, float *weights)
{
	for (Code code = 0; code < ncodes; code++)
		weights[code] = filter == NULL ? 1.0F : 0.0F;
	for (int i = 0; filter != NULL && i < filter->nranges; i++)
	{
		const CodeRange *range = &filter->ranges[i];

		for (Code code = range->first; code < range->end && code < ncodes; code++)
			weights[code] = (float) range->weight;
	}
}

float *
filter_new_weights(Host *host, const ColumnFilter *filter, Code ncodes)
{
	float *weights = HOST_ARRAY(host, float, ncodes);

	filter_weights(filter, ncodes, weights);
	return weights;
}

double *
filter_rows_below(Host *host, const ColumnFilter *filter, const Column *column)
{
	float *weights = filter_new_weights(host, filter, column->ncodes);
	double *below = HOST_ARRAY(host, double, column->ncodes + 1);

	for (Code code = 0; code < column->ncodes; code++)
		below[code + 1] = below[code] + weights[code] * (double) column->counts[code];
	host->release(host, weights);
	return below;
}

double
passing_share(const Column *column, const double *below, Code first, Code end)
{
	int64_t rows = 0;

	for (Code code = first; code < end; code++)
		rows += column->counts[code];
	return rows > 0 ? (below[end] - below[first]) / (double) rows : 0;
}
