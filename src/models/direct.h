/* For kinds that learn the answers to one aggregate, and not the rows: see ModelKind.answer. */
#ifndef UNLEARN_MODELS_DIRECT_H
#define UNLEARN_MODELS_DIRECT_H

#include "core/blob.h"
#include "core/options.h"

typedef enum Aggregate
{
	AGGREGATE_OTHER, /* no kind learns it */
	AGGREGATE_COUNT, /* of the rows in which the measure, if any, is not NULL */
	AGGREGATE_SUM,
	AGGREGATE_AVG,
	AGGREGATE_STDDEV, /* of a sample */
	AGGREGATE_MEDIAN
} Aggregate;

/* The one question that such a model answers, under any filter that it covers. */
typedef struct Specialty
{
	Aggregate aggregate;
	int measure; /* a column, or NO_MEASURE */
} Specialty;

typedef struct DirectAnswer
{
	bool is_null;
	double number;
	bool has_bounds;
	double low;
	double high;
} DirectAnswer;

/* Entries for the option table of every such kind. */
/* clang-format off */
#define SPECIALTY_OPTIONS \
	{"aggregate", OPTION_TEXT, true}, \
	{"measure", OPTION_COLUMNS, true}
/* clang-format on */

extern const char *aggregate_name(Aggregate aggregate);

/* Fails unless the options name an aggregate up to `last`, with a measure if it needs one. */
extern Specialty specialty_from_options(Host *host, const Options *options, Aggregate last);

extern void specialty_save(Specialty specialty, Writer *writer);
extern Specialty specialty_load(Reader *reader, int ncolumns, Aggregate last);

#endif
