#include "postgres.h"

#include "pg/manage/removal.h"

#include "access/xact.h"
#include "utils/lsyscache.h"

#include "pg/base/locks.h"
#include "pg/capture/buffer.h"
#include "pg/capture/capture.h"
#include "pg/capture/triggers.h"
#include "pg/catalog/catalog.h"
#include "pg/manage/bases.h"

void
model_remove(const Definition *definition)
{
	buffer_flush();
	model_lock(definition->id);
	catalog_delete_model(TABLE_QUEUE, definition->id);
	catalog_delete_model(TABLE_PART, definition->id);
	catalog_delete_model(TABLE_COLLECTION, definition->id);
	catalog_delete_model(TABLE_STATE, definition->id);
	catalog_delete_model(TABLE_DEFINITION, definition->id);
	if (get_rel_name(definition->source) != NULL)
	{
		capture_announce_table(definition->source);
		triggers_remove(definition->source);
	}
	bases_release(definition->bases);
	CommandCounterIncrement();
}
