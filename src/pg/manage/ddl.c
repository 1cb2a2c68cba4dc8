#include "postgres.h"

#include "pg/manage/ddl.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "commands/event_trigger.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "pg/base/compat.h"
#include "pg/base/names.h"
#include "pg/base/text_list.h"
#include "pg/capture/buffer.h"
#include "pg/capture/outdating.h"
#include "pg/capture/refresh.h"
#include "pg/capture/triggers.h"
#include "pg/catalog/catalog.h"
#include "pg/catalog/members.h"
#include "pg/catalog/queue.h"
#include "pg/manage/removal.h"
#include "pg/manage/renaming.h"
#include "pg/manage/restore.h"
#include "pg/manage/revision.h"
#include "pg/neighbours/complete.h"

static object_access_hook_type previous_access_hook;

/* By the end of the command, nothing says any more whose partition a dropped table was. */
static void
on_object_access(ObjectAccessType access, Oid class, Oid object, int column, void *argument)
{
	if (previous_access_hook != NULL)
		previous_access_hook(access, class, object, column, argument);
	if (access == OAT_DROP && class == RelationRelationId && column == 0 &&
		get_rel_relispartition(object) &&
		(get_rel_relkind(object) == RELKIND_RELATION ||
		 get_rel_relkind(object) == RELKIND_FOREIGN_TABLE))
		models_note_rebuild(definition_list_reading(object), "a partition was dropped");
}

void
ddl_init(void)
{
	previous_access_hook = object_access_hook;
	object_access_hook = on_object_access;
}

/* Whether the table was created OF the composite type that `relation` stands for. */
static bool
is_typed_by(Oid table, Oid relation)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(table));

	if (!HeapTupleIsValid(tuple))
		return false;

	Oid type = ((Form_pg_class) GETSTRUCT(tuple))->reloftype;

	ReleaseSysCache(tuple);
	return OidIsValid(type) && get_typ_typrelid(type) == relation;
}

/* Whether an ALTER of the relation reaches the table, or one of its partitions. */
static bool
reaches(Oid relation, Oid table)
{
	return list_member_oid(table_lineage(relation), table) || is_typed_by(table, relation) ||
		   list_member_oid(find_all_inheritors(relation, NoLock, NULL), table);
}

/* The models that follow any table that it reaches. */
static List *
models_around(Oid relation)
{
	List *definitions = definition_list();
	List *found = NIL;
	ListCell *definition;
	ListCell *cell;

	foreach(definition, definitions)
	{
		List *tables = definition_tables(lfirst(definition));

		foreach(cell, tables)
			if (reaches(relation, lfirst_oid(cell)))
				found = list_append_unique_ptr(found, lfirst(definition));
	}
	return found;
}

/* Unless a restore has yet to create the triggers, and would then find them in its way. */
static void
cover_new_partitions(Oid table)
{
	List *lineage = table_lineage(table);
	ListCell *cell;

	foreach(cell, lineage)
		if (definition_list_following(lfirst_oid(cell)) != NIL &&
			OidIsValid(triggers_acting(lfirst_oid(cell), false)))
			triggers_install(lfirst_oid(cell));
}

static bool
reads_column(const Definition *definition, Oid relation, const char *name)
{
	ListCell *cell;

	foreach(cell, definition->bases)
	{
		const Base *base = lfirst(cell);

		if (reaches(relation, base->table) &&
			bms_is_member(get_attnum(base->table, name), base->attnums))
			return true;
	}
	return reaches(relation, definition->source) && text_list_find(definition->inputs, name) >= 0;
}

static void
follow_enabled_triggers(Oid table, const char *name)
{
	if (name != NULL && !triggers_include(table, name))
		return;
	triggers_keep_always(table);
	models_note_rebuild(models_around(table), REASON_TRIGGERS);
}

