/* unlearn.compare_methods: runs each method on a copy of the model, one copy at a time. */
#include "postgres.h"

#include <math.h>

#include "funcapi.h"
#include "portability/instr_time.h"
#include "utils/builtins.h"

#include "pg/base/arena.h"
#include "pg/base/attempt.h"
#include "pg/base/compat.h"
#include "pg/base/text_list.h"
#include "pg/catalog/model_options.h"
#include "pg/catalog/privileges.h"
#include "pg/evidence/supposed_delete.h"
#include "update/comparison.h"

typedef struct Run
{
	const Rehearsal *rehearsal;
	SupposedDelete rows;
	const Method *method;
	bool is_reported;
	Host *host;
	double seconds;
	Scores scores;
} Run;

static List *
chosen_methods(const Rehearsal *rehearsal, FunctionCallInfo fcinfo)
{
	const Definition *definition = rehearsal->request.definition;
	List *chosen = NIL;

	for (const Method *method = methods; method->name != NULL && PG_ARGISNULL(2); method++)
		if (method_serves(method, definition->kind))
			chosen = lappend(chosen, unconstify(Method *, method));

	List *names = PG_ARGISNULL(2) ? NIL : text_list_from_array(PG_GETARG_DATUM(2));
	ListCell *cell;

	foreach(cell, names)
	{
		if (lfirst(cell) == NULL)
			ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					errmsg("methods cannot hold NULL"));
		chosen = list_append_unique_ptr(
			chosen, unconstify(Method *, options_method(definition, &rehearsal->options,
														lfirst(cell), false)));
	}
	return chosen;
}

static double
seconds_now(void)
{
	instr_time now;

	INSTR_TIME_SET_CURRENT(now);
	return INSTR_TIME_GET_DOUBLE(now);
}

/* The options as they would be if the method were the model's own.  The first of a name counts. */
static Options
options_for(const Options *options, const Method *method)
{
	static const OptionSpec spec = {"method", OPTION_TEXT};
	Option *items = palloc((options->count + 1) * sizeof(Option));

	items[0] = (Option){&spec, .text = method->name};
	for (int i = 0; i < options->count; i++)
		items[i + 1] = options->items[i];
	return (Options){options->count + 1, items};
}

/* The method's model, or NULL if it would give way to a retraining.  Restarts the clock. */
static Model *
apply_method(const Run *run, const Options *options, double *started)
{
	const Rehearsal *rehearsal = run->rehearsal;
	Host *arena = run->host->open_arena(run->host);
	Model *model = rehearsal_model(rehearsal, arena);
	RowSource *source = run->rows.kept;

	/* The method is tried on a model in the form that it needs, which would have been there. */
	if (model->state == NULL || (model->kind->inner != NULL) != (run->method->wrap != NULL))
	{
		arena->close_arena(arena);
		arena = run->host->open_arena(run->host);
		model = update_train(arena, rehearsal->request.definition->kind, options,
							 table_source_create(&rehearsal->request));
		source = run->rows.kept_fresh;
	}
	*started = seconds_now();

	Outcome outcome = update_rehearse(model, run->method, options, source);

	if (outcome == OUTCOME_INCONSISTENT)
		rehearsal_report_inconsistent(rehearsal);
	if (outcome != OUTCOME_UPDATED)
		ereport(NOTICE,
				errmsg("method \"%s\" would end in a retraining: %s", run->method->name,
					   outcome_reason(outcome)),
				outcome_has_model(outcome)
					? errdetail("Its figures are from before the retraining.")
					: errdetail("Its figures include the retraining."));
	if (outcome_has_model(outcome))
		return model;
	arena->close_arena(arena);
	return NULL;
}

static void
time_and_score(void *argument)
{
	Run *run = argument;
	bool retrains = run->method->style == METHOD_RETRAINS;
	Options options =
		retrains ? run->rehearsal->options : options_for(&run->rehearsal->options, run->method);
	double started = seconds_now();
	Model *model = retrains ? NULL : apply_method(run, &options, &started);

	if (model == NULL)
		model = update_train(run->host, run->rehearsal->request.definition->kind, &options,
							 run->rows.kept);
	run->seconds = seconds_now() - started;
	if (run->is_reported)
		run->scores = comparison_score(model, run->rows.kept, run->rows.deleted);
}

/* That a method diverges is a finding, and no reason to lose the others'. */
static Run
run_method(const Rehearsal *rehearsal, SupposedDelete rows, const Method *method, bool is_reported)
{
	Host *host = rehearsal->request.host->open_arena(rehearsal->request.host);
	Run run = {rehearsal, rows, method, is_reported, host, NAN, {NAN, NAN, NAN, NAN, NAN}};
	ErrorData *error = attempt(time_and_score, &run);

	if (error != NULL && error->sqlerrcode != ERRCODE_DIVERGED)
		ReThrowError(error);
	if (error != NULL)
		ereport(WARNING, errmsg("method \"%s\" has no figures: %s", method->name, error->message));
	host->close_arena(host);
	return run;
}

static void
report_run(ReturnSetInfo *result, const Run *run, double retraining_seconds)
{
	const struct
	{
		const char *name;
		double value;
	} metrics[] = {
		{"seconds", run->seconds},
		{"speedup", retraining_seconds / run->seconds},
		{"retain_error", run->scores.retain_error},
		{"delete_error", run->scores.delete_error},
		{"retain_log_likelihood", run->scores.retain_log_likelihood},
		{"delete_log_likelihood", run->scores.delete_log_likelihood},
		{"js_divergence", run->scores.js_divergence},
	};

	for (size_t i = 0; i < lengthof(metrics); i++)
		tuplestore_putvalues(result->setResult, result->setDesc,
							 (Datum[]){CStringGetTextDatum(run->method->name),
									   CStringGetTextDatum(metrics[i].name),
									   Float8GetDatum(metrics[i].value)},
							 (bool[]){false, false, isnan(metrics[i].value)});
}

SQL_FUNCTION(unlearn_compare_methods)
{
	require_owner(definition_by_name(TEXT_ARGUMENT(0), false)->source);
	if (PG_ARGISNULL(1))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("delete_filter cannot be NULL"));
	InitMaterializedSRF(fcinfo, 0);

	Rehearsal *rehearsal = rehearsal_start(TEXT_ARGUMENT(0));
	List *chosen = chosen_methods(rehearsal, fcinfo);
	SupposedDelete rows = suppose_delete(rehearsal, TEXT_ARGUMENT(1));
	const Method *retrain = method_find(rehearsal->request.definition->kind, "retrain");
	Run retrained = {0};
	ListCell *cell;

	if (chosen != NIL)
		retrained = run_method(rehearsal, rows, retrain, list_member_ptr(chosen, retrain));
	foreach(cell, chosen)
	{
		Run run =
			lfirst(cell) == retrain ? retrained : run_method(rehearsal, rows, lfirst(cell), true);

		report_run((ReturnSetInfo *) fcinfo->resultinfo, &run, retrained.seconds);
	}
	rehearsal_end(rehearsal);
	return 0;
}
