#include "postgres.h"

#include "pg/catalog/stored_model.h"

#include "utils/memutils.h"

#include "models/subjoin/subjoin.h"
#include "pg/base/arena.h"
#include "pg/catalog/model_options.h"
#include "update/stored.h"

bool
stored_column_fits(const Column *column, const ColumnType *type)
{
	for (Code code = 0; code < column->ncodes; code++)
		if (column->entries[code].kind == ENTRY_VALUE &&
			!type_accepts(type, &column->entries[code].value))
			return false;
	return column->spec.scale == type->scale && column->spec.has_spellings == type->has_spellings;
}

static bool
encoding_fits(const Encoding *encoding, const Shape *shape)
{
	bool fits = encoding->ncolumns == shape->ncolumns;

	for (int i = 0; fits && i < shape->ncolumns; i++)
		fits = stored_column_fits(&encoding->columns[i], &shape->columns[i].type);
	return fits;
}

static bool
subjoins_fit(const Subjoins *subjoins, const Shape *shape)
{
	bool fit = shape->join != NULL && subjoins->ntables == shape->join->ntables;

	for (int i = 0; fit && i < subjoins->ntables; i++)
		fit = shape->parts[i].ncolumns == 0 ||
			  encoding_fits(subjoins->tables[i].model.encoding, &shape->parts[i]);
	return fit;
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

typedef struct Version
{
	const State *state;
	Snapshot snapshot;
} Version;

static bool
fill_bytes(uint8 *bytes, void *argument)
{
	const Version *version = argument;

	arena_prefault(bytes, (size_t) version->state->size);
	return state_read_bytes(version->state, version->snapshot, bytes);
}

static const uint8 *
stored_bytes(Host *host, Version *version, ModelUse use)
{
	MemoryContext context = arena_context(host);
	size_t size = (size_t) version->state->size;

	if (!AllocHugeSizeIsValid(size))
		return NULL;

	Commons *commons = use == USE_TO_ANSWER
						   ? commons_join(context, version->state->stamp, size, fill_bytes, version)
						   : NULL;

	arena_share_in(host, commons);
	if (commons != NULL)
		return commons_bytes(commons);

	uint8 *bytes = MemoryContextAllocExtended(context, size, MCXT_ALLOC_HUGE | MCXT_ALLOC_NO_OOM);

	return bytes != NULL && fill_bytes(bytes, version) ? bytes : NULL;
}

Model *
stored_model_load(Host *host, const Definition *definition, const Shape *shape, const State *state,
				  Snapshot snapshot, ModelUse use)
{
	if (state->content == CONTENT_EMPTY)
		return load_empty(host, definition, shape);

	const uint8 *bytes = stored_bytes(host, &(Version){state, snapshot}, use);
	Model *model = bytes != NULL ? model_load(host, bytes, (size_t) state->size) : NULL;

	if (model == NULL || model_kind_find(model->kind->name) != definition->kind ||
		!encoding_fits(model->encoding, shape))
		return NULL;
	if (model->subjoins != NULL && !subjoins_fit(model->subjoins, shape))
		model->subjoins = NULL;
	return model;
}
