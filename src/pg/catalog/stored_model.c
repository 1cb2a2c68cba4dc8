#include "postgres.h"

#include "pg/catalog/stored_model.h"

#include "pg/base/arena.h"
#include "pg/catalog/model_options.h"
#include "update/update.h"

static bool
column_fits(const Column *column, const ColumnType *type)
{
	for (Code code = 0; code < column->ncodes; code++)
		if (column->entries[code].kind == ENTRY_VALUE &&
			!type_accepts(type, &column->entries[code].value))
			return false;
	return column->spec.scale == type->scale;
}

static Model *
load_empty(Host *host, const Definition *definition, const Shape *shape)
{
	Options options = options_parse(definition);
	Model *model = HOST_NEW(host, Model);

	model->host = host;
	model->kind = definition->kind;
	model->encoding = encoding_create(host, shape_specs(shape, &options), shape->ncolumns);
	return model;
}

Model *
stored_model_load(Host *host, const Definition *definition, const Shape *shape, const State *state,
				  Snapshot snapshot)
{
	if (state->content == CONTENT_EMPTY)
		return load_empty(host, definition, shape);

	MemoryContext caller = MemoryContextSwitchTo(arena_context(host));
	const uint8 *bytes = state_read_bytes(state, snapshot);

	MemoryContextSwitchTo(caller);

	Model *model = bytes != NULL ? model_load(host, bytes, (size_t) state->size) : NULL;

	if (model == NULL || model_kind_find(model->kind->name) != definition->kind ||
		model->encoding->ncolumns != shape->ncolumns)
		return NULL;
	for (int i = 0; i < shape->ncolumns; i++)
		if (!column_fits(&model->encoding->columns[i], &shape->columns[i].type))
			return NULL;
	return model;
}
