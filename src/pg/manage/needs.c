#include "postgres.h"

#include "pg/manage/needs.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_statistic.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "pg/base/arena.h"
#include "pg/base/text_list.h"
#include "pg/catalog/model_options.h"
#include "pg/catalog/shape.h"
#include "pg/privacy/rules.h"

#define MOST_CATEGORY_VALUES 1000

static bool
names_one_column(const Options *options, const char *name)
{
	const Option *option = option_find(options, name);

	return option != NULL && option->count == 1;
}

static int
measure_index(const Definition *definition)
{
	Options options = options_parse(definition);

	if (definition->kind->answer != NULL)
		return specialty_from_options(arena_in(CurrentMemoryContext, NULL), &options,
									  definition->kind->last_aggregate)
			.measure;
	if (!names_one_column(&options, "measure"))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a model of kind %s needs one column in the option \"measure\"",
					   definition->kind->name),
				errhint("Name the numeric column to aggregate, as in '{\"measure\": \"price\"}'."));
	return (int) option_find(&options, "measure")->numbers[0];
}

static void
require_target(const Definition *definition)
{
	Options options = options_parse(definition);

	if (!names_one_column(&options, "target"))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a model of kind %s needs one column in the option \"target\"",
					   definition->kind->name),
				errhint("Name the column to predict, as in '{\"target\": \"plan\"}'."));
	if (list_length(definition->columns) == 1)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("a model of kind %s needs a column besides its target", definition->kind->name),
			errhint("List in columns the target and those to predict it from."));
}

void
needs_require(const Definition *definition)
{
	int most = definition->kind->most_columns;

	if (most > 0 && list_length(definition->columns) > most)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("a model of kind %s may have at most %d columns", definition->kind->name, most),
			errhint("List in columns only those that its questions use."));
	if (definition->kind->target != NULL)
		require_target(definition);

	bool may_have_one = definition->kind->has_measure || definition->kind->answer != NULL;
	int measure = may_have_one ? measure_index(definition) : NO_MEASURE;

	privacy_require_fit(definition);
	if (measure != NO_MEASURE)
		shape_require_number(&shape_of(definition)->columns[measure], "measure");
}

/* As the last ANALYZE estimated them, or 0. */
static double
distinct_values(Relation table, const ModelColumn *column)
{
	HeapTuple tuple =
		SearchSysCache3(STATRELATTINH, ObjectIdGetDatum(RelationGetRelid(table)),
						Int16GetDatum(bms_singleton_member(column->attnums)),
						BoolGetDatum(table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE));

	if (!HeapTupleIsValid(tuple))
		return 0;

	double distinct = ((Form_pg_statistic) GETSTRUCT(tuple))->stadistinct;

	ReleaseSysCache(tuple);
	return distinct >= 0 ? distinct : -distinct * table->rd_rel->reltuples;
}

List *
needs_measure_and_categories(Relation table, const Definition *definition)
{
	const Shape *shape = shape_resolve(table, definition);
	const ModelColumn *measure = &shape->columns[measure_index(definition)];
	List *kept = NIL;
	List *left_out = NIL;

	for (const ModelColumn *column = shape->columns; column < shape->columns + shape->ncolumns;
		 column++)
	{
		bool has_labels = column->type.scale == SCALE_NONE || column->type.oid == BOOLOID;

		if (column == measure ||
			(has_labels && distinct_values(table, column) <= MOST_CATEGORY_VALUES))
			kept = lappend(kept, pstrdup(column->name));
		else
			left_out = lappend(left_out, pstrdup(column->name));
	}
	if (left_out != NIL)
		ereport(NOTICE,
				errmsg("the model leaves out %s (not categories)", text_list_join(left_out)));
	return kept;
}

const char *
needs_describe(const Definition *definition)
{
	if (definition->kind->privacy != NULL)
		return "pair of coordinates";
	if (definition->kind->target == NULL)
		return "numeric measure";

	Options options = options_parse(definition);

	return names_one_column(&options, "target") ? "column to predict from" : "target";
}
