#include "postgres.h"

#include "pg/manage/bases.h"

#include "access/table.h"
#include "catalog/catalog.h"
#include "catalog/namespace.h"
#include "storage/lmgr.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "pg/base/attempt.h"
#include "pg/base/names.h"
#include "pg/base/settings.h"
#include "pg/capture/capture.h"
#include "pg/capture/outdating.h"
#include "pg/capture/triggers.h"
#include "pg/catalog/members.h"
#include "pg/catalog/privileges.h"
#include "pg/catalog/queue.h"
#include "pg/catalog/shape.h"
#include "pg/neighbours/complete.h"

/* DROP VIEW itself locks no table, so a long wait could end in a deadlock of the model's making. */
#define RELEASE_LOCK_TIMEOUT "200ms"

void
bases_choose(Definition *definition)
{
	definition->bases = definition_has_neighbours(definition) ? complete_bases(definition) : NIL;
	if (definition_is_of_view(definition))
	{
		definition->bases = shape_of(definition)->bases;

		/* Training evaluates the view's expressions on every row, and its errors would tell. */
		require_bases_readable(definition);
	}
}

void
require_followable(Oid table, const List *members)
{
	const char *objection = members_objection(members);

	if (objection == NULL && IsCatalogRelationOid(table))
		objection = "it is a system catalog";
	if (objection == NULL && get_rel_namespace(table) == get_namespace_oid(EXTENSION_NAME, false))
		objection = "it is in the extension's own schema";
	if (objection != NULL)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("cannot model \"%s\": %s", get_rel_name(table), objection),
				errhint("Models need logged tables, materialized views, or views that join them."));
}

void
capture_table(Oid table)
{
	if (triggers_install(table))
		models_note_rebuild(definition_list_following(table), REASON_TRIGGERS);
}

static bool
is_among(const Base *base, const List *bases)
{
	const Base *found = bases_find(bases, base->table);

	return found != NULL && bms_equal(found->attnums, base->attnums);
}

static void
require_trigger_right(Oid table)
{
	if (!may_add_triggers(table))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for table %s", get_rel_name(table)),
				errhint("A model needs the TRIGGER privilege on each table that it reads."));
}

void
bases_require_rights(const Definition *definition)
{
	ListCell *cell;

	foreach(cell, definition->bases)
		require_trigger_right(((Base *) lfirst(cell))->table);
}

void
bases_capture(const Definition *definition, const List *earlier)
{
	ListCell *cell;

	foreach(cell, definition->bases)
	{
		Oid table = ((Base *) lfirst(cell))->table;

		if (is_among(lfirst(cell), earlier))
			continue;
		require_trigger_right(table);
		require_followable(table, table_members(table, NoLock));
		LockRelationOid(table, ShareRowExclusiveLock);
		require_followable(table, table_members(table, ShareRowExclusiveLock));
		capture_table(table);
	}
}

bool
bases_revise(Definition *definition)
{
	List *earlier = definition->bases;
	ListCell *cell;

	bases_choose(definition);

	bool changed = list_length(earlier) != list_length(definition->bases);

	foreach(cell, definition->bases)
		changed |= !is_among(lfirst(cell), earlier);
	bases_capture(definition, earlier);
	definition_store(definition);
	capture_announce(definition);
	bases_release(earlier);
	return changed;
}

static void
lock_briefly(void *table)
{
	int level = NewGUCNestLevel();

	settings_override("lock_timeout", RELEASE_LOCK_TIMEOUT, GUC_ACTION_SAVE);
	LockRelationOid(*(Oid *) table, AccessExclusiveLock);
	table_members(*(Oid *) table, AccessExclusiveLock);
	AtEOXact_GUC(true, level);
}

void
bases_release(const List *bases)
{
	ListCell *cell;

	foreach(cell, bases)
	{
		Oid table = ((Base *) lfirst(cell))->table;

		if (get_rel_name(table) == NULL)
			continue;
		capture_announce_table(table);
		if (definition_list_following(table) == NIL && attempt(lock_briefly, &table) == NULL)
			triggers_remove(table);
	}
}
