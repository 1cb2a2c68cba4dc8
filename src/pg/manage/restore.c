#include "postgres.h"

#include "pg/manage/restore.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/varlena.h"

#include "pg/base/attempt.h"
#include "pg/base/compat.h"
#include "pg/base/names.h"
#include "pg/base/text_list.h"
#include "pg/base/types.h"
#include "pg/catalog/catalog.h"
#include "pg/catalog/privileges.h"
#include "pg/catalog/receipt.h"
#include "pg/manage/commands.h"
#include "pg/privacy/collection.h"
#include "pg/privacy/ledger.h"

#define MAX_VERSION (PG_INT64_MAX / 2)

enum
{
	DUMPED_SOURCE,
	DUMPED_KIND,
	DUMPED_COLUMNS,
	DUMPED_OPTIONS,
	DUMPED_NAME,
	DUMPED_VERSION,
	DUMPED_COLLECTED_UNDER,
	DUMPED_COLLECTION,
	DUMPED_FIELDS
};

typedef struct FieldType
{
	Oid oid;
	bool is_optional;
} FieldType;

/* A table or role that is not here is NULL, and InvalidOid. */
typedef struct Fields
{
	Datum values[RECEIPT_FIELDS];
	bool nulls[RECEIPT_FIELDS];
} Fields;

static const FieldType spend_types[SPEND_FIELDS] = {
	{INT8OID}, {REGCLASSOID}, {TEXTOID}, {FLOAT8OID}, {TIMESTAMPTZOID}};

static const FieldType receipt_types[RECEIPT_FIELDS] = {
	{TIMESTAMPTZOID},   {INT8OID, true},  {TEXTOID},        {REGCLASSOID, true}, {TEXTOID},
	{REGROLEOID, true}, {INT8OID},        {TEXTOID},        {TEXTOID},           {INT8OID, true},
	{INT8OID, true},    {PG_SNAPSHOTOID}, {TIMESTAMPTZOID}, {TEXTOID, true}};

static const FieldType model_types[DUMPED_FIELDS] = {
	{TEXTOID}, {TEXTOID}, {TEXTARRAYOID},         {JSONBOID},
	{TEXTOID}, {INT8OID}, {PG_SNAPSHOTOID, true}, {BYTEAOID, true}};

static void
report_malformed(void)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("unlearn.dumped takes only the rows that pg_dump wrote"));
}

/* Unlike regclass's input, this passes over a schema that is missing or closed to the user. */
static Oid
find_table(const char *name)
{
	List *parts;

	if (!SplitIdentifierString(pstrdup(name), '.', &parts) || list_length(parts) != 2)
		return InvalidOid;
	return get_relname_relid(lsecond(parts), get_namespace_oid(linitial(parts), true));
}

static Oid
find_role(const char *name)
{
	List *parts;

	if (!SplitIdentifierString(pstrdup(name), '.', &parts) || list_length(parts) != 1)
		return InvalidOid;
	return get_role_oid(linitial(parts), true);
}

static Fields
read_fields(const List *texts, const FieldType *types, int count)
{
	Fields fields = {0};

	if (list_length(texts) != count)
		report_malformed();
	for (int i = 0; i < count; i++)
	{
		char *text = list_nth(texts, i);

		if (text == NULL && !types[i].is_optional)
			report_malformed();
		if (text == NULL)
			fields.nulls[i] = true;
		else if (types[i].oid == REGCLASSOID || types[i].oid == REGROLEOID)
		{
			Oid found = types[i].oid == REGCLASSOID ? find_table(text) : find_role(text);

			fields.values[i] = ObjectIdGetDatum(found);
			fields.nulls[i] = !OidIsValid(found);
		}
		else
			fields.values[i] = type_read(types[i].oid, text, -1);
	}
	return fields;
}

/* Warns once for a run of one table's rows. */
static bool
is_anothers(Oid table, FmgrInfo *site)
{
	if (!OidIsValid(table) || owns_relation(table, GetUserId()))
		return false;
	if (site->fn_extra == NULL)
		site->fn_extra = MemoryContextAllocZero(site->fn_mcxt, sizeof(Oid));
	if (*(Oid *) site->fn_extra != table)
		ereport(WARNING, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("receipts and spends of \"%s\" are not restored: you do not own it",
					   get_rel_name(table)));
	*(Oid *) site->fn_extra = table;
	return true;
}

static void
restore_spend(const List *texts, FmgrInfo *site)
{
	Fields spend = read_fields(texts, spend_types, SPEND_FIELDS);

	if (!spend.nulls[SPEND_SOURCE] &&
		!is_anothers(DatumGetObjectId(spend.values[SPEND_SOURCE]), site))
		ledger_restore(spend.values, spend.nulls);
}

