/*
 * CALL unlearn.wait.  It queues a request behind all that is committed, and polls until the worker
 * has removed it.  Between polls it holds no lock and no snapshot, so it can block nobody.
 */
#include "postgres.h"

#include "executor/spi.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "pg/base/compat.h"
#include "pg/base/launch.h"
#include "pg/base/text_list.h"
#include "pg/base/timing.h"
#include "pg/capture/buffer.h"
#include "pg/capture/triggers.h"
#include "pg/catalog/members.h"
#include "pg/catalog/model_options.h"
#include "pg/catalog/privileges.h"
#include "pg/catalog/state.h"
#include "pg/privacy/rules.h"
#include "pg/training/activity.h"

#define LONGEST_NAP_MS 50
#define NOTICE_EVERY_MS 5000

/* Parallel queries borrow worker slots briefly, so a lack of them is first given time to pass. */
#define SLOT_PATIENCE_MS 3000

typedef struct Request
{
	const Definition *definition;
	QueueItem item;
} Request;

typedef struct Waiting
{
	List *requests;
	TimestampTz started_at;
	TimestampTz deadline; /* or DT_NOEND */
	TimestampTz worker_seen_at;
	TimestampTz noticed_at;
} Waiting;

static bool
reads_table(const Definition *definition, Oid table)
{
	List *members = table_members(table, NoLock);

	return definition->source == table ||
		   list_length(list_difference_oid(members, model_members(definition, NoLock))) <
			   list_length(members);
}

static List *
choose_models(const char *name, Oid source)
{
	List *candidates =
		name != NULL ? list_make1(definition_by_name(name, false)) : definition_list();
	List *chosen = NIL;
	ListCell *cell;

	foreach(cell, candidates)
	{
		Definition *definition = lfirst(cell);

		if (OidIsValid(source) && !reads_table(definition, source))
		{
			if (name != NULL)
				ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("model \"%s\" does not read that source", name));
			continue;
		}

		/* Whoever deletes from a table must be able to see that through, in others' views too. */
		if (name == NULL && definition->bases != NIL && OidIsValid(source) &&
			!owns_relation(definition->source, GetUserId()))
			require_owner(source);
		else if (name != NULL || OidIsValid(source))
			require_owner(definition->source);
		else if (!OidIsValid(table_owner(definition->source)) ||
				 !owns_relation(definition->source, GetUserId()))
			continue;
		chosen = lappend(chosen, definition);
	}
	return chosen;
}

static List *
queue_requests(const List *definitions, const char *method, bool by_name)
{
	List *requests = NIL;
	ListCell *cell;

	buffer_flush();
	foreach(cell, definitions)
	{
		const Definition *definition = lfirst(cell);
		Options options = options_parse(definition);
		bool retrains =
			method != NULL &&
			options_method(definition, &options, method, true)->style == METHOD_RETRAINS;
		const char *gap = triggers_gap(model_members(definition, NoLock));
		State state;

		if (definition->kind->privacy != NULL)
			retrains = retrains && privacy_request_retraining(definition, by_name);
		else if (gap != NULL)
			triggers_report_gap(definition->source, gap);

		/* The queue is read first: if it is empty, the version that emptied it is published. */
		if (queue_summarize(definition->id, NULL).items == 0 && !retrains &&
			state_read(definition->id, NULL, &state) && state.content != CONTENT_NONE &&
			!triggers_were_touched(definition, state.seal))
			continue;

		Request *request = palloc(sizeof(Request));

		*request = (Request){definition, queue_insert_note(definition->id, ITEM_WAIT, method)};
		requests = lappend(requests, request);
	}
	return requests;
}

static bool
is_answered(const Request *request)
{
	const Definition *definition = request->definition;
	State state;

	if (queue_holds(definition->id, &request->item) && definition_by_id(definition->id) != NULL)
		return false;
	if (state_read(definition->id, NULL, &state) && state.error != NULL)
		ereport(ERROR, errcode(state.error_code),
				errmsg("model \"%s\" failed: %s", definition->name, state.error),
				definition->kind->privacy == NULL ? errdetail("Its changes stay queued.") : 0,
				state.error_hint != NULL ? errhint("%s", state.error_hint) : 0);
	return true;
}

