#include "metrics/likelihood.h"

#include <math.h>
#include <string.h>

#include "core/numeric.h"

/* One row from each of `count` even stretches, since the rows may be in the table's order. */
static Rows
spread_rows(Host *scratch, const Rows *rows, int64_t count)
{
	Rows spread = rows_allocate(scratch, count, rows->ncolumns);
	Random random = {0};

	for (; spread.count < count; spread.count++)
	{
		int64_t first = spread.count * rows->count / count;
		int64_t end = (spread.count + 1) * rows->count / count;

		memcpy(rows_at(&spread, spread.count),
			   rows_at(rows, first + random_below(&random, end - first)),
			   rows->ncolumns * sizeof(Code));
	}
	return spread;
}

Likelihood
likelihood_measure(const Model *model, const Encoding *known, const Rows *rows, int64_t most)
{
	if (rows->count == 0 || model->state == NULL || model->kind->scorer == NULL)
		return (Likelihood){0, NAN, NAN};

	Host *scratch = model->host->open_arena(model->host);
	Rows spread = spread_rows(scratch, rows, LESSER(rows->count, most));
	double *logs = HOST_ARRAY(scratch, double, spread.count);
	Likelihood likelihood = {.count = (double) spread.count};

	model_log_likelihood(scratch, model, known, &spread, logs);
	for (int64_t i = 0; i < spread.count; i++)
		likelihood.mean += logs[i] / likelihood.count;
	for (int64_t i = 0; i < spread.count; i++)
		likelihood.variance += pow(logs[i] - likelihood.mean, 2) / likelihood.count;
	scratch->close_arena(scratch);
	return likelihood;
}
