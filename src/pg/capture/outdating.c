#include "postgres.h"

#include "pg/capture/outdating.h"

#include "pg/base/locks.h"
#include "pg/capture/buffer.h"
#include "pg/capture/triggers.h"
#include "pg/catalog/catalog.h"
#include "pg/catalog/members.h"
#include "pg/catalog/state.h"

void
models_note_rebuild(const List *definitions, const char *reason)
{
	ListCell *cell;

	foreach(cell, definitions)
		if (((Definition *) lfirst(cell))->kind->privacy == NULL)
			queue_insert_note(((Definition *) lfirst(cell))->id, ITEM_REBUILD, reason);
}

void
model_retrain(const Definition *definition, const char *reason)
{
	State state;

	if (!state_read(definition->id, NULL, &state))
		return;
	state.stamp = catalog_next_id();
	state_write(&state);
	queue_insert_note(definition->id, ITEM_RETRAIN, reason);
}

static void
clear_model(const Definition *definition, Content content, int64 layout, const char *reason)
{
	State state;

	buffer_flush();
	model_lock(definition->id);
	if (!state_read(definition->id, NULL, &state))
		return;

	QueueSummary queued = queue_summarize(definition->id, NULL);
	QueueItem note = {.kind = ITEM_RETRAIN, .data = reason, .size = (int) strlen(reason)};

	/* The note counts all rows that have gone since the last version, earlier notes' included. */
	int64 noted = queued.deleted_rows + queued.inserted_rows - queued.stored_rows;

	if (content == CONTENT_EMPTY)
		note.deleted_rows =
			(int32) Min(state.row_count + queued.inserted_rows + noted, PG_INT32_MAX);
	queue_remove(definition->id, NULL, ALL_BUT_WAITS);
	queue_insert(definition->id, &note);
	state.layout = layout;
	state.seal = content == CONTENT_EMPTY ? triggers_seal(model_members(definition, NoLock)) : 0;
	state_publish(definition, &state, content, NULL);
}

void
model_empty(const Definition *definition, Relation table)
{
	Inputs inputs = {0};
	State state;
	bool readable;

	/* Opening the view could wait for a command that waits for this table. */
	if (definition_is_of_view(definition))
	{
		readable = state_read(definition->id, NULL, &state) && state.content != CONTENT_NONE;
		inputs.layout = state.layout;
	}
	else
		readable = inputs_resolve(table, definition->inputs, &inputs);
	clear_model(definition, readable ? CONTENT_EMPTY : CONTENT_NONE, inputs.layout,
				"the table was truncated");
}

void
model_reset(const Definition *definition, const char *reason)
{
	clear_model(definition, CONTENT_NONE, 0, reason);
}
