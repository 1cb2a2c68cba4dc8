#include "postgres.h"

#include "pg/capture/capture.h"

#include "commands/trigger.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "pg/base/compat.h"
#include "pg/base/locks.h"
#include "pg/capture/buffer.h"
#include "pg/capture/outdating.h"
#include "pg/capture/triggers.h"
#include "pg/catalog/members.h"
#include "pg/catalog/state.h"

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
capture_announce_table(Oid table)
{
	List *members = table_members(table, NoLock);
	ListCell *cell;

	foreach(cell, members)
		CacheInvalidateRelcacheByRelid(lfirst_oid(cell));
}

void
capture_announce(const Definition *definition)
{
	List *tables = definition_tables(definition);
	ListCell *cell;

	foreach(cell, tables)
		if (get_rel_name(lfirst_oid(cell)) != NULL)
			capture_announce_table(lfirst_oid(cell));
}

/* `base` is NULL for the model's source. */
static void
subscribe(Tap *tap, Relation table, const Definition *definition, const Base *base)
{
	Subscriber *subscriber = &tap->subscribers[tap->nsubscribers++];

	*subscriber = (Subscriber){.model = definition->id,
							   .base = base != NULL ? base->table : InvalidOid,
							   .ncolumns = list_length(definition->columns)};
	subscriber->readable = base != NULL
							   ? inputs_of_base(table, base, &subscriber->inputs)
							   : inputs_resolve(table, definition->inputs, &subscriber->inputs);
}

static void
fill_tap(Tap *tap, Relation table)
{
	tap->complete = false;
	tap->current = true;
	tap->trigger = triggers_acting(tap->table, true);

	List *definitions = definition_list_reading(tap->table);
	List *lineage = table_lineage(tap->table);
	ListCell *definition;
	ListCell *cell;

	if (tap->context == NULL)
		tap->context =
			AllocSetContextCreate(CacheMemoryContext, "unlearn tap", ALLOCSET_SMALL_SIZES);
	MemoryContextReset(tap->context);

	MemoryContext caller = MemoryContextSwitchTo(tap->context);

	tap->nsubscribers = 0;
	tap->subscribers =
		palloc(list_length(definitions) * (list_length(lineage) + 1) * sizeof(Subscriber));
	foreach(definition, definitions)
	{
		const Definition *model = lfirst(definition);

		if (list_member_oid(lineage, model->source))
			subscribe(tap, table, model, NULL);
		foreach(cell, model->bases)
			if (list_member_oid(lineage, ((Base *) lfirst(cell))->table))
				subscribe(tap, table, model, lfirst(cell));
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

static inline void
feed_tap(const Tap *tap, TupleTableSlot *deleted, TupleTableSlot *inserted)
{
	for (int i = 0; i < tap->nsubscribers; i++)
		buffer_add(&tap->subscribers[i], deleted, inserted);
}

void
capture_change(Relation table, TupleTableSlot *deleted, TupleTableSlot *inserted)
{
	feed_tap(find_tap(table), deleted, inserted);
}

static void
capture_row(const TriggerData *data)
{
	const Tap *tap = find_tap(data->tg_relation);
	bool is_insert = TRIGGER_FIRED_BY_INSERT(data->tg_event);
	TupleTableSlot *updated = TRIGGER_FIRED_BY_UPDATE(data->tg_event) ? data->tg_newslot : NULL;

	if (data->tg_trigger->tgoid == tap->trigger)
		feed_tap(tap, is_insert ? NULL : data->tg_trigslot,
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

void
capture_emptying(Relation table)
{
	Oid oid = RelationGetRelid(table);
	List *definitions = definition_list_reading(oid);
	ListCell *cell;

	foreach(cell, definitions)
	{
		const Definition *definition = lfirst(cell);
		bool is_base = bases_find(definition->bases, oid) != NULL;

		/* Whoever holds a view's model may have truncated another of its tables, and want this. */
		if (definition->source == oid ||
			(is_base && definition_is_of_view(definition) && model_try_lock(definition->id)))
			model_empty(definition, table);
		else if (!was_just_emptied(definition->id))
			queue_insert_note(definition->id, ITEM_REBUILD,
							  is_base ? "a table that it reads was truncated"
									  : "a partition was truncated");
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
	else if (TRIGGER_FIRED_BY_TRUNCATE(data->tg_event) &&
			 data->tg_trigger->tgoid == triggers_acting(RelationGetRelid(data->tg_relation), false))
		capture_emptying(data->tg_relation);
	return PointerGetDatum(NULL);
}
