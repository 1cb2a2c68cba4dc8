#include "methods/method.h"

#include <strings.h>

#include "methods/tuning.h"
#include "models/sisa/sisa.h"

/* A table that is mostly new trains every shard anyway, and is better off with a new encoding. */
static bool
tune_sisa(Model *model, const Options *options, const Batch *batch)
{
	return model->kind->inner != NULL && 2 * batch->inserted_rows <= model->encoding->rows &&
		   sisa_update(model, options, &batch->current);
}

static int64_t
needs_no_rows(Model *model, const Options *options, const Batch *batch)
{
	return 0;
}

const Method methods[] = {
	{.name = "subtract", .style = METHOD_SUBTRACTS, .standing = true},
	{.name = "finetune",
	 .style = METHOD_TUNES,
	 .standing = true,
	 .tune = tune_finetune,
	 .needs_rows = tuning_needs_rows},
	{.name = "finetune", .style = METHOD_REFITS, .standing = true},
	{.name = "scrub",
	 .style = METHOD_TUNES,
	 .standing = true,
	 .options = scrub_options,
	 .tune = tune_scrub,
	 .needs_rows = tuning_needs_rows},
	{.name = "neggrad_plus",
	 .style = METHOD_TUNES,
	 .standing = true,
	 .options = neggrad_plus_options,
	 .tune = tune_neggrad_plus,
	 .needs_rows = tuning_needs_rows},
	{.name = "neggrad",
	 .style = METHOD_TUNES,
	 .tune = tune_neggrad,
	 .needs_rows = tuning_needs_rows},
	{.name = "sisa",
	 .style = METHOD_TUNES,
	 .standing = true,
	 .options = sisa_options,
	 .tune = tune_sisa,
	 .wrap = sisa_wrap},
	{.name = "retrain", .style = METHOD_RETRAINS, .standing = true},
	{.name = "stale", .style = METHOD_TUNES, .tune = tune_stale, .needs_rows = needs_no_rows},
	{0},
};

bool
method_serves(const Method *method, const ModelKind *kind)
{
	if (method->tune == tune_scrub && kind->lacks_scrub)
		return false;
	if (method->style == METHOD_REFITS)
		return kind->refit != NULL;
	return method->style == METHOD_RETRAINS ||
		   (method->style == METHOD_SUBTRACTS ? kind->apply != NULL : kind->network != NULL);
}

const Method *
method_find(const ModelKind *kind, const char *name)
{
	for (const Method *method = methods; method->name != NULL; method++)
		if (strcasecmp(method->name, name) == 0 && method_serves(method, kind))
			return method;
	return NULL;
}

const ModelKind *
method_form(Host *host, const ModelKind *kind, const Options *options)
{
	const Option *name = option_find(options, "method");
	const Method *method = name != NULL ? method_find(kind, name->text) : NULL;

	return method != NULL && method->wrap != NULL ? method->wrap(host, kind) : kind;
}

const ModelKind *
method_wrapped_form(Host *host, const ModelKind *kind)
{
	for (const Method *method = methods; method->name != NULL; method++)
		if (method->wrap != NULL && method_serves(method, kind))
			return method->wrap(host, kind);
	return NULL;
}