/* Sees to it that the worker runs, and tells the caller how things stand. */
static void
attend(Waiting *waiting)
{
	const Definition *definition = ((Request *) linitial(waiting->requests))->definition;
	TimestampTz now = GetCurrentTimestamp();
	Activity activity = activity_read();
	bool has_slot = launch_if_absent();

	if (has_slot)
		waiting->worker_seen_at = now;
	activity_wake(&activity);
	if (!has_slot && (now >= waiting->deadline ||
					  (waiting->deadline == DT_NOEND &&
					   TimestampDifferenceExceeds(waiting->worker_seen_at, now, SLOT_PATIENCE_MS))))
		report_no_slot(ERROR);
	if (now >= waiting->deadline)
		ereport(ERROR, errcode(ERRCODE_QUERY_CANCELED),
				errmsg("timed out waiting for model \"%s\"", definition->name),
				errhint("The work goes on; unlearn.models shows its progress."));
	if (!TimestampDifferenceExceeds(waiting->noticed_at, now, NOTICE_EVERY_MS))
		return;
	waiting->noticed_at = now;
	if (!has_slot)
		report_no_slot(NOTICE);
	else if (activity.model == definition->id)
		ereport(NOTICE, errmsg("model \"%s\" is %d%% done", definition->name, activity.percent));
	else
		ereport(NOTICE, errmsg("model \"%s\" waits for %s", definition->name,
							   activity.model != 0 ? "another model" : "a lock"));
}

static void
poll_requests(Waiting *waiting)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "unlearn wait", ALLOCSET_DEFAULT_SIZES);

	for (;;)
	{
		SPI_commit();
		MemoryContextReset(scratch);

		MemoryContext caller = MemoryContextSwitchTo(scratch);

		while (waiting->requests != NIL && is_answered(linitial(waiting->requests)))
			waiting->requests = list_delete_first(waiting->requests);
		if (waiting->requests != NIL)
			attend(waiting);
		MemoryContextSwitchTo(caller);
		if (waiting->requests == NIL)
			return;
		SPI_commit();

		long waited_ms =
			TimestampDifferenceMilliseconds(waiting->started_at, GetCurrentTimestamp());

		nap(Min(1 + waited_ms / 32, LONGEST_NAP_MS));
		CHECK_FOR_INTERRUPTS();
	}
}

SQL_FUNCTION(unlearn_wait)
{
	TimestampTz now = GetCurrentTimestamp();
	Waiting waiting = {NIL, now, DT_NOEND, now, now};

	if (fcinfo->context == NULL || !IsA(fcinfo->context, CallContext) ||
		((CallContext *) fcinfo->context)->atomic)
		ereport(ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
				errmsg("unlearn.wait cannot run inside a transaction block"),
				errhint("Commit first and send the CALL alone, or use unlearn.refresh in this "
						"transaction."));
	PreventCommandDuringRecovery("unlearn.wait");
	PreventCommandIfReadOnly("unlearn.wait");
	if (!PG_ARGISNULL(1))
		waiting.deadline = DatumGetTimestampTz(DirectFunctionCall2(
			timestamptz_pl_interval, TimestampTzGetDatum(now), PG_GETARG_DATUM(1)));
	SPI_connect_ext(SPI_OPT_NONATOMIC);

	List *chosen = choose_models(TEXT_ARGUMENT(0), PG_ARGISNULL(2) ? InvalidOid : PG_GETARG_OID(2));
	bool must_all_forget = PG_ARGISNULL(0) && !PG_ARGISNULL(2);

	waiting.requests = queue_requests(chosen, TEXT_ARGUMENT(3), !PG_ARGISNULL(0));
	if (waiting.requests != NIL)
		poll_requests(&waiting);
	if (must_all_forget)
		privacy_require_forgetful(chosen);
	SPI_finish();
	PG_RETURN_VOID();
}
