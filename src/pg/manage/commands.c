/* The SQL functions that create, change and drop models. */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/catalog.h"
#include "catalog/namespace.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "pg/base/compat.h"
#include "pg/base/locks.h"
#include "pg/base/text_list.h"
#include "pg/capture/capture.h"
#include "pg/capture/triggers.h"
#include "pg/catalog/catalog.h"
#include "pg/catalog/model_options.h"
#include "pg/catalog/privileges.h"
#include "pg/catalog/queue.h"
#include "pg/catalog/state.h"
#include "pg/manage/columns.h"
#include "pg/manage/lifecycle.h"
#include "pg/planner/preload.h"
#include "pg/manage/measure.h"
#include "pg/privacy/rules.h"
#include "pg/training/job.h"
#include "pg/training/launch.h"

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

/* The definition as it is once its table and the model are locked. */
static Definition *
lock_model(const Definition *definition, LOCKMODE table_mode, bool missing_ok)
{
	lock_own_table(definition->source, table_mode);
	model_lock(definition->id);

	Definition *current = definition_by_id(definition->id);

	if (current == NULL && !missing_ok)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("model \"%s\" was dropped meanwhile", definition->name));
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

/* Stores an untrained model from the arguments that create_model and restore_model share. */
static Definition *
define_model(FunctionCallInfo fcinfo, int64 version)
{
	Definition *definition = palloc0(sizeof(Definition));
	Relation table = table_open(PG_GETARG_OID(0), NoLock);
	State state = {.version = version};

	definition->source = RelationGetRelid(table);
	definition->kind = definition_kind(TEXT_ARGUMENT(1));
	definition->name = choose_name(definition, TEXT_ARGUMENT(4));
	definition->options = PG_ARGISNULL(3)
							  ? DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum("{}")))
							  : PG_GETARG_JSONB_P(3);
	columns_take(definition, table,
				 PG_ARGISNULL(2) ? columns_worth_modelling(table)
								 : text_list_from_array(PG_GETARG_DATUM(2)));
	measure_require(definition);
	if (PG_ARGISNULL(2) && definition->kind->has_measure)
		columns_take(definition, table, measure_and_categories(table, definition));
	table_close(table, NoLock);
	definition->options = options_follow_columns(definition, definition->columns);
	state.model = definition->id = catalog_next_model();

	model_lock(definition->id);
	definition_store(definition);
	state_publish(definition, &state, CONTENT_NONE, NULL);
	capture_announce(definition->source);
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
	const char *objection = members_objection(members);

	if (members == NIL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE), errmsg("the table was dropped meanwhile"));
	if (objection == NULL && IsCatalogRelationOid(source))
		objection = "it is a system catalog";
	if (objection == NULL && get_rel_namespace(source) == get_namespace_oid(EXTENSION_NAME, false))
		objection = "it is in the extension's own schema";
	if (objection != NULL)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("cannot model \"%s\": %s", get_rel_name(source), objection),
				errhint("Models need an ordinary or partitioned table that is logged."));

	require_argument(fcinfo, 1, "kind");
	if (definition_kind(TEXT_ARGUMENT(1))->privacy == NULL && triggers_install(source))
		models_note_rebuild(definition_list_on(source), REASON_TRIGGERS);

	Definition *definition = define_model(fcinfo, 0);

	privacy_take_options(NULL, definition);
	privacy_request_collection(definition);
	if (PG_ARGISNULL(5) || PG_GETARG_BOOL(5))
		launch_at_commit();
	else
	{
		privacy_refuse(definition, "be trained in the foreground");
		ereport(NOTICE, errmsg("training model \"%s\"", definition->name));
		job_run_here(definition, NULL);
	}
	if (definition->kind->tabulate != NULL)
		preload_advise();
	PG_RETURN_TEXT_P(cstring_to_text(definition->name));
}

/* A dump brings the triggers itself, before or after this. */
SQL_FUNCTION(unlearn_restore_model)
{
	Oid source = PG_GETARG_OID(0);

	if (definition_by_name(TEXT_ARGUMENT(4), true) != NULL)
		PG_RETURN_VOID();
	lock_own_table(source, OidIsValid(triggers_acting(source, true)) ? ShareRowExclusiveLock
																	 : AccessShareLock);
	if (define_model(fcinfo, PG_GETARG_INT64(5))->kind->privacy != NULL ||
		OidIsValid(triggers_acting(source, true)))
		launch_at_commit();
	PG_RETURN_VOID();
}

SQL_FUNCTION(unlearn_alter_model)
{
	require_writable("unlearn.alter_model");
	require_argument(fcinfo, 1, "options");

	const Definition *before =
		lock_model(definition_by_name(TEXT_ARGUMENT(0), false), AccessShareLock, false);
	Definition after = *before;

	after.options = options_merge(before->options, PG_GETARG_JSONB_P(1));
	after.options = options_follow_columns(&after, after.columns);
	measure_require(&after);
	privacy_take_options(before, &after);
	definition_store(&after);
	if (options_need_training(before, &after))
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

	/* Writers must finish first, or their rows would stay queued for no model. */
	if (definition != NULL)
	{
		bool drops_triggers = list_length(definition_list_on(definition->source)) == 1;

		definition = lock_model(
			definition, drops_triggers ? AccessExclusiveLock : ShareRowExclusiveLock, if_exists);
	}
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
	Oid source = definition->source;

	privacy_refuse(definition, "be refreshed in the foreground");
	if (members_objection(table_members(source, NoLock)) == NULL && triggers_install(source))
		models_note_rebuild(definition_list_on(source), REASON_TRIGGERS);
	PG_RETURN_INT64(job_run_here(definition, TEXT_ARGUMENT(1)));
}
