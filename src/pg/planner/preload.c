#include "postgres.h"

#include "pg/base/names.h"
#include "pg/planner/preload.h"

#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/varlena.h"

#include "pg/base/text_list.h"

static List *
list_libraries(const char *setting)
{
	List *paths = NIL;

	return setting != NULL && SplitDirectoriesString(pstrdup(setting), ',', &paths) ? paths : NIL;
}

static bool
names_this_library(const char *setting)
{
	List *paths = list_libraries(setting);
	ListCell *cell;

	foreach(cell, paths)
	{
		const char *separator = last_dir_separator(lfirst(cell));
		const char *file = separator != NULL ? separator + 1 : lfirst(cell);

		if (strcmp(file, EXTENSION_NAME) == 0 || strcmp(file, EXTENSION_NAME DLSUFFIX) == 0)
			return true;
	}
	return false;
}

void
preload_advise(void)
{
	if (names_this_library(shared_preload_libraries_string) ||
		names_this_library(session_preload_libraries_string) ||
		names_this_library(local_preload_libraries_string))
		return;

	/* The statement keeps the libraries that are listed now, which not every role may know. */
	List *libraries = list_libraries(session_preload_libraries_string);
	bool hides_others = libraries != NIL && !superuser();
	ListCell *cell;

	libraries = lappend(hides_others ? NIL : libraries, EXTENSION_NAME);
	foreach(cell, libraries)
		lfirst(cell) = quote_literal_cstr(lfirst(cell));
	ereport(NOTICE, errmsg("new sessions will plan without models until the library is preloaded"),
			errhint("As a superuser%s, run: ALTER DATABASE %s SET session_preload_libraries = %s;",
					hides_others ? ", adding the libraries that it lists now" : "",
					quote_identifier(get_database_name(MyDatabaseId)), text_list_join(libraries)));
}
