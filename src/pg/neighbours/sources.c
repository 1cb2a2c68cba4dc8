#include "postgres.h"

#include "pg/neighbours/sources.h"

#include <math.h>

#include "access/table.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "pg/base/text_list.h"
#include "pg/catalog/members.h"
#include "pg/catalog/privileges.h"
#include "pg/neighbours/complete.h"
#include "pg/neighbours/foreign_key.h"

static const Options no_options = {0};

/* What a model of the base's attributes, and then of its filter, would have. */
static Definition *
definition_of_base(const Definition *model, int index)
{
	const Base *base = list_nth(model->bases, index);
	Definition *definition = palloc0(sizeof(Definition));

	definition->name = model->name;
	definition->source = base->table;
	definition->columns =
		lappend(complete_attributes(base), psprintf("(%s)", complete_filter(model, index)));
	for (int attnum = -1; (attnum = bms_next_member(base->attnums, attnum)) >= 0;)
		definition->inputs =
			lappend(definition->inputs, get_attname(base->table, (AttrNumber) attnum, false));
	return definition;
}

static const int *
places_of(const Definition *definition, const List *names)
{
	int *places = palloc(list_length(names) * sizeof(int));

	for (int i = 0; i < list_length(names); i++)
		if ((places[i] = text_list_find(definition->columns, list_nth(names, i))) < 0)
			ereport(ERROR, errcode(ERRCODE_INVALID_FOREIGN_KEY),
					errmsg("model \"%s\" lacks column \"%s\" of a foreign key", definition->name,
						   (char *) list_nth(names, i)),
					errhint("Drop the model and create it again."));
	return places;
}

static Neighbour
open_neighbour(SourceRequest request, int index)
{
	const Definition *model = request.definition;
	const Definition *definition = definition_of_base(model, index);
	const ForeignKey *key = foreign_key_find(model, definition->source);
	Relation table = table_open(definition->source, NoLock);
	Shape *shape = shape_resolve(table, definition);
	ModelColumn *verdict = &shape->columns[shape->ncolumns - 1];
	bool *is_bookkeeping = palloc(shape->ncolumns * sizeof(bool));

	table_close(table, NoLock);
	for (int i = 0; i < shape->ncolumns; i++)
		is_bookkeeping[i] = bms_overlap(shape->columns[i].attnums, verdict->attnums) ||
							text_list_find(key->columns, shape->columns[i].name) >= 0;

	/* A filter may list many keys, which errors must not quote. */
	verdict->name = "\"complete\"";
	convert_saop_to_hashed_saop((Node *) verdict->simplified);
	request.definition = definition;
	request.shape = shape;
	request.options = &no_options;
	request.members = table_members(definition->source, NoLock);
	return (Neighbour){table_source_create(&request),
					   key->to_parent,
					   list_length(key->columns),
					   places_of(model, key->own_columns),
					   places_of(definition, key->columns),
					   is_bookkeeping,
					   foreign_key_word,
					   key};
}

void
neighbours_attach(RowSource *source, const SourceRequest *request)
{
	int count = list_length(request->definition->bases);
	Neighbour *neighbours = palloc(count * sizeof(Neighbour));

	require_bases_readable(request->definition);
	for (int i = 0; i < count; i++)
		neighbours[i] = open_neighbour(*request, i);
	source->nneighbours = count;
	source->neighbours = neighbours;
}

void
neighbours_require_total(const Options *options, const Model *model)
{
	if (option_number(options, "total_rows", INFINITY) < (double) model->encoding->rows)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the table has more rows than option \"total_rows\" says"),
				errhint("Count both the rows that it has and those that are missing."));
}
