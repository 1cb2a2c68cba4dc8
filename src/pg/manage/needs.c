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

static int
measure_index(const Definition *definition)
{
	Options options = options_parse(definition);
	const Option *measure = option_find(&options, "measure");

	if (definition->kind->answer != NULL)
		return specialty_from_options(arena_in(CurrentMemoryContext, NULL), &options,
									  definition->kind->last_aggregate)
			.measure;
	if (measure == NULL || measure->count != 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a model of kind %s needs one column in the option \"measure\"",
					   definition->kind->name),
				errhint("Name the numeric column to aggregate, as in '{\"measure\": \"price\"}'."));
	return (int) measure->numbers[0];
}

static void
require_target(const Definition *definition)
{
	Options options = options_parse(definition);
	const Option *target = option_find(&options, "target");

	if (target == NULL || target->count != 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a model of kind %s needs one column in the option \"target\"",
					   definition->kind->name),
				errhint("Name the column to predict, as in '{\"target\": \"plan\"}'."));
}

void
needs_require(const Definition *definition)
{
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
needs_describe(const ModelKind *kind)
{
	if (kind->privacy != NULL)
		return "pair of coordinates";
	return kind->target != NULL ? "target" : "numeric measure";
}
