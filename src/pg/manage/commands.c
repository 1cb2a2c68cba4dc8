/* The SQL functions that create, change and drop models. */
#include "postgres.h"

#include "pg/manage/commands.h"

#include "access/table.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "pg/base/compat.h"
#include "pg/base/launch.h"
#include "pg/base/locks.h"
#include "pg/base/text_list.h"
#include "pg/capture/capture.h"
#include "pg/capture/outdating.h"
#include "pg/capture/triggers.h"
#include "pg/catalog/catalog.h"
#include "pg/catalog/columns.h"
#include "pg/catalog/members.h"
#include "pg/catalog/model_options.h"
#include "pg/catalog/privileges.h"
#include "pg/catalog/readers.h"
#include "pg/catalog/state.h"
#include "pg/filter/workload.h"
#include "pg/manage/bases.h"
#include "pg/manage/needs.h"
#include "pg/manage/removal.h"
#include "pg/neighbours/complete.h"
#include "pg/planner/preload.h"
#include "pg/privacy/rules.h"
#include "pg/training/job.h"

#define MAX_NAME_BYTES 200

static void
require_argument(FunctionCallInfo fcinfo, int index, const char *name)
{
	if (PG_ARGISNULL(index))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("%s cannot be NULL", name));
}

static void
require_writable(const char *command)
{
	PreventCommandDuringRecovery(command);
	PreventCommandIfReadOnly(command);
	PreventCommandIfParallelMode(command);
}

/* Ownership is checked first, so that no stranger can queue for a strong lock.  NIL if it goes. */
static List *
lock_own_table(Oid table, LOCKMODE mode)
{
	require_owner(table);
	LockRelationOid(table, mode);
	if (!OidIsValid(table_owner(table)))
		return NIL;
	require_owner(table);
	return table_members(table, mode);
}

/* Writers must finish first, or their rows would stay queued for no model. */
static LOCKMODE
lock_for_dropping(Oid table)
{
	bool drops_triggers = list_length(definition_list_following(table)) == 1;

	return drops_triggers ? AccessExclusiveLock : ShareRowExclusiveLock;
}

/* The definition as it is once its table and the model are locked. */
static Definition *
lock_model(const Definition *definition, LOCKMODE table_mode, bool missing_ok)
{
	ListCell *cell;

	lock_own_table(definition->source, table_mode);
	foreach(cell, definition->bases)
	{
		Oid base = ((Base *) lfirst(cell))->table;
		LOCKMODE mode = table_mode == AccessShareLock ? table_mode : lock_for_dropping(base);

		LockRelationOid(base, mode);
		table_members(base, mode);
	}
	model_lock(definition->id);

	Definition *current = definition_by_id(definition->id);

	if (current == NULL && !missing_ok)
		definition_report_dropped(definition->name);
	return current;
}

static char *
choose_name(const Definition *definition, char *name)
{
	Oid table = definition->source;
	char *chosen =
		name != NULL ? name : psprintf("%s_%s", get_rel_name(table), definition->kind->name);
	const Definition *namesake = definition_by_name(chosen, true);

	if (name == NULL && namesake != NULL && namesake->source != table)
	{
		chosen = psprintf("%s_%s", get_namespace_name(get_rel_namespace(table)), chosen);
		namesake = definition_by_name(chosen, true);
	}
	if (namesake != NULL)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("model \"%s\" already exists", chosen),
				errhint("Pass another name, or drop that model first."));
	if (chosen[0] == '\0' || strlen(chosen) > MAX_NAME_BYTES)
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
				errmsg("a model's name must have from 1 to %d bytes", MAX_NAME_BYTES));
	return chosen;
}

/* Stores an untrained model. */
static Definition *
define_model(const ModelRequest *request, bool is_restored)
{
	Definition *definition = palloc0(sizeof(Definition));
	Relation table = table_open(request->source, NoLock);
	State state = {.version = request->version};

	definition->source = RelationGetRelid(table);
	definition->kind = definition_kind(request->kind);
	definition->name = choose_name(definition, request->name);
	definition->options = request->options == NULL
							  ? DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum("{}")))
							  : options_respell(definition->kind, request->options);
	columns_take(definition, table,
				 request->columns == 0 ? columns_worth_modelling(table)
									   : text_list_from_array(request->columns));
	needs_require(definition);
	if (request->columns == 0 && definition->kind->has_measure)
		columns_take(definition, table, needs_measure_and_categories(table, definition));
	table_close(table, NoLock);
	definition->options = options_follow_columns(definition, definition->columns);
	complete_take(definition, is_restored);
	workload_take(definition, definition->options);
	bases_choose(definition);
	if (is_restored)
		bases_require_rights(definition);
	else
		bases_capture(definition, NIL);
	state.model = definition->id = catalog_next_model();

	model_lock(definition->id);
	definition_store(definition);
	state_publish(definition, &state, CONTENT_NONE, NULL);
	capture_announce(definition);
	CommandCounterIncrement();
	return definition;
}

