/* unlearn.log_likelihood */
#include "postgres.h"

#include "pg/answers/ask.h"
#include "pg/answers/input_row.h"
#include "pg/answers/loaded.h"
#include "pg/base/arena.h"
#include "pg/base/compat.h"

/* The cached model must gain no codes, so a column that lacks a value is copied first. */
static Encoding
encode_apart(Host *scratch, Encoding *encoding, const Value *row, Code *codes)
{
	Encoding known = *encoding;

	for (int i = 0; i < known.ncolumns; i++)
	{
		column_index(&encoding->columns[i]);
		if (column_look_up(&encoding->columns[i], &row[i], &codes[i], 1, 1))
			continue;
		if (known.columns == encoding->columns)
			known.columns =
				host_copy(scratch, known.columns, known.ncolumns, known.ncolumns, sizeof(Column));
		column_copy(&known.columns[i], scratch, &encoding->columns[i]);
		codes[i] = column_encode(&known.columns[i], &row[i]);
	}
	return known;
}

SQL_FUNCTION(unlearn_log_likelihood)
{
	const ModelView *view = ask_whole_model(input_definition(fcinfo));
	const Model *model = view->pending->model;

	if (model->kind->scorer == NULL)
		definition_report_unable(view->definition, "gives no likelihoods",
								 "Use a model of kind tree or autoregressive.");

	const Value *values = input_row(fcinfo, view, NONE_IGNORED);

	if (model->encoding->rows == 0)
		PG_RETURN_NULL();

	Host *scratch = arena_in(CurrentMemoryContext, NULL);
	Rows row = {HOST_ARRAY(scratch, Code, view->shape->ncolumns), 1, view->shape->ncolumns};
	Encoding known = encode_apart(scratch, model->encoding, values, row.codes);
	Scorer *scorer = loaded_scorer(loaded_find(view->definition->id));
	double result;

	scorer->score(scorer, scratch, &known, &row, &result);
	PG_RETURN_FLOAT8(result);
}
