#include "postgres.h"

#include "pg/privacy/collection.h"

#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "pg/base/compat.h"
#include "pg/catalog/catalog.h"
#include "pg/privacy/rules.h"

enum
{
	COLLECTION_MODEL,
	COLLECTION_SNAPSHOT,
	COLLECTION_CONTENT,
	COLLECTION_FIELDS
};

bool
collection_read(int32 model, Collection *collection)
{
	CatalogScan *scan = catalog_scan_model(TABLE_COLLECTION, NULL, model);
	bool exists = catalog_next(scan);

	if (exists)
	{
		const bytea *content = DatumGetByteaPCopy(scan->values[COLLECTION_CONTENT]);
		const uint8 *bytes = (const uint8 *) VARDATA(content);

		collection->snapshot =
			PointerGetDatum(PG_DETOAST_DATUM_COPY(scan->values[COLLECTION_SNAPSHOT]));
		collection->content = (Reader){bytes, bytes + VARSIZE(content) - VARHDRSZ, false};
	}
	catalog_end(scan);
	return exists;
}

void
collection_store(int32 model, Datum snapshot, const Writer *content)
{
	text *bytes = cstring_to_text_with_len((const char *) content->bytes, (int) content->size);
	Datum values[COLLECTION_FIELDS] = {Int32GetDatum(model), snapshot, PointerGetDatum(bytes)};
	bool nulls[COLLECTION_FIELDS] = {0};

	catalog_put(TABLE_COLLECTION, model, values, nulls);
}

/* The rows have the model's name in place of its number. */
SQL_FUNCTION(unlearn_visible_collections)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	InitMaterializedSRF(fcinfo, 0);

	CatalogScan *scan = catalog_scan(TABLE_COLLECTION, GetActiveSnapshot(), 0, NULL);

	while (catalog_next(scan))
	{
		const Definition *definition =
			definition_by_id(DatumGetInt32(scan->values[COLLECTION_MODEL]));

		if (definition == NULL ||
			!privacy_is_insider(definition->source, definition_attnums(definition)))
			continue;

		Datum values[COLLECTION_FIELDS] = {CStringGetTextDatum(definition->name),
										   scan->values[COLLECTION_SNAPSHOT],
										   scan->values[COLLECTION_CONTENT]};

		tuplestore_putvalues(result->setResult, result->setDesc, values, scan->nulls);
	}
	catalog_end(scan);
	return 0;
}
