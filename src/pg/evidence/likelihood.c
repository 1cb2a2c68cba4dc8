/* unlearn.log_likelihood */
#include "postgres.h"

#include "utils/builtins.h"

#include "pg/answers/ask.h"
#include "pg/answers/input_row.h"
#include "pg/base/arena.h"
#include "pg/base/compat.h"
#include "pg/base/text_list.h"

/* The cached model must gain no codes, so a column that lacks a value is copied first. */
static Encoding
encode_apart(Host *scratch, Encoding *encoding, const Value *row, Code *codes)
{
	Encoding known = *encoding;

	known.columns = HOST_ARRAY(scratch, Column, known.ncolumns);
	for (int i = 0; i < known.ncolumns; i++)
		if (column_has_code(&encoding->columns[i], &row[i]))
			known.columns[i] = encoding->columns[i];
		else
			column_copy(&known.columns[i], scratch, &encoding->columns[i]);
	encoding_encode_row(&known, row, codes);
	return known;
}

SQL_FUNCTION(unlearn_log_likelihood)
{
	const ModelView *view = ask_whole_model(definition_by_name(TEXT_ARGUMENT(0), false));
	const Model *model = view->pending->model;

	if (model->kind->log_likelihood == NULL)
		definition_report_unable(view->definition, "gives no likelihoods",
								 "Use a model of kind tree or autoregressive.");

	if (fcinfo->flinfo->fn_extra == NULL)
		fcinfo->flinfo->fn_extra = input_reader_create(fcinfo->flinfo->fn_mcxt);

	const Value *values =
		input_reader_read(fcinfo->flinfo->fn_extra, fcinfo, 1, view, NONE_IGNORED);

	if (model->encoding->rows == 0)
		PG_RETURN_NULL();

	Host *scratch = arena_in(CurrentMemoryContext, NULL);
	Rows row = {HOST_ARRAY(scratch, Code, view->shape->ncolumns), 1, view->shape->ncolumns};
	Encoding known = encode_apart(scratch, model->encoding, values, row.codes);
	double result;

	model->kind->log_likelihood(scratch, model, &known, &row, &result);
	PG_RETURN_FLOAT8(result);
}