static void
restore_receipt(const List *texts, FmgrInfo *site)
{
	Fields receipt = read_fields(texts, receipt_types, RECEIPT_FIELDS);
	Oid source = DatumGetObjectId(receipt.values[RECEIPT_SOURCE]);

	if (is_anothers(source, site) ||
		is_anothers(find_table(list_nth(texts, RECEIPT_SOURCE_NAME)), site))
		return;
	if (!superuser())
	{
		receipt.values[RECEIPT_OWNER] =
			ObjectIdGetDatum(OidIsValid(source) ? table_owner(source) : GetUserId());
		catalog_set_text(receipt.values, receipt.nulls, RECEIPT_RESTORED_BY,
						 GetUserNameFromId(GetUserId(), false));
	}

	/* Stored as InvalidOid, which the view shows as NULL. */
	receipt.nulls[RECEIPT_SOURCE] = receipt.nulls[RECEIPT_OWNER] = false;
	receipt_restore(receipt.values, receipt.nulls);
}

static void
define_dumped_model(void *argument)
{
	const Fields *model = argument;
	const Datum *values = model->values;
	Datum source = DirectFunctionCall1(regclassin,
									   CStringGetDatum(TextDatumGetCString(values[DUMPED_SOURCE])));
	const Definition *definition = model_restore(&(ModelRequest){
		DatumGetObjectId(source), TextDatumGetCString(values[DUMPED_KIND]), values[DUMPED_COLUMNS],
		DatumGetJsonbP(values[DUMPED_OPTIONS]), TextDatumGetCString(values[DUMPED_NAME]),
		DatumGetInt64(values[DUMPED_VERSION])});

	if (definition == NULL || definition->kind->privacy == NULL || model->nulls[DUMPED_COLLECTION])
		return;

	bytea *content = DatumGetByteaP(values[DUMPED_COLLECTION]);

	collection_store(
		definition->id, values[DUMPED_COLLECTED_UNDER],
		&(Writer){.bytes = (uint8 *) VARDATA(content), .size = VARSIZE(content) - VARHDRSZ});
}

/* A model that does not fit this database, or is not the user's, must not fail the restore. */
static void
restore_model(const List *texts)
{
	Fields model = read_fields(texts, model_types, DUMPED_FIELDS);
	int64 version = DatumGetInt64(model.values[DUMPED_VERSION]);

	if (version < 0 || version > MAX_VERSION ||
		model.nulls[DUMPED_COLLECTED_UNDER] != model.nulls[DUMPED_COLLECTION])
		report_malformed();

	ErrorData *error = attempt(define_dumped_model, &model);

	if (error == NULL)
		return;
	if (ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_TRANSACTION_ROLLBACK ||
		ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_INSUFFICIENT_RESOURCES ||
		error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE)
		ReThrowError(error);
	ereport(WARNING, errcode(error->sqlerrcode),
			errmsg("model \"%s\" is not restored: %s", (char *) list_nth(texts, DUMPED_NAME),
				   error->message));
}

static Oid
dumped_table(void)
{
	return catalog_exists() ? find_table(EXTENSION_NAME ".dumped") : InvalidOid;
}

SQL_FUNCTION(unlearn_restore_row)
{
	const TriggerData *data = (TriggerData *) fcinfo->context;
	Datum values[2];
	bool nulls[2];

	if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_FOR_ROW(data->tg_event) ||
		RelationGetRelid(data->tg_relation) != dumped_table() ||
		RelationGetNumberOfAttributes(data->tg_relation) != lengthof(values))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("unlearn.restore_row is only for the trigger on unlearn.dumped"));
	heap_deform_tuple(data->tg_trigtuple, RelationGetDescr(data->tg_relation), values, nulls);

	const char *entry = nulls[0] ? "" : TextDatumGetCString(values[0]);
	List *texts = nulls[1] ? NIL : text_list_from_array(values[1]);

	if (strcmp(entry, "spend") == 0)
		restore_spend(texts, fcinfo->flinfo);
	else if (strcmp(entry, "receipt") == 0)
		restore_receipt(texts, fcinfo->flinfo);
	else if (strcmp(entry, "model") == 0)
		restore_model(texts);
	else
		report_malformed();
	return PointerGetDatum(NULL);
}

void
restore_keep_trigger(const RangeVar *altered)
{
	Oid dumped = dumped_table();

	if (!OidIsValid(dumped) || RangeVarGetRelid(altered, NoLock, true) != dumped)
		return;

	Relation table = table_open(dumped, ShareRowExclusiveLock);

	set_trigger_firing(table, NULL, TRIGGER_FIRES_ALWAYS, ShareRowExclusiveLock);
	table_close(table, NoLock);
	CommandCounterIncrement();
}
