#include "postgres.h"

#include "pg/catalog/readers.h"

#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"

#include "pg/base/text_list.h"
#include "pg/catalog/model_options.h"

#define OPTION_NAME "readers"

char *
readers_role_name(Jsonb *options)
{
	const JsonbValue *value = options_find_stored(options, OPTION_NAME);

	if (value == NULL || value->type != jbvString)
		return NULL;

	char *name = pnstrdup(value->val.string.val, value->val.string.len);

	return strcmp(name, "public") != 0 ? name : NULL;
}

Oid
readers_resolve(Jsonb *options)
{
	const char *name = readers_role_name(options);

	return name != NULL ? get_role_oid(name, true) : InvalidOid;
}

Jsonb *
readers_respell(Jsonb *options, Oid role)
{
	const char *stored = readers_role_name(options);
	char *present = stored != NULL ? GetUserNameFromId(role, true) : NULL;

	if (stored == NULL || (present != NULL && strcmp(stored, present) == 0))
		return options;
	if (present == NULL)
		return DatumGetJsonbP(DirectFunctionCall2(jsonb_delete, JsonbPGetDatum(options),
												  CStringGetTextDatum(OPTION_NAME)));
	return options_merge(
		options, DatumGetJsonbP(DirectFunctionCall1(
					 jsonb_object, text_list_to_array(list_make2(pstrdup(OPTION_NAME), present)))));
}
