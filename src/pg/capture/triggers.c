#include "postgres.h"

#include "pg/capture/triggers.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/dependency.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "core/random.h"
#include "pg/base/compat.h"
#include "pg/base/names.h"
#include "pg/catalog/catalog.h"
#include "pg/catalog/members.h"

#define ROW_EVENTS (TRIGGER_TYPE_INSERT | TRIGGER_TYPE_DELETE | TRIGGER_TYPE_UPDATE)

typedef struct CaptureTrigger
{
	Oid oid;
	char *name;
	bool for_rows;
	bool inherited;
	char firing;
	TransactionId altered_by; /* invalid if it is as it was created */
} CaptureTrigger;

/* Anyone who may create triggers can name our function, so only the exact forms count. */
static List *
list_triggers(Oid table)
{
	Oid function = catalog_capture_function();
	Relation catalog = table_open(TriggerRelationId, AccessShareLock);
	List *triggers = NIL;
	ScanKeyData key;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_trigger_tgrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(table));

	SysScanDesc scan = systable_beginscan(catalog, TriggerRelidNameIndexId, true, NULL, 1, &key);

	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_trigger form = (Form_pg_trigger) GETSTRUCT(tuple);
		bool for_rows = form->tgtype == (TRIGGER_TYPE_ROW | ROW_EVENTS);

		if (form->tgfoid != function || (!for_rows && form->tgtype != TRIGGER_TYPE_TRUNCATE) ||
			form->tgdeferrable || form->tgattr.dim1 > 0 ||
			!heap_attisnull(tuple, Anum_pg_trigger_tgqual, NULL))
			continue;

		CaptureTrigger *trigger = palloc(sizeof(CaptureTrigger));

		*trigger = (CaptureTrigger){form->oid, pstrdup(NameStr(form->tgname)), for_rows,
									OidIsValid(form->tgparentid), form->tgenabled};
		if ((tuple->t_data->t_infomask & HEAP_UPDATED) != 0)
			trigger->altered_by = HeapTupleHeaderGetRawXmin(tuple->t_data);
		triggers = lappend(triggers, trigger);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return triggers;
}

Oid
triggers_acting(Oid table, bool for_rows)
{
	List *triggers = list_triggers(table);
	ListCell *cell;

	foreach(cell, triggers)
	{
		const CaptureTrigger *trigger = lfirst(cell);

		if (trigger->for_rows == for_rows && trigger->firing == TRIGGER_FIRES_ALWAYS)
			return trigger->oid;
	}
	return InvalidOid;
}

/* Queries stop seeing such a partition before the command that detaches it ends, if ever. */
static bool
is_losing_partition(Oid table)
{
	bool detaching = false;

	if (get_rel_relkind(table) == RELKIND_PARTITIONED_TABLE)
		(void) find_inheritance_children_extended(table, true, NoLock, &detaching, NULL);
	return detaching;
}

const char *
triggers_gap(const List *members)
{
	const char *objection = members_objection(members);
	ListCell *cell;

	if (objection != NULL)
		return objection;
	foreach(cell, members)
	{
		Oid member = lfirst_oid(cell);

		if (is_losing_partition(member))
			return psprintf("a partition of \"%s\" is being detached", get_rel_name(member));
		if ((!OidIsValid(triggers_acting(member, true)) ||
			 !OidIsValid(triggers_acting(member, false))) &&
			get_rel_name(member) != NULL && get_rel_relkind(member) != RELKIND_MATVIEW)
			return psprintf("a trigger on \"%s\" is disabled or missing", get_rel_name(member));
	}
	return NULL;
}

/* The high half is never 0, and names the cluster: pg_upgrade makes all triggers anew. */
static int64
blank_seal(void)
{
	return (int64) ((hash_word(GetSystemIdentifier()) | 1) << 32);
}

int64
triggers_seal(const List *members)
{
	uint32 sum = 0;
	ListCell *member;
	ListCell *cell;

	foreach(member, members)
	{
		List *triggers = list_triggers(lfirst_oid(member));

		foreach(cell, triggers)
		{
			const CaptureTrigger *trigger = lfirst(cell);

			if (TransactionIdIsValid(trigger->altered_by))
				sum += (uint32) hash_word((uint64) trigger->oid << 32 | trigger->altered_by);
		}
	}
	return blank_seal() | sum;
}

bool
triggers_were_touched(const Definition *definition, int64 seal)
{
	return (seal & ~(int64) PG_UINT32_MAX) == blank_seal() &&
		   seal != triggers_seal(model_members(definition, NoLock));
}

void
triggers_report_gap(Oid table, const char *gap)
{
	ereport(
		ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg("changes to table \"%s\" cannot be followed: %s", get_rel_name(table), gap),
		errhint(
			"Undo that, and its models are rebuilt.  unlearn.refresh replaces a missing trigger."));
}

