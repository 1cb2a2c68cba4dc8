#include "postgres.h"

#include "pg/base/names.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"

char *
table_qualified_name(Oid table)
{
	return quote_qualified_identifier(get_namespace_name(get_rel_namespace(table)),
									  get_rel_name(table));
}
