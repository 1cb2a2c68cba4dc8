#include "postgres.h"

#include "pg/privacy/rules.h"

#include "access/table.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "pg/base/arena.h"
#include "pg/base/compat.h"
#include "pg/catalog/model_options.h"
#include "pg/catalog/privileges.h"
#include "pg/catalog/readers.h"
#include "pg/catalog/queue.h"
#include "pg/catalog/shape.h"
#include "pg/privacy/ledger.h"

static char *
option_text(const Definition *definition, const char *name)
{
	JsonbValue *value = options_find_stored(definition->options, name);

	if (value == NULL)
		return "";
	if (value->type == jbvString)
		return pnstrdup(value->val.string.val, value->val.string.len);
	return JsonbToCString(NULL, &JsonbValueToJsonb(value)->root, 0);
}

static bool
is_changed(const Definition *before, const Definition *after, const char *name)
{
	return strcmp(before != NULL ? option_text(before, name) : "", option_text(after, name)) != 0;
}

bool
privacy_is_insider(Oid table, const Bitmapset *attnums)
{
	return OidIsValid(table_owner(table)) &&
		   (owns_relation(table, GetUserId()) || may_read_columns(table, attnums, GetUserId()));
}

void
privacy_require_reader(const Definition *definition)
{
	Oid role = definition->readers;

	if (strcmp(option_text(definition, "readers"), "public") != 0 &&
		!(OidIsValid(role) && has_privs_of_role(GetUserId(), role)) &&
		!privacy_is_insider(definition->source, definition_attnums(definition)))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for model \"%s\"", definition->name),
				errhint("It answers the role in its option \"readers\", and roles that can read "
						"its table."));
}

static void
require_plain_number(const Definition *definition, const ModelColumn *column)
{
	if (column->input < 0)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a model of kind %s cannot take the expression %s", definition->kind->name,
					   column->name),
				errdetail("If it failed on some row, the failure would reveal that row."),
				errhint("Store it in a generated column."));
	shape_require_number(column, "coordinate");
}

static void
require_fit(const Definition *definition, Host *host)
{
	const ModelKind *kind = definition->kind;
	char relkind = get_rel_relkind(definition->source);

	if (kind->privacy == NULL)
		return;
	if (relkind != RELKIND_RELATION && relkind != RELKIND_PARTITIONED_TABLE)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("a model of kind %s needs a table", kind->name),
				errdetail("Noise is scaled to one row, which a view may count more than once."));
	if (list_length(definition->columns) != kind->privacy->ncolumns)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a model of kind %s needs exactly %d columns", kind->name,
					   kind->privacy->ncolumns),
				errhint("List the coordinates in the argument columns, x first."));

	const Shape *shape = shape_of(definition);
	Options options = options_parse(definition);

	for (int i = 0; i < shape->ncolumns; i++)
		require_plain_number(definition, &shape->columns[i]);
	if (option_find(&options, "epsilon") == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a model of kind %s needs the option \"epsilon\"", kind->name),
				errhint("Give the privacy loss of one collection, as in '{\"epsilon\": 0.2}'."));
	kind->privacy->check(host, &options);
}

/* A low setting in a session that runs DDL or a restore must not cost a model its collection. */
void
privacy_require_fit(const Definition *definition)
{
	Host *host = arena_in(CurrentMemoryContext, NULL);

	host->memory = SIZE_MAX;
	require_fit(definition, host);
}

void
privacy_require_room(const Definition *definition)
{
	require_fit(definition, arena_in(CurrentMemoryContext, NULL));
}

void
privacy_refuse(const Definition *definition, const char *action)
{
	if (definition->kind->privacy != NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("model \"%s\" is differentially private, and cannot %s", definition->name,
					   action),
				errhint("Only the worker reads its table: after create_model, and for CALL "
						"unlearn.wait(name, method => 'retrain')."));
}

void
privacy_request_collection(const Definition *definition)
{
	if (definition->kind->privacy == NULL)
		return;
	privacy_require_room(definition);
	ledger_require_budget(definition);
	queue_insert_note(definition->id, ITEM_COLLECT, NULL);
}

bool
privacy_request_retraining(const Definition *definition, bool by_name)
{
	if (by_name)
		privacy_request_collection(definition);
	else
		ereport(WARNING,
				errmsg("model \"%s\" is not retrained, since that spends privacy budget",
					   definition->name),
				errhint(HINT_COLLECT));
	return by_name;
}

void
privacy_require_forgetful(const List *definitions)
{
	ListCell *cell;

	foreach(cell, definitions)
		if (((Definition *) lfirst(cell))->kind->privacy != NULL)
			ereport(
				ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("model \"%s\" cannot forget rows without a new collection",
					   ((Definition *) lfirst(cell))->name),
				errdetail("It protects rows by noise.  All models that can forget have done so."),
				errhint(HINT_COLLECT));
}

void
privacy_take_options(const Definition *before, const Definition *after)
{
	const Privacy *privacy = after->kind->privacy;

	if (privacy == NULL)
		return;

	/* A restore does not come here: losing the model for a missing role would cost budget. */
	const char *readers = readers_role_name(after->options);

	if (readers != NULL && is_changed(before, after, "readers") &&
		!OidIsValid(readers_resolve(after->options)))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("role \"%s\" in the option \"readers\" does not exist", readers),
				errhint("Create the role first, or give an existing role or \"public\"."));
	for (const char *const *name = privacy->collection_options; *name != NULL; name++)
		if (before != NULL && is_changed(before, after, *name))
			ereport(NOTICE, errmsg("option \"%s\" takes effect at the next collection", *name));
}
