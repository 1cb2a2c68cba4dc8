/* A row's probability is its cell's share of the table, times each code's share of the cell. */
#include "models/tree/tree.h"

#include <math.h>

typedef struct TreeScorer
{
	Scorer scorer;
	const Router *router;
} TreeScorer;

/* Rows of a cell that hold a code: its bucket's, divided by the table's counts. */
static double
rows_with_code(const Cell *cell, const Buckets *buckets, const Column *column, int index, Code code)
{
	if (code >= buckets->ncodes || column->counts[code] == 0)
		return 0;

	uint32_t bucket = buckets->of[code];
	Cursor cursor = cell_cursor(cell, index, buckets->count);
	double bucket_rows = 0;

	while (cursor_next(&cursor) && cursor.bucket <= bucket)
	{
		if (cursor.bucket < bucket)
			continue;
		for (Code other = buckets->edges[bucket]; other < buckets->edges[bucket + 1]; other++)
			bucket_rows += (double) column->counts[other];
		return cursor.count * (double) column->counts[code] / bucket_rows;
	}
	return 0;
}

/* Each cell is given a fraction of a row that is like the whole table, so that no share is 0. */
static void
score(Scorer *scorer, Host *scratch, const Encoding *known, const Rows *rows, double *logs)
{
	const Model *model = scorer->model;
	const Tree *tree = model->state;
	double table_rows = (double) model->encoding->rows;
	uint16_t *cells = HOST_ARRAY(scratch, uint16_t, rows->count);

	tree_route(scratch, ((TreeScorer *) scorer)->router, rows, cells);
	for (int64_t row = 0; row < rows->count; row++)
	{
		const Cell *cell = &tree->cells[cells[row]];
		double cell_rows = cell->rows + UNSEEN_ROWS;

		logs[row] = log(cell_rows / (table_rows + UNSEEN_ROWS * tree->ncells));
		for (int i = 0; i < rows->ncolumns; i++)
		{
			const Column *column = &model->encoding->columns[i];
			Code code = rows_at(rows, row)[i];
			double held = code < column->ncodes ? (double) column->counts[code] : 0;
			double prior = fmax(held, UNSEEN_ROWS) / fmax(table_rows, 1);

			logs[row] += log(
				(rows_with_code(cell, &tree->buckets[i], column, i, code) + UNSEEN_ROWS * prior) /
				cell_rows);
		}
		host_check(scratch);
	}
}

Scorer *
tree_scorer(Host *host, const Model *model)
{
	TreeScorer *own = HOST_NEW(host, TreeScorer);

	*own = (TreeScorer){{score, model}, tree_router(host, model->state)};
	return &own->scorer;
}
