/* unlearn.predict and unlearn.predict_proba */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "pg/answers/ask.h"
#include "pg/answers/backlog.h"
#include "pg/answers/input_row.h"
#include "pg/base/compat.h"
#include "pg/base/text_list.h"

/* Spares a query's rows the search for the model's name.  All else is checked for each row. */
typedef struct CallSite
{
	MemoryContext memory;
	const Definition *definition; /* or NULL */
	TimestampTz statement;        /* when that was read */
	uint64 activity;
	InputReader *reader;
} CallSite;

/* The classes that some row still holds, in the caller's snapshot. */
typedef struct Prediction
{
	const ColumnType *type;
	const Column *target;
	int count;
	Code codes[MAX_CLASSES];
	double probabilities[MAX_CLASSES];
} Prediction;

static CallSite *
call_site(FunctionCallInfo fcinfo, const char *name)
{
	CallSite *site = fcinfo->flinfo->fn_extra;

	if (site == NULL)
	{
		MemoryContext parent = fcinfo->flinfo->fn_mcxt;

		site = MemoryContextAllocZero(parent, sizeof(CallSite));
		site->memory = AllocSetContextCreate(parent, "unlearn call site", ALLOCSET_SMALL_SIZES);
		site->reader = input_reader_create(parent);
		fcinfo->flinfo->fn_extra = site;
	}
	if (site->definition != NULL && site->statement == GetCurrentStatementStartTimestamp() &&
		site->activity == own_activity() && strcmp(site->definition->name, name) == 0)
		return site;
	site->definition = NULL;
	site->statement = GetCurrentStatementStartTimestamp();
	site->activity = own_activity();
	MemoryContextReset(site->memory);

	MemoryContext caller = MemoryContextSwitchTo(site->memory);

	site->definition = definition_by_name(name, false);
	MemoryContextSwitchTo(caller);
	return site;
}

static void
predict(FunctionCallInfo fcinfo, Prediction *prediction)
{
	const CallSite *site = call_site(fcinfo, TEXT_ARGUMENT(0));

	if (site->definition->kind->predict == NULL)
		definition_report_unable(site->definition, "makes no predictions",
								 "Create a model of kind classifier.");

	const ModelView *view = ask_whole_model(site->definition);
	const Model *model = view->pending->model;
	float probabilities[MAX_CLASSES + 1];
	double sum = 0;

	prediction->count = 0;
	if (model->state == NULL)
		return;

	int target = model->kind->target(model);
	const int64_t *counts = view->pending->encoding->columns[target].counts;

	model->kind->predict(model, input_reader_read(site->reader, fcinfo, 1, view, target),
						 probabilities);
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
