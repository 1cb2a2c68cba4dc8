#include "models/direct.h"

#include <stdio.h>
#include <strings.h>

#include "models/model.h"

const char *
aggregate_name(Aggregate aggregate)
{
	static const char *const names[] = {[AGGREGATE_COUNT] = "count",
										[AGGREGATE_SUM] = "sum",
										[AGGREGATE_AVG] = "avg",
										[AGGREGATE_STDDEV] = "stddev",
										[AGGREGATE_MEDIAN] = "median"};

	return names[aggregate];
}

static Aggregate
aggregate_from_options(Host *host, const Options *options, Aggregate last)
{
	const Option *name = option_find(options, "aggregate");
	char hint[80] = "The aggregates are:";
	size_t length = sizeof("The aggregates are:") - 1;

	for (Aggregate aggregate = AGGREGATE_COUNT; aggregate <= last; aggregate++)
	{
		if (name != NULL && strcasecmp(name->text, aggregate_name(aggregate)) == 0)
			return aggregate;
		length += snprintf(hint + length, sizeof(hint) - length, " %s%c", aggregate_name(aggregate),
						   aggregate < last ? ',' : '.');
	}
	if (name == NULL)
		host_fail(host, FAILURE_OPTION, hint, "this kind of model needs the option \"aggregate\"");
	host_fail(host, FAILURE_OPTION, hint, "invalid value for option \"aggregate\"");
}

Specialty
specialty_from_options(Host *host, const Options *options, Aggregate last)
{
	Aggregate aggregate = aggregate_from_options(host, options, last);
	const Option *measure = option_find(options, "measure");

	if (measure == NULL && aggregate == AGGREGATE_COUNT)
		return (Specialty){aggregate, NO_MEASURE};
	if (measure == NULL || measure->count != 1)
		host_fail(host, FAILURE_OPTION,
				  "Name the numeric column to aggregate, as in '{\"measure\": \"price\"}'.",
				  "aggregate %s needs one column in the option \"measure\"",
				  aggregate_name(aggregate));
	return (Specialty){aggregate, (int) measure->numbers[0]};
}

void
specialty_save(Specialty specialty, Writer *writer)
{
	write_varint(writer, specialty.aggregate - AGGREGATE_COUNT);
	write_varint(writer, specialty.measure - NO_MEASURE);
}

Specialty
specialty_load(Reader *reader, int ncolumns, Aggregate last)
{
	Aggregate aggregate = AGGREGATE_COUNT + read_varint(reader, last - AGGREGATE_COUNT);
	int measure = NO_MEASURE + (int) read_varint(reader, ncolumns);

	reader->damaged |= measure == NO_MEASURE && aggregate != AGGREGATE_COUNT;
	return (Specialty){aggregate, measure};
}
