#include "postgres.h"

#include "pg/worker/schedule.h"

#include <math.h>

#include "storage/lmgr.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/base/arena.h"
#include "pg/base/attempt.h"
#include "pg/base/locks.h"
#include "pg/base/settings.h"
#include "pg/base/timing.h"
#include "pg/capture/triggers.h"
#include "pg/catalog/catalog.h"
#include "pg/catalog/members.h"
#include "pg/catalog/model_options.h"
#include "pg/catalog/queue.h"
#include "pg/catalog/state.h"

#define DEFAULT_BATCH_ROWS 10000

/* A full default batch waits this many times as long as the last version took. */
#define REST_FACTOR 12

#define PROMPT_ATTEMPTS 3
#define FIRST_BACKOFF_SECONDS 5.0
#define LONGEST_BACKOFF_SECONDS 900.0

/* One attempt that ended without an error was merely interrupted. */
static bool
is_backing_off(const State *state, const QueueSummary *queued)
{
	int failures = state->attempts - (state->error == NULL);
	double pause = ldexp(FIRST_BACKOFF_SECONDS, Min(failures, 30) - 1);

	return failures > 0 && queued->newest_training <= state->attempted_at &&
		   seconds_since(state->attempted_at) <
			   state->seconds + Min(pause, LONGEST_BACKOFF_SECONDS);
}

/* A request that outlives its attempts may be what crashes the server, so it too must back off. */
static bool
is_urgent(const State *state, const QueueSummary *queued)
{
	return queued->newest_wait != 0 &&
		   (state->attempts < PROMPT_ATTEMPTS || queued->newest_wait > state->attempted_at);
}

typedef struct Parsing
{
	const Definition *definition;
	Options options;
} Parsing;

static void
parse_options(void *argument)
{
	Parsing *parsing = argument;

	parsing->options = options_parse(parsing->definition);
}

static const char *
reason_for_batch(const Definition *definition, const State *state, const QueueSummary *queued)
{
	Parsing parsing = {definition};

	/* The job meets the same error, and there it counts against this model alone. */
	if (attempt(parse_options, &parsing) != NULL)
		return "training";

	Options options = parsing.options;
	double batch_rows = option_number(&options, "batch_rows", DEFAULT_BATCH_ROWS);
	bool rested = option_find(&options, "batch_rows") != NULL ||
				  seconds_since(state->published_at) >= REST_FACTOR * state->seconds;

	if (seconds_since(queued->oldest) >=
		option_number(&options, "max_delay", definition->kind->default_max_delay))
		return "max_delay";
	return (double) queued->stored_rows >= batch_rows && rested ? "batch_rows" : NULL;
}

Due
schedule_check(const Definition *definition)
{
	QueueSummary queued = queue_summarize(definition->id, NULL);
	int64 limit = settings_queue_limit(list_length(definition->columns));
	State state;

	if (!state_read(definition->id, NULL, &state))
		return (Due){false, NULL};

	bool lacks_content =
		state.content == CONTENT_NONE || triggers_were_touched(definition, state.seal);

	if (queued.items == 0 && !lacks_content)
		return (Due){false, NULL};

	/* Trying again unasked cannot give a private model the collection that it lacks. */
	if (definition->kind->privacy != NULL && queued.items == 0 && state.error != NULL)
		return (Due){false, NULL};

	/* A failure empties a queue that is past its limit, so that needs no pause either. */
	bool overflows = queued.stored_rows > limit;

	if (is_backing_off(&state, &queued) && !is_urgent(&state, &queued) &&
		!(overflows && state.error != NULL))
		return (Due){true, NULL};
	if (queued.newest_wait != 0)
		return (Due){true, "wait"};
	if (overflows)
		return (Due){true, REASON_QUEUE_LIMIT};
	if (lacks_content || queued.newest_training != 0 || definition->kind->privacy != NULL)
		return (Due){true, "training"};
	if (queued.stored_rows > limit / 2)
		return (Due){true, "the queue was half full"};
	return (Due){true, reason_for_batch(definition, &state, &queued)};
}

static bool
tables_are_free(const Definition *definition)
{
	List *members = lcons_oid(definition->source, model_members(definition, NoLock));
	ListCell *cell;

	foreach(cell, members)
		if (!ConditionalLockRelationOid(lfirst_oid(cell), AccessShareLock))
			return false;
	return true;
}

bool
schedule_record_attempt(int32 model, Attempt *attempt)
{
	const Definition *definition = definition_by_id(model);
	State state;

	if (definition == NULL || !tables_are_free(definition) || !model_try_lock(model) ||
		!catalog_exists() || !state_read(model, NULL, &state))
		return false;

	Snapshot snapshot = catalog_latest_snapshot();

	attempt->horizon = horizon_of(snapshot);
	UnregisterSnapshot(snapshot);

	/* Losing this record loses nothing but a pause. */
	settings_override("synchronous_commit", "off", GUC_ACTION_LOCAL);
	state.attempts = Min(state.attempts, PG_INT32_MAX - 1) + 1;
	state.attempted_at = GetCurrentTimestamp();
	state_write(&state);
	attempt->stamp = state.stamp;
	return true;
}

void
schedule_record_failure(int32 model, const Attempt *attempt, const ErrorData *error)
{
	State state;

	model_lock(model);

	const Definition *definition = definition_by_id(model);

	if (definition == NULL || !state_read(model, NULL, &state) || state.stamp != attempt->stamp)
		return;
	ereport(LOG, errcode(error->sqlerrcode),
			errmsg("model \"%s\" failed: %s", definition->name, error->message));

	/*
	 * An update can fail on a row that has since gone, so waiters first get a retraining.  But a
	 * method that diverges is the owner's to mend, so they hear of that at once.
	 */
	if (state.error != NULL || state.content != CONTENT_STORED ||
		error->sqlerrcode == ERRCODE_DIVERGED || definition->kind->privacy != NULL)
		queue_remove(model, attempt->horizon, ONLY_WAITS);

	/* A request that has failed must not spend budget later, when nobody expects it. */
	queue_remove(model, attempt->horizon, COLLECTION_ITEMS);
	queue_remove(model, NULL, ONLY_PAID);
	if (queue_summarize(model, NULL).stored_rows >
		settings_queue_limit(list_length(definition->columns)))
		queue_collapse(model);
	state.seconds = seconds_since(state.attempted_at);
	state.error_code = error->sqlerrcode;
	state.error = error->message;
	state.error_hint = error->hint;
	state_write(&state);
}
