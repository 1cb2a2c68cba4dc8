#include "postgres.h"

#include "pg/answers/loaded.h"

#include "utils/memutils.h"

#include "pg/answers/holds.h"
#include "pg/base/arena.h"
#include "pg/catalog/stored_model.h"

/* Past this many stored bytes, the models that were used longest ago are let go. */
#define CACHE_BYTES ((int64) 64 * 1024 * 1024)

/* In CacheMemoryContext, and in order of use, the latest last. */
static List *models;

LoadedModel *
loaded_find(int32 id)
{
	for (int i = list_length(models) - 1; i >= 0; i--)
	{
		LoadedModel *entry = list_nth(models, i);

		if (entry->id != id)
			continue;
		for (; i + 1 < list_length(models); i++)
			*list_nth_cell(models, i) = *list_nth_cell(models, i + 1);
		llast(models) = entry;
		return entry;
	}
	return NULL;
}

LoadedModel *
loaded_add(const Definition *definition, const Shape *shape, const State *state, Snapshot snapshot)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "unlearn model", ALLOCSET_DEFAULT_SIZES);
	LoadedModel *entry = MemoryContextAlloc(context, sizeof(LoadedModel));

	*entry = (LoadedModel){state->model, state->stamp, state->size, context,
						   stored_model_load(arena_in(context, NULL), definition, shape, state,
											 snapshot, USE_TO_ANSWER)};
	models = cache_keep(models, entry, context);
	return entry;
}

void
loaded_drop(LoadedModel *entry)
{
	models = list_delete_ptr(models, entry);
	if (entry->pins == 0)
		cache_retire(entry->context);
}

Scorer *
loaded_scorer(LoadedModel *entry)
{
	if (entry->scorer == NULL)
		entry->scorer = entry->model->kind->scorer(arena_in(entry->context, NULL), entry->model);
	return entry->scorer;
}

void
loaded_trim(bool some_may_be_gone)
{
	int64 size = 0;

	for (int i = list_length(models) - 1; i >= 0; i--)
	{
		LoadedModel *entry = list_nth(models, i);

		if (size > CACHE_BYTES || (some_may_be_gone && definition_by_id(entry->id) == NULL))
			loaded_drop(entry);
		else
			size += entry->size;
	}
}

static void
unpin(void *argument)
{
	LoadedModel *entry = argument;

	if (--entry->pins == 0 && !list_member_ptr(models, entry))
		cache_retire(entry->context);
}

void
loaded_pin(const Model *model, MemoryContext holder)
{
	MemoryContextCallback *callback = MemoryContextAlloc(holder, sizeof(MemoryContextCallback));
	ListCell *cell;

	foreach(cell, models)
	{
		LoadedModel *entry = lfirst(cell);

		if (entry->model != model)
			continue;
		entry->pins++;
		*callback = (MemoryContextCallback){unpin, entry};
		MemoryContextRegisterResetCallback(holder, callback);
	}
}