static void
follow_detach(Oid table, const PartitionCmd *command)
{
	List *definitions = definition_list_reading(table);
	Oid partition = RangeVarGetRelid(command->name, NoLock, true);

	models_note_rebuild(definitions, "a partition was detached");
	if (definitions != NIL && OidIsValid(partition))
		triggers_remove(partition);
}

static void
follow_changed_column(Oid table, const char *name)
{
	List *definitions = models_around(table);
	ListCell *cell;

	foreach(cell, definitions)
		if (reads_column(lfirst(cell), table, name))
			columns_repair(lfirst(cell));
}

static void
follow_subcommand(Oid table, const AlterTableCmd *command)
{
	if (recomputes_column(command))
		follow_changed_column(table, command->name);
	switch (command->subtype)
	{
		case AT_DropColumn: /* the same command may have added another of its name */
		case AT_AlterColumnType:
			follow_changed_column(table, command->name);
			break;
		case AT_AttachPartition:
			cover_new_partitions(table);
			models_note_rebuild(definition_list_reading(table), "a partition was attached");
			break;
		case AT_DetachPartition:
		case AT_DetachPartitionFinalize:
			follow_detach(table, castNode(PartitionCmd, command->def));
			break;
		case AT_SetLogged:
			models_note_rebuild(definition_list_reading(table),
								"the table was unlogged for a time");
			break;
		case AT_EnableTrig:
		case AT_EnableAlwaysTrig:
		case AT_EnableReplicaTrig:
		case AT_EnableTrigAll:
		case AT_EnableTrigUser:
			follow_enabled_triggers(table, command->name);
			break;
		default:
			break;
	}
}

/* A rule named _RETURN is another way to replace a view. */
static void
follow_replaced_view(const RangeVar *name)
{
	Oid view = RangeVarGetRelid(name, NoLock, true);
	List *definitions = get_rel_relkind(view) == RELKIND_VIEW ? definition_list_on(view) : NIL;
	ListCell *cell;

	foreach(cell, definitions)
		columns_repair(lfirst(cell));
}

static void
follow_statement(Node *statement)
{
	Oid table = InvalidOid;
	ListCell *cell;

	if (IsA(statement, AlterTableStmt) &&
		OidIsValid(table =
					   RangeVarGetRelid(((AlterTableStmt *) statement)->relation, NoLock, true)))
		foreach(cell, ((AlterTableStmt *) statement)->cmds)
			follow_subcommand(table, lfirst(cell));
	if (IsA(statement, CreateStmt) && ((CreateStmt *) statement)->partbound != NULL &&
		OidIsValid(table = RangeVarGetRelid(((CreateStmt *) statement)->relation, NoLock, true)))
		cover_new_partitions(table);
	if (IsA(statement, CreateSchemaStmt))
		foreach(cell, ((CreateSchemaStmt *) statement)->schemaElts)
			if (IsA(lfirst(cell), CreateStmt))
				follow_statement(lfirst(cell));
	if (IsA(statement, ViewStmt))
		follow_replaced_view(((ViewStmt *) statement)->view);
	if (IsA(statement, RuleStmt) && ((RuleStmt *) statement)->event == CMD_SELECT)
		follow_replaced_view(((RuleStmt *) statement)->relation);
	if (IsA(statement, RefreshMatViewStmt))
		refresh_ends((RefreshMatViewStmt *) statement);
}

static bool
is_locked_exclusively(Oid table)
{
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, table);
	return holds_lock(&tag, AccessExclusiveLock);
}

static bool
lacks_column(Oid table, const char *name)
{
	return get_attnum(table, name) == InvalidAttrNumber;
}

/* Tables and columns go by many commands, cascades included, so this looks at what is left. */
static void
follow_losses(Definition *definition, const Node *statement)
{
	const RenameStmt *rename = IsA(statement, RenameStmt) ? (const RenameStmt *) statement : NULL;
	ListCell *cell;

	if (get_rel_name(definition->source) == NULL)
	{
		model_remove(definition);
		return;
	}
	foreach(cell, definition->inputs)
	{
		if (!lacks_column(definition->source, lfirst(cell)))
			continue;
		if (rename != NULL && rename->subname != NULL &&
			strcmp(rename->subname, lfirst(cell)) == 0 &&
			!lacks_column(definition->source, rename->newname))
			columns_rename(definition, rename->subname, rename->newname);
		else
			columns_repair(definition);
		return;
	}
}

