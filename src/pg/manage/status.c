/* The rows of the view unlearn.models. */
#include "postgres.h"

#include "access/xlog.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "pg/base/compat.h"
#include "pg/base/launch.h"
#include "pg/base/settings.h"
#include "pg/base/text_list.h"
#include "pg/capture/buffer.h"
#include "pg/capture/triggers.h"
#include "pg/catalog/catalog.h"
#include "pg/catalog/members.h"
#include "pg/catalog/privileges.h"
#include "pg/catalog/state.h"
#include "pg/training/activity.h"

enum
{
	STATUS_NAME,
	STATUS_SOURCE,
	STATUS_KIND,
	STATUS_COLUMNS,
	STATUS_OPTIONS,
	STATUS_STATE,
	STATUS_VERSION,
	STATUS_ROW_COUNT,
	STATUS_SIZE,
	STATUS_PENDING_DELETES,
	STATUS_PENDING_INSERTS,
	STATUS_BINNED,
	STATUS_PROGRESS,
	STATUS_LAST_ERROR,
	STATUS_FIELDS
};

static const char *
state_name(const Definition *definition, const State *state, const QueueSummary *queued, bool busy)
{
	bool answers = state->content != CONTENT_NONE && queued->rebuild_reason == NULL &&
				   queued->stored_rows <= settings_queue_limit(list_length(definition->columns));

	if (busy)
		return answers ? "updating" : "training";
	return state->error != NULL ? "failed" : answers ? "ready" : "queued";
}

static void
report_model(ReturnSetInfo *result, const Definition *definition, const Activity *activity)
{
	Snapshot snapshot = state_snapshot(definition->id);
	State state;
	bool exists = state_read(definition->id, snapshot, &state);
	QueueSummary queued = queue_summarize(definition->id, snapshot);
	const char *gap = triggers_gap(model_members(definition, NoLock));
	bool readable =
		may_read_columns(definition->source, definition_attnums(definition), GetUserId()) &&
		(definition_is_of_view(definition) || may_read_bases(definition, GetUserId()));
	bool busy =
		state.attempts > 0 && activity->model == definition->id && activity->stamp == state.stamp;
	bool is_private = definition->kind->privacy != NULL;
	List *binned = NIL;
	ListCell *cell;

	UnregisterSnapshot(snapshot);
	if (!exists || (!readable && !owns_relation(definition->source, GetUserId())))
		return;
	if (queued.rebuild_reason == NULL && triggers_were_touched(definition, state.seal))
		queued.rebuild_reason = REASON_TRIGGERS;

	bool has_work =
		queued.items > 0 || state.content == CONTENT_NONE || queued.rebuild_reason != NULL;
	bool lacks_slot = has_work && !launch_if_absent() && !RecoveryInProgress();

	if (gap != NULL && !is_private)
		state.error = psprintf("changes cannot be followed: %s", gap);
	buffer_read(definition->id, queue_summary_add, &queued);
	foreach(cell, state.binned)
		if (lfirst_int(cell) < list_length(definition->columns))
			binned = lappend(binned, list_nth(definition->columns, lfirst_int(cell)));

	bool nulls[STATUS_FIELDS] = {[STATUS_PROGRESS] = !busy};
	Datum values[STATUS_FIELDS] = {
		CStringGetTextDatum(definition->name),
		ObjectIdGetDatum(definition->source),
		CStringGetTextDatum(definition->kind->name),
		text_list_to_array(definition->columns),
		JsonbPGetDatum(definition->options),
		CStringGetTextDatum(state_name(definition, &state, &queued, busy)),
		Int64GetDatum(state.version),
		Int64GetDatum(state.row_count),
		Int64GetDatum(state.size),
		Int64GetDatum(queued.deleted_rows),
		Int64GetDatum(queued.inserted_rows),
		text_list_to_array(binned),
		Float8GetDatum(activity->percent / 100.0)};

	for (int i = STATUS_ROW_COUNT; i <= STATUS_BINNED; i++)
		nulls[i] = !readable || (is_private && i != STATUS_SIZE);
	/* They count the rows of its tables, of which a view may hide some. */
	if (!may_read_bases(definition, GetUserId()))
		nulls[STATUS_PENDING_DELETES] = nulls[STATUS_PENDING_INSERTS] = true;
	nulls[STATUS_ROW_COUNT] |= state.content == CONTENT_NONE;
	catalog_set_text(values, nulls, STATUS_LAST_ERROR,
					 state.error == NULL && lacks_slot ? NO_SLOT ", so its work waits"
													   : state.error);
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

SQL_FUNCTION(unlearn_visible_models)
{
	List *definitions = definition_list();
	Activity activity = activity_read();
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, definitions)
		if (OidIsValid(table_owner(((Definition *) lfirst(cell))->source)))
			report_model((ReturnSetInfo *) fcinfo->resultinfo, lfirst(cell), &activity);
	return 0;
}
