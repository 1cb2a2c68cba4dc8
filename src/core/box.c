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