/* A view goes with whatever it reads, but a table's model can outlive a base or its columns. */
static bool
has_lost_a_base(const Definition *definition)
{
	ListCell *cell;

	foreach(cell, definition->bases)
	{
		const Base *base = lfirst(cell);

		if (!is_locked_exclusively(base->table))
			continue;
		if (get_rel_name(base->table) == NULL)
			return true;
		for (int attnum = -1; (attnum = bms_next_member(base->attnums, attnum)) >= 0;)
			if (lacks_column(base->table, get_attname(base->table, (AttrNumber) attnum, false)))
				return true;
	}
	return false;
}

static void
prepare_to_drop_extensions(const DropStmt *statement)
{
	bool drops_triggers = statement->behavior == DROP_CASCADE && superuser() &&
						  list_member(statement->objects, makeString(EXTENSION_NAME));
	List *definitions = drops_triggers ? definition_list() : NIL;
	ListCell *cell;

	/* Writers lock their table and then the queue, so the other order would deadlock with them. */
	foreach(cell, definitions)
	{
		LockRelationOid(((Definition *) lfirst(cell))->source, AccessExclusiveLock);
		model_members(lfirst(cell), AccessExclusiveLock);
	}
}

static void
protect_storage(const RangeVar *refreshed)
{
	if (catalog_includes(RangeVarGetRelid(refreshed, NoLock, true)))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("cannot refresh \"%s\"", refreshed->relname),
				errdetail("It is storage of extension \"%s\", which a refresh would empty.",
						  EXTENSION_NAME),
				errhint("Leave out the schema %s.", EXTENSION_NAME));
}

/* Being called at a command's start also loads the library, for its hook. */
SQL_FUNCTION(unlearn_follow_ddl)
{
	const EventTriggerData *data = (EventTriggerData *) fcinfo->context;
	ListCell *cell;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("unlearn.follow_ddl is only for the extension's event triggers"));

	/* Buffered rows must go with the extension: installed again, it reuses its models' numbers. */
	if (IsA(data->parsetree, DropStmt) || IsA(data->parsetree, DropOwnedStmt))
		buffer_flush();
	if (IsA(data->parsetree, DropStmt) &&
		((DropStmt *) data->parsetree)->removeType == OBJECT_EXTENSION)
		prepare_to_drop_extensions((DropStmt *) data->parsetree);

	bool has_ended = strcmp(data->event, "ddl_command_end") == 0;

	if (has_ended)
		renaming_ends(data->parsetree);
	else
		renaming_starts(data->parsetree);

	List *definitions = has_ended ? definition_list() : NIL;

	if (has_ended && IsA(data->parsetree, AlterTableStmt))
		restore_keep_trigger(((AlterTableStmt *) data->parsetree)->relation);
	if (!has_ended && IsA(data->parsetree, RefreshMatViewStmt))
		protect_storage(((RefreshMatViewStmt *) data->parsetree)->relation);
	if (!has_ended && IsA(data->parsetree, RefreshMatViewStmt))
		refresh_starts((RefreshMatViewStmt *) data->parsetree);
	foreach(cell, definitions)
	{
		complete_follow_rename(lfirst(cell), data->parsetree);
		if (is_locked_exclusively(((Definition *) lfirst(cell))->source))
			follow_losses(lfirst(cell), data->parsetree);
		if (has_lost_a_base(lfirst(cell)))
			columns_repair(lfirst(cell));
	}

	/* A data-only restore may enable the triggers before it brings their models. */
	if (definitions != NIL || (has_ended && IsA(data->parsetree, AlterTableStmt)))
		follow_statement(data->parsetree);
	PG_RETURN_VOID();
}