bool
triggers_are_present(Relation table)
{
	const TriggerDesc *triggers = table->trigdesc;

	if (table->rd_rel->relkind == RELKIND_MATVIEW)
		return true;
	if (triggers == NULL || !triggers->trig_truncate_after_statement)
		return false;
	for (int i = 0; i < triggers->numtriggers; i++)
		if (triggers->triggers[i].tgfoid == catalog_capture_function())
			return true;
	return false;
}

bool
triggers_are_own(Relation table)
{
	for (int i = 0; table->trigdesc != NULL && i < table->trigdesc->numtriggers; i++)
	{
		const Trigger *trigger = &table->trigdesc->triggers[i];

		if (TRIGGER_FOR_ROW(trigger->tgtype) && !trigger->tgisclone &&
			trigger->tgfoid == catalog_capture_function())
			return true;
	}
	return table->rd_rel->relkind == RELKIND_MATVIEW;
}

bool
triggers_include(Oid table, const char *name)
{
	List *triggers = list_triggers(table);
	ListCell *cell;

	foreach(cell, triggers)
		if (strcmp(((CaptureTrigger *) lfirst(cell))->name, name) == 0)
			return true;
	return false;
}

/* The name ends in the table's OID, so that a partition's own and inherited triggers differ. */
static bool
install_trigger(Oid table, bool for_rows)
{
	List *triggers = list_triggers(table);
	ListCell *cell;

	foreach(cell, triggers)
		if (((CaptureTrigger *) lfirst(cell))->for_rows == for_rows &&
			!((CaptureTrigger *) lfirst(cell))->inherited)
			return false;

	CreateTrigStmt *statement = makeNode(CreateTrigStmt);
	Oid user;
	int security;

	statement->trigname = psprintf("unlearn_%s_%u", for_rows ? "rows" : "truncate", table);
	statement->relation =
		makeRangeVar(get_namespace_name(get_rel_namespace(table)), get_rel_name(table), -1);
	statement->funcname = list_make2(makeString(EXTENSION_NAME), makeString("capture"));
	statement->row = for_rows;
	statement->timing = TRIGGER_TYPE_AFTER;
	statement->events = for_rows ? ROW_EVENTS : TRIGGER_TYPE_TRUNCATE;

	/* Owning the modelled table is enough, whoever owns its partitions. */
	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(BOOTSTRAP_SUPERUSERID, security | SECURITY_LOCAL_USERID_CHANGE);
	CreateTriggerFiringOn(statement, NULL, table, InvalidOid, InvalidOid, InvalidOid,
						  catalog_capture_function(), InvalidOid, NULL, false, false,
						  TRIGGER_FIRES_ALWAYS);
	SetUserIdAndSecContext(user, security);
	CommandCounterIncrement();
	return true;
}

bool
triggers_install(Oid table)
{
	if (get_rel_relkind(table) == RELKIND_MATVIEW)
		return false;

	List *members = table_members(table, NoLock);
	bool installed = install_trigger(table, true);
	ListCell *cell;

	foreach(cell, members)
		if (get_rel_relkind(lfirst_oid(cell)) != RELKIND_FOREIGN_TABLE)
			installed |= install_trigger(lfirst_oid(cell), false);
	return installed;
}

void
triggers_keep_always(Oid table)
{
	List *members = table_members(table, NoLock);
	ListCell *member;
	ListCell *cell;

	foreach(member, members)
	{
		List *triggers = list_triggers(lfirst_oid(member));

		foreach(cell, triggers)
		{
			const CaptureTrigger *trigger = lfirst(cell);

			if (trigger->firing == TRIGGER_FIRES_ALWAYS || trigger->firing == TRIGGER_DISABLED)
				continue;

			Relation relation = table_open(lfirst_oid(member), ShareRowExclusiveLock);

			set_trigger_firing(relation, trigger->name, TRIGGER_FIRES_ALWAYS,
							   ShareRowExclusiveLock);
			table_close(relation, NoLock);
			CommandCounterIncrement();
		}
	}
}

void
triggers_remove(Oid table)
{
	List *members = table_members(table, NoLock);
	ListCell *member;
	ListCell *cell;

	foreach(member, members)
	{
		Oid oid = lfirst_oid(member);
		List *triggers = list_triggers(oid);

		foreach(cell, triggers)
		{
			const CaptureTrigger *trigger = lfirst(cell);
			ObjectAddress address = {TriggerRelationId, trigger->oid, 0};

			if (!trigger->inherited && (trigger->for_rows ? definition_list_following(oid)
														  : definition_list_reading(oid)) == NIL)
				performDeletion(&address, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
		}
	}
}
