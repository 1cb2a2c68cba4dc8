/* A model's options, described by tables so that they are parsed and checked in one place. */
#ifndef UNLEARN_CORE_OPTIONS_H
#define UNLEARN_CORE_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

typedef enum OptionType
{
	OPTION_INTEGER,
	OPTION_REAL,
	OPTION_BYTES,   /* a number, or text such as "4MB" */
	OPTION_SECONDS, /* a number, or an interval such as "5 minutes" */
	OPTION_TEXT,
	OPTION_OBJECT,     /* kept as JSON text */
	OPTION_FILTERS,    /* a list of texts, each a condition on the model's columns */
	OPTION_RECTANGLES, /* [x_min, y_min, x_max, y_max] or a list of such, parsed to one list */
	OPTION_INTEGERS,   /* a list; one number stands for a list of one */
	OPTION_COLUMNS     /* a list of the model's columns, parsed to their indexes */
} OptionType;

/* Tables of these end with a NULL name. */
typedef struct OptionSpec
{
	const char *name;
	OptionType type;
	bool retrains; /* changing it needs a new training */
	double least;  /* of the number, or of each in a list */
	double most;
} OptionSpec;

typedef struct Option
{
	const OptionSpec *spec;
	int count;
	const double *numbers;
	const char *text;
	const char *const *texts; /* [count] of OPTION_FILTERS */
} Option;

/* Only those that the user set. */
typedef struct Options
{
	int count;
	const Option *items;
} Options;

extern const Option *option_find(const Options *options, const char *name);
extern double option_number(const Options *options, const char *name, double fallback);

/* The option "seed", which every kind has. */
extern uint64_t option_seed(const Options *options);

#endif
