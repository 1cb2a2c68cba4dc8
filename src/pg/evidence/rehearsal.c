#include "postgres.h"

#include "pg/evidence/rehearsal.h"

#include "access/table.h"
#include "access/xact.h"
#include "utils/snapmgr.h"

#include "pg/answers/ask.h"
#include "pg/base/arena.h"
#include "pg/capture/buffer.h"
#include "pg/catalog/members.h"
#include "pg/catalog/model_options.h"
#include "pg/catalog/stored_model.h"

/* Several methods may read the same snapshot in turn. */
static void
keep_reading(void *context)
{
}

Rehearsal *
rehearsal_start(const char *name)
{
	Rehearsal *rehearsal = palloc(sizeof(Rehearsal));
	const Definition *unlocked = definition_by_name(name, false);

	/* The table must show all of this transaction's changes, as the queue does. */
	buffer_flush();
	CommandCounterIncrement();

	const Pending *pending = ask_whole_model(unlocked)->pending;

	rehearsal->has_pending = pending->count > 0 || pending->lags;

	const Definition *definition = definition_by_name(name, false);
	Snapshot snapshot = state_snapshot(definition->id);

	if (definition->id != unlocked->id)
		definition_report_dropped(name);
	model_members(definition, AccessShareLock);
	PushCopiedSnapshot(snapshot);
	UnregisterSnapshot(snapshot);
	UpdateActiveSnapshotCommandId();
	rehearsal->table = table_open(definition->source, NoLock);
	rehearsal->options = options_parse(definition);
	rehearsal->request =
		(SourceRequest){.host = arena_in(CurrentMemoryContext, NULL),
						.definition = definition,
						.shape = shape_resolve(rehearsal->table, definition),
						.options = &rehearsal->options,
						.members = table_members(definition->source, AccessShareLock),
						.snapshot = GetActiveSnapshot(),
						.finish = keep_reading};
	state_read(definition->id, GetActiveSnapshot(), &rehearsal->state);
	return rehearsal;
}

Model *
rehearsal_model(const Rehearsal *rehearsal, Host *host)
{
	const SourceRequest *request = &rehearsal->request;
	Model *model = stored_model_load(host, request->definition, request->shape, &rehearsal->state,
									 request->snapshot, USE_TO_CHANGE);

	if (model == NULL)
		rehearsal_report_inconsistent(rehearsal);
	return model;
}

void
rehearsal_report_inconsistent(const Rehearsal *rehearsal)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("model \"%s\" does not match its table", rehearsal->request.definition->name),
			errhint("Retrain it with unlearn.refresh(name, 'retrain')."));
}

void
rehearsal_end(Rehearsal *rehearsal)
{
	table_close(rehearsal->table, NoLock);
	PopActiveSnapshot();
}
