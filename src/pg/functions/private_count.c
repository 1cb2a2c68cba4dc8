/* unlearn.private_count */
#include "postgres.h"

#include "access/relation.h"
#include "utils/builtins.h"

#include "pg/answers/cache.h"
#include "pg/base/compat.h"
#include "pg/base/text_list.h"
#include "pg/privacy/rules.h"

#define CORNERS 4

/* Looking a name up reads every definition, so a call site remembers the table of its last. */
static const TableModel *
find_on_table(Oid source, const char *name)
{
	Relation table = OidIsValid(source) ? try_relation_open(source, AccessShareLock) : NULL;
	ListCell *cell;

	if (table == NULL)
		return NULL;

	const TableModels *models = cache_table(table);

	relation_close(table, NoLock);
	foreach(cell, models->models)
		if (strcmp(((TableModel *) lfirst(cell))->definition->name, name) == 0)
			return lfirst(cell);
	return NULL;
}

static const TableModel *
find_model(FmgrInfo *site, const char *name)
{
	if (site->fn_extra == NULL)
		site->fn_extra = MemoryContextAllocZero(site->fn_mcxt, sizeof(Oid));

	Oid *source = site->fn_extra;
	const TableModel *model = find_on_table(*source, name);

	if (model != NULL)
		return model;

	const Definition *definition = definition_by_name(name, false);

	/* No stranger gets to lock the table. */
	privacy_require_reader(definition);
	*source = definition->source;
	if ((model = find_on_table(*source, name)) == NULL)
		definition_report_dropped(name);
	return model;
}

SQL_FUNCTION(unlearn_private_count)
{
	const TableModel *found = find_model(fcinfo->flinfo, TEXT_ARGUMENT(0));
	const Definition *definition = found->definition;
	const Privacy *privacy = definition->kind->privacy;
	double corners[CORNERS];
	Refusal refusal;

	privacy_require_reader(definition);
	if (privacy == NULL)
		definition_report_unable(definition, "gives no private counts",
								 "Create a model of kind spatial.");
	for (int i = 0; i < CORNERS; i++)
		corners[i] = PG_GETARG_FLOAT8(1 + i);
	if (!(corners[0] <= corners[2] && corners[1] <= corners[3]))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("invalid rectangle"),
				errhint("Give x_min, y_min, x_max and y_max, with no minimum above its maximum "
						"and no NaN."));

	const Model *model = cache_model(found, &refusal);

	if (model == NULL)
		refusal_raise(&refusal);
	PG_RETURN_FLOAT8(privacy->count_within(model, corners));
}
