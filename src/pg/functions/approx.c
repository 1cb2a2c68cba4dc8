/* The SQL functions that answer with one number.  A NULL source, measure or filter gives NULL. */
#include "postgres.h"

#include <math.h>

#include "utils/builtins.h"

#include "models/answer.h"
#include "pg/answers/ask.h"
#include "pg/base/compat.h"
#include "pg/base/text_list.h"
#include "pg/shards/shards.h"

/* False if the answer is NULL.  Like an aggregate, a measure gives NULL where the count is 0. */
static bool
answer_call(FunctionCallInfo fcinfo, Aggregate aggregate, double *number)
{
	bool has_measure = aggregate != AGGREGATE_COUNT;
	int filter = has_measure ? 2 : 1;

	if (PG_ARGISNULL(0) || PG_ARGISNULL(1) || PG_ARGISNULL(filter))
		return false;

	Ask ask = ask_from_arguments(fcinfo, filter);

	ask.aggregate = aggregate;
	ask.measure = has_measure ? TEXT_ARGUMENT(1) : NULL;

	Asked asked = ask_prepare(&ask);

	if (asked.for_shards != NULL)
		asked.direct =
			&((PooledGroup *) linitial(shards_answer(&ask, asked.for_shards, NULL)))->answer;
	if (asked.direct != NULL)
	{
		*number = asked.direct->number;
		return !asked.direct->is_null;
	}
	if (has_measure)
		asked_require_number(&asked);

	const Partial *answer =
		answer_tabulate(asked.scratch, asked.view->pending,
						&(Request){.filter = asked.filter, .measure = asked.measure});

	*number = aggregate == AGGREGATE_COUNT ? answer->rows
			  : aggregate == AGGREGATE_SUM ? partial_whole_sum(answer, round(answer->rows))
										   : answer->sum / answer->rows;
	return !has_measure || llround(answer->rows) > 0;
}

SQL_FUNCTION(approx_count)
{
	double number;

	if (!answer_call(fcinfo, AGGREGATE_COUNT, &number))
		PG_RETURN_NULL();
	PG_RETURN_INT64(llround(number));
}

SQL_FUNCTION(approx_sum)
{
	double number;

	if (!answer_call(fcinfo, AGGREGATE_SUM, &number))
		PG_RETURN_NULL();
	PG_RETURN_FLOAT8(number);
}

SQL_FUNCTION(approx_avg)
{
	double number;

	if (!answer_call(fcinfo, AGGREGATE_AVG, &number))
		PG_RETURN_NULL();
	PG_RETURN_FLOAT8(number);
}

/* No mask and no pending rows stand between this and the network. */
SQL_FUNCTION(unlearn_belief)
{
	const Definition *definition = definition_by_name(TEXT_ARGUMENT(0), false);

	if (definition->kind->belief == NULL)
		definition_report_unable(definition, "holds no belief about rows",
								 "Only a network that learns the rows' distribution has one.");

	Asked asked = ask_prepare(&(Ask){.source = definition->source,
									 .filter = TEXT_ARGUMENT(1),
									 .model = definition->name,
									 .for_belief = true});

	PG_RETURN_FLOAT8(answer_belief(asked.scratch, asked.view->pending->model, asked.filter));
}
