#include "core/options.h"

#include <string.h>

const Option *
option_find(const Options *options, const char *name)
{
	for (int i = 0; i < options->count; i++)
		if (strcmp(options->items[i].spec->name, name) == 0)
			return &options->items[i];
	return NULL;
}

double
option_number(const Options *options, const char *name, double fallback)
{
	const Option *option = option_find(options, name);

	return option != NULL && option->count > 0 ? option->numbers[0] : fallback;
}

uint64_t
option_seed(const Options *options)
{
	return (uint64_t) (int64_t) option_number(options, "seed", 0);
}
