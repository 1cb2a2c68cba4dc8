/* The versions of models that this backend has loaded: one of each, and only those used lately. */
#ifndef UNLEARN_PG_LOADED_H
#define UNLEARN_PG_LOADED_H

#include "pg/answers/backlog.h"
#include "pg/answers/published.h"
#include "pg/catalog/state.h"

typedef struct LoadedModel
{
	int32 id;
	int64 stamp;
	int64 size;
	MemoryContext context;
	const Model *model; /* NULL if it is damaged */
	Backlog backlog;
	Published published;
	uint64 generation; /* of its TableModel when that was last updated; a new version changes it */
	int pins;
	Scorer *scorer; /* made on first use */
} LoadedModel;

/* NULL if there is none.  It counts as a use. */
extern LoadedModel *loaded_find(int32 id);

extern LoadedModel *loaded_add(const Definition *definition, const Shape *shape, const State *state,
							   Snapshot snapshot);
extern void loaded_drop(LoadedModel *entry);

/* For a model whose kind has one. */
extern Scorer *loaded_scorer(LoadedModel *entry);

/* Drops those past the limit on size and, if asked, those of models that no longer exist. */
extern void loaded_trim(bool some_may_be_gone);

/* Keeps a model, though not its view, until `holder` is reset or deleted. */
extern void loaded_pin(const Model *model, MemoryContext holder);

#endif
