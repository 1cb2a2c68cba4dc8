/* unlearn.predict and unlearn.predict_proba */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"

#include "pg/answers/ask.h"
#include "pg/answers/input_row.h"
#include "pg/base/compat.h"

/* The classes that some row still holds, in the caller's snapshot. */
typedef struct Prediction
{
	const ColumnType *type;
	const Column *target;
	int count;
	Code codes[MAX_CLASSES];
	double probabilities[MAX_CLASSES];
} Prediction;

static void
predict(FunctionCallInfo fcinfo, Prediction *prediction)
{
	const Definition *definition = input_definition(fcinfo);

	if (definition->kind->predict == NULL)
		definition_report_unable(definition, "makes no predictions",
								 "Create a model of kind classifier.");

	const ModelView *view = ask_whole_model(definition);
	const Model *model = view->pending->model;
	float probabilities[MAX_CLASSES + 1];
	double sum = 0;

	prediction->count = 0;
	if (model->state == NULL)
		return;

	int target = model->kind->target(model);
	const int64_t *counts = view->pending->encoding->columns[target].counts;

	model->kind->predict(model, input_row(fcinfo, view, target), probabilities);
	prediction->type = &view->shape->columns[target].type;
	prediction->target = &model->encoding->columns[target];
	for (Code code = NULL_CODE + 1; code < prediction->target->ncodes; code++)
		if (counts[code] > 0)
		{
			prediction->codes[prediction->count] = code;
			sum += prediction->probabilities[prediction->count++] = probabilities[code];
		}
	for (int i = 0; i < prediction->count; i++)
		prediction->probabilities[i] /= sum;
}

/* As a cast to text spells it. */
static const char *
class_text(const Prediction *prediction, int index)
{
	Datum value = type_from_value(prediction->type,
								  &prediction->target->entries[prediction->codes[index]].value);

	if (prediction->type->oid == BOOLOID)
		return DatumGetBool(value) ? "true" : "false";
	if (prediction->type->oid == BPCHAROID)
		value = DirectFunctionCall1(rtrim1, value);
	return type_spell(prediction->type->oid, value);
}

SQL_FUNCTION(unlearn_predict)
{
	Prediction prediction;
	int best = 0;

	predict(fcinfo, &prediction);
	if (prediction.count == 0)
		PG_RETURN_NULL();
	for (int i = 1; i < prediction.count; i++)
		best = prediction.probabilities[i] > prediction.probabilities[best] ? i : best;
	return CStringGetTextDatum(class_text(&prediction, best));
}

SQL_FUNCTION(unlearn_predict_proba)
{
	Prediction prediction;
	JsonbParseState *object = NULL;

	predict(fcinfo, &prediction);
	if (prediction.count == 0)
		PG_RETURN_NULL();
	pushJsonbValue(&object, WJB_BEGIN_OBJECT, NULL);
	for (int i = 0; i < prediction.count; i++)
	{
		char *name = unconstify(char *, class_text(&prediction, i));
		Datum number =
			DirectFunctionCall1(float8_numeric, Float8GetDatum(prediction.probabilities[i]));

		pushJsonbValue(&object, WJB_KEY,
					   &(JsonbValue){jbvString, .val.string = {(int) strlen(name), name}});
		pushJsonbValue(&object, WJB_VALUE,
					   &(JsonbValue){jbvNumeric, .val.numeric = DatumGetNumeric(number)});
	}
	PG_RETURN_JSONB_P(JsonbValueToJsonb(pushJsonbValue(&object, WJB_END_OBJECT, NULL)));
}
