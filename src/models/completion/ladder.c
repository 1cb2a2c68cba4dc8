#include "models/completion/ladder.h"

#include <math.h>

#include "models/completion/gather.h"

#define RUNGS 200 /* a value with that share of the rows gets a rung to itself */
#define LEAST_RUNG_ROWS 5

Ladder
ladder_build(Host *host, const Model *model, int column)
{
	const Completion *completion = model->state;
	const Column *values = &model->encoding->columns[column];
	const Rows *rows = &completion->rows;
	int *counts = HOST_ARRAY(host, int, values->ncodes);
	int *rung_of_code = HOST_ARRAY(host, int, values->ncodes);
	double enough = fmax((double) rows->count / RUNGS, LEAST_RUNG_ROWS);
	Ladder ladder = {NULL_RUNG + 1, HOST_ARRAY(host, Rung, 2 * RUNGS + 3),
					 HOST_ARRAY(host, int, rows->count), (double) rows->count,
					 (double) rows->count + completion->gathered->missing / completion->observed};

	for (int64_t row = 0; row < rows->count; row++)
		counts[rows_at(rows, row)[column]]++;
	ladder.rungs[NULL_RUNG].rows = counts[NULL_CODE];
	for (Code code = NULL_CODE + 1; code < values->ncodes; code++)
	{
		Rung *rung = &ladder.rungs[ladder.count - 1];
		double value = column_mean(values, code);

		if (counts[code] == 0)
			continue;
		if (ladder.count == NULL_RUNG + 1 || rung->rows >= enough || counts[code] >= enough)
		{
			rung = &ladder.rungs[ladder.count++];
			rung->least = value;
		}
		rung->rows += counts[code];
		rung->distinct++;
		rung->greatest = value;
		rung_of_code[code] = ladder.count - 1;
	}
	for (int64_t row = 0; row < rows->count; row++)
		ladder.rung_of[row] = rung_of_code[rows_at(rows, row)[column]];
	return ladder;
}
