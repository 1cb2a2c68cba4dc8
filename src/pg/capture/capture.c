#include "postgres.h"

#include "pg/capture/capture.h"

#include "commands/trigger.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "pg/base/compat.h"
#include "pg/base/locks.h"
#include "pg/capture/buffer.h"
#include "pg/capture/triggers.h"
#include "pg/catalog/state.h"
#include "pg/manage/lifecycle.h"

/* The models that one table's rows go to. */
typedef struct Tap
{
	Oid table;
	bool current;
	bool complete;
	MemoryContext context;
	Oid trigger;
	int nsubscribers;
	Subscriber *subscribers;
} Tap;

static HTAB *taps;
static Tap *last_tap;

static void
forget_taps(Datum argument, Oid table)
{
	HASH_SEQ_STATUS all;
	Tap *tap;

	if (taps == NULL)
		return;
	if (OidIsValid(table))
	{
		if ((tap = hash_search(taps, &table, HASH_FIND, NULL)) != NULL)
			tap->current = false;
		return;
	}
	hash_seq_init(&all, taps);
	while ((tap = hash_seq_search(&all)) != NULL)
		tap->current = false;
}

void
capture_init(void)
{
	CacheRegisterRelcacheCallback(forget_taps, 0);
}

void
capture_announce(Oid table)
{
	List *members = table_members(table, NoLock);
	ListCell *cell;

	foreach(cell, members)
		CacheInvalidateRelcacheByRelid(lfirst_oid(cell));
}

static void
fill_tap(Tap *tap, Relation table)
{
	tap->complete = false;
	tap->current = true;
	tap->trigger = triggers_acting(tap->table, true);

	List *definitions = definition_list_reading(tap->table);

	if (tap->context == NULL)
		tap->context =
			AllocSetContextCreate(CacheMemoryContext, "unlearn tap", ALLOCSET_SMALL_SIZES);
	MemoryContextReset(tap->context);

	MemoryContext caller = MemoryContextSwitchTo(tap->context);

	tap->nsubscribers = list_length(definitions);
	tap->subscribers = palloc(tap->nsubscribers * sizeof(Subscriber));
	for (int i = 0; i < tap->nsubscribers; i++)
	{
		const Definition *definition = list_nth(definitions, i);
		Subscriber *subscriber = &tap->subscribers[i];

		subscriber->model = definition->id;
		subscriber->ncolumns = list_length(definition->columns);
		subscriber->readable = inputs_resolve(table, definition->inputs, &subscriber->inputs);
	}
	MemoryContextSwitchTo(caller);
	tap->complete = true;
}

static const Tap *
find_tap(Relation table)
{
	Oid oid = RelationGetRelid(table);

	if (taps == NULL)
		taps = hash_create("unlearn taps", 16,
						   &(HASHCTL){.keysize = sizeof(Oid), .entrysize = sizeof(Tap)},
						   HASH_ELEM | HASH_BLOBS);
	if (last_tap == NULL || last_tap->table != oid)
	{
		bool found;

		last_tap = hash_search(taps, &oid, HASH_ENTER, &found);
		if (!found)
			*last_tap = (Tap){.table = oid};
	}
	if (!last_tap->current || !last_tap->complete)
		fill_tap(last_tap, table);
	return last_tap;
}

static void
capture_row(const TriggerData *data)
{
	const Tap *tap = find_tap(data->tg_relation);
	bool is_insert = TRIGGER_FIRED_BY_INSERT(data->tg_event);
	TupleTableSlot *updated = TRIGGER_FIRED_BY_UPDATE(data->tg_event) ? data->tg_newslot : NULL;

	for (int i = 0; i < tap->nsubscribers && data->tg_trigger->tgoid == tap->trigger; i++)
		buffer_add(&tap->subscribers[i], is_insert ? NULL : data->tg_trigslot,
				   is_insert ? data->tg_trigslot : updated);
}

/* Truncating a partitioned table fires its own trigger first, and then each partition's. */
static bool
was_just_emptied(int32 model)
{
	State state;

	buffer_flush();
	return model_is_locked_by_me(model) && state_read(model, NULL, &state) &&
		   state.content == CONTENT_EMPTY && queue_summarize(model, NULL).stored_rows == 0;
}

static void
capture_truncate(const TriggerData *data)
{
	Oid table = RelationGetRelid(data->tg_relation);
	List *definitions = data->tg_trigger->tgoid == triggers_acting(table, false)
							? definition_list_reading(table)
							: NIL;
	ListCell *cell;

	foreach(cell, definitions)
	{
		const Definition *definition = lfirst(cell);

		if (definition->source == table)
			model_empty(definition, data->tg_relation);
		else if (!was_just_emptied(definition->id))
			queue_insert_note(definition->id, ITEM_REBUILD, "a partition was truncated");
	}
}

SQL_FUNCTION(unlearn_capture)
{
	const TriggerData *data = (TriggerData *) fcinfo->context;

	if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_AFTER(data->tg_event))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("unlearn.capture is only for the triggers that unlearn.create_model makes"));
	if (TRIGGER_FIRED_FOR_ROW(data->tg_event))
		capture_row(data);
	else if (TRIGGER_FIRED_BY_TRUNCATE(data->tg_event))
		capture_truncate(data);
	return PointerGetDatum(NULL);
}
