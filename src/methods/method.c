#include "methods/method.h"

#include <string.h>

#include "methods/tuning.h"

const Method methods[] = {
	{.name = "subtract", .style = METHOD_SUBTRACTS, .standing = true},
	{.name = "finetune", .style = METHOD_TUNES, .standing = true, .tune = tune_finetune},
	{.name = "scrub",
	 .style = METHOD_TUNES,
	 .standing = true,
	 .options = scrub_options,
	 .tune = tune_scrub},
	{.name = "neggrad_plus",
	 .style = METHOD_TUNES,
	 .standing = true,
	 .options = neggrad_plus_options,
	 .tune = tune_neggrad_plus},
	{.name = "neggrad", .style = METHOD_TUNES, .tune = tune_neggrad},
	{.name = "retrain", .style = METHOD_RETRAINS, .standing = true},
	{.name = "stale", .style = METHOD_TUNES, .tune = tune_stale},
	{0},
};

bool
method_serves(const Method *method, const ModelKind *kind)
{
	return method->style == METHOD_RETRAINS ||
		   (method->style == METHOD_SUBTRACTS ? kind->apply != NULL : kind->network != NULL);
}

const Method *
method_find(const ModelKind *kind, const char *name)
{
	for (const Method *method = methods; method->name != NULL; method++)
		if (strcmp(method->name, name) == 0 && method_serves(method, kind))
			return method;
	return NULL;
}