SQL_FUNCTION(unlearn_create_model)
{
	require_writable("unlearn.create_model");
	require_argument(fcinfo, 0, "source");

	/* No writer may be under way while the model comes to be: its rows would go uncaptured. */
	Oid source = PG_GETARG_OID(0);
	List *members = lock_own_table(source, ShareRowExclusiveLock);

	if (members == NIL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE), errmsg("the table was dropped meanwhile"));
	require_argument(fcinfo, 1, "kind");

	bool is_private = definition_kind(TEXT_ARGUMENT(1))->privacy != NULL;

	if (get_rel_relkind(source) != RELKIND_VIEW)
	{
		require_followable(source, members);
		if (!is_private)
			capture_table(source);
	}
	else if (is_private || get_rel_persistence(source) == RELPERSISTENCE_TEMP)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("cannot model \"%s\": %s", get_rel_name(source),
					   is_private ? "it is a view, and noise is scaled to one row of a table"
								  : "it is temporary, so no worker can read it"));

	Definition *definition = define_model(
		&(ModelRequest){source, TEXT_ARGUMENT(1), PG_ARGISNULL(2) ? 0 : PG_GETARG_DATUM(2),
						PG_ARGISNULL(3) ? NULL : PG_GETARG_JSONB_P(3), TEXT_ARGUMENT(4)},
		false);

	privacy_take_options(NULL, definition);
	privacy_request_collection(definition);
	if (PG_ARGISNULL(5) || PG_GETARG_BOOL(5))
		launch_at_commit_or_warn();
	else
	{
		privacy_refuse(definition, "be trained in the foreground");
		ereport(NOTICE, errmsg("training model \"%s\"", definition->name));
		job_run_here(definition, NULL);
	}
	if (model_kind_serves_queries(definition->kind))
		preload_advise();
	PG_RETURN_TEXT_P(cstring_to_text(definition->name));
}

/* A dump brings the triggers itself, before or after this. */
const Definition *
model_restore(const ModelRequest *request)
{
	Oid source = request->source;

	require_owner(source);

	const Definition *namesake = definition_by_name(request->name, true);

	if (namesake != NULL && namesake->source == source)
		return NULL;

	List *members =
		lock_own_table(source, OidIsValid(triggers_acting(source, true)) ? ShareRowExclusiveLock
																		 : AccessShareLock);

	if (get_rel_relkind(source) != RELKIND_VIEW && !superuser())
		require_followable(source, members);

	const Definition *definition = define_model(request, true);
	bool is_captured = triggers_gap(model_members(definition, AccessShareLock)) == NULL;
	const char *readers = readers_role_name(definition->options);

	if (readers != NULL && !OidIsValid(readers_resolve(definition->options)))
		ereport(WARNING,
				errmsg("model \"%s\" has no readers, since role \"%s\" does not exist",
					   definition->name, readers),
				errhint("Create the role, and set the option with unlearn.alter_model."));
	if (is_captured)
		model_members(definition, ShareRowExclusiveLock);
	if (is_captured || definition->kind->privacy != NULL)
		launch_at_commit();
	return definition;
}

SQL_FUNCTION(unlearn_alter_model)
{
	require_writable("unlearn.alter_model");
	require_argument(fcinfo, 1, "options");

	const Definition *before =
		lock_model(definition_by_name(TEXT_ARGUMENT(0), false), AccessShareLock, false);
	Definition after = *before;
	Jsonb *changes = options_respell(before->kind, PG_GETARG_JSONB_P(1));

	after.options = options_merge(before->options, changes);
	after.options = options_follow_columns(&after, after.columns);
	needs_require(&after);
	workload_take(&after, changes);
	privacy_take_options(before, &after);
	complete_take(&after, false);
	if (bases_revise(&after) || list_length(after.columns) > list_length(before->columns))
		model_reset(&after, "its options changed");
	else if (options_need_training(before, &after))
		model_retrain(&after, "its options changed");
	launch_at_commit();
	CommandCounterIncrement();
	PG_RETURN_VOID();
}

SQL_FUNCTION(unlearn_drop_model)
{
	require_writable("unlearn.drop_model");

	bool if_exists = !PG_ARGISNULL(1) && PG_GETARG_BOOL(1);
	const Definition *definition = definition_by_name(TEXT_ARGUMENT(0), if_exists);

	if (definition != NULL)
		definition = lock_model(definition, lock_for_dropping(definition->source), if_exists);
	if (definition != NULL)
		model_remove(definition);
	else
		ereport(NOTICE, errmsg("model \"%s\" does not exist, skipping", TEXT_ARGUMENT(0)));
	PG_RETURN_VOID();
}

SQL_FUNCTION(unlearn_refresh)
{
	require_writable("unlearn.refresh");

	const Definition *definition =
		lock_model(definition_by_name(TEXT_ARGUMENT(0), false), AccessShareLock, false);
	List *tables = definition_tables(definition);
	ListCell *cell;

	privacy_refuse(definition, "be refreshed in the foreground");
	foreach(cell, tables)
		if (members_objection(table_members(lfirst_oid(cell), NoLock)) == NULL &&
			may_add_triggers(lfirst_oid(cell)))
			capture_table(lfirst_oid(cell));
	PG_RETURN_INT64(job_run_here(definition, TEXT_ARGUMENT(1)));
}
