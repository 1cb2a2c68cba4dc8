/* unlearn.drift */
#include "postgres.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "utils/builtins.h"

#include "pg/base/compat.h"
#include "pg/base/text_list.h"
#include "pg/evidence/rehearsal.h"
#include "update/update.h"

SQL_FUNCTION(unlearn_drift)
{
	Rehearsal *rehearsal = rehearsal_start(TEXT_ARGUMENT(0));
	Drift drift = {0};
	TupleDesc fields;

	if (rehearsal->has_pending &&
		!update_drift(rehearsal_model(rehearsal, rehearsal->request.host), &rehearsal->options,
					  table_source_create(&rehearsal->request), &drift))
		rehearsal_report_inconsistent(rehearsal);
	rehearsal_end(rehearsal);
	get_call_result_type(fcinfo, NULL, &fields);

	Datum values[] = {Float8GetDatum(drift.statistic), BoolGetDatum(drift.shifted)};

	PG_RETURN_DATUM(
		HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(fields), values, (bool[]){false, false})));
}
