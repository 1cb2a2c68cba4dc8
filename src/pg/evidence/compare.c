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
#include "update/stored.h"

typedef struct Run
{
	const Rehearsal *rehearsal;
	SupposedDelete rows;
	Writer *original; /* shared by all runs; see train_original */
	const Method *method;
	bool is_reported;
	Host *host;
	double seconds;
	Scores scores;
	ClassScores classes;
} Run;

typedef struct Metric
{
	const char *name;
	double value;
} Metric;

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

/* A model of the rows before the delete.  All methods of the plain form start from the same. */
static Model *
train_original(const Run *run, const Options *options, Host *arena)
{
	const SourceRequest *request = &run->rehearsal->request;
	bool is_plain = run->method->wrap == NULL;

	if (is_plain && run->original->size > 0)
		return model_load(arena, run->original->bytes, run->original->size);

	Model *model = update_train(arena, request->definition->kind, options, run->rows.before);

	if (is_plain)
		*run->original = model_save(request->host, model);
	return model;
}

/* The method's model, or NULL if it would give way to a retraining.  Restarts the clock. */
static Model *
apply_method(const Run *run, const Options *options, double *started)
{
	const Rehearsal *rehearsal = run->rehearsal;
	Host *arena = run->host->open_arena(run->host);
	Model *model = rehearsal_model(rehearsal, arena);
	RowSource *source = run->rows.kept;

	/*
	 * The method is tried on a model in the form that it needs, which would have been there, and
	 * on one that has never seen the held-out rows.
	 */
	if (model->state == NULL || run->rows.held_out.kept != NULL ||
		(model->kind->inner != NULL) != (run->method->wrap != NULL))
	{
		arena->close_arena(arena);
		arena = run->host->open_arena(run->host);
		model = train_original(run, options, arena);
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
	if (run->is_reported && run->rows.held_out.kept != NULL)
		run->classes = classification_score(model, (Sides){run->rows.kept, run->rows.deleted},
											run->rows.held_out);
}

/* That a method diverges is a finding, and no reason to lose the others'. */
static Run
run_method(Run run, const Method *method, bool is_reported)
{
	Host *host = run.rehearsal->request.host->open_arena(run.rehearsal->request.host);

	run.method = method;
	run.is_reported = is_reported;
	run.host = host;

	ErrorData *error = attempt_at_length(time_and_score, &run);

	if (error != NULL && error->sqlerrcode != ERRCODE_DIVERGED)
		ReThrowError(error);
	if (error != NULL)
		ereport(WARNING, errmsg("method \"%s\" has no figures: %s", method->name, error->message));
	host->close_arena(host);
	return run;
}

static void
report_metrics(ReturnSetInfo *result, const Run *run, const Metric *metrics, size_t count)
{
	for (size_t i = 0; i < count; i++)
		tuplestore_putvalues(result->setResult, result->setDesc,
							 (Datum[]){CStringGetTextDatum(run->method->name),
									   CStringGetTextDatum(metrics[i].name),
									   Float8GetDatum(metrics[i].value)},
							 (bool[]){false, false, isnan(metrics[i].value)});
}

static void
report_run(ReturnSetInfo *result, const Run *run, double retraining_seconds)
{
	const Metric metrics[] = {
		{"seconds", run->seconds},
		{"speedup", retraining_seconds / run->seconds},
		{"retain_error", run->scores.retain_error},
		{"delete_error", run->scores.delete_error},
		{"retain_log_likelihood", run->scores.retain_log_likelihood},
		{"delete_log_likelihood", run->scores.delete_log_likelihood},
		{"js_divergence", run->scores.js_divergence},
	};
	const Metric class_metrics[] = {
		{"test_accuracy", run->classes.test_accuracy},
		{"retain_accuracy", run->classes.retain_accuracy},
		{"forget_accuracy", run->classes.forget_accuracy},
		{"loss_mia", run->classes.loss_mia},
		{"confidence_mia", run->classes.confidence_mia},
	};

	report_metrics(result, run, metrics, lengthof(metrics));
	if (run->rows.held_out.kept != NULL)
		report_metrics(result, run, class_metrics, lengthof(class_metrics));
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
	Writer original = {0};
	Run blank = {rehearsal,
				 suppose_delete(rehearsal, TEXT_ARGUMENT(1)),
				 &original,
				 .seconds = NAN,
				 .scores = {NAN, NAN, NAN, NAN, NAN},
				 .classes = {NAN, NAN, NAN, NAN, NAN}};
	const Method *retrain = method_find(rehearsal->request.definition->kind, "retrain");
	Run retrained = {0};
	ListCell *cell;

	if (chosen != NIL)
		retrained = run_method(blank, retrain, list_member_ptr(chosen, retrain));
	foreach(cell, chosen)
	{
		Run run = lfirst(cell) == retrain ? retrained : run_method(blank, lfirst(cell), true);

		report_run((ReturnSetInfo *) fcinfo->resultinfo, &run, retrained.seconds);
	}
	rehearsal_end(rehearsal);
	return 0;
}
