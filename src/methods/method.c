#include "methods/method.h"

#include <string.h>

const Method methods[] = {
	{.name = "subtract", .style = METHOD_SUBTRACTS, .standing = true},
	{.name = "retrain", .style = METHOD_RETRAINS, .standing = true},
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
