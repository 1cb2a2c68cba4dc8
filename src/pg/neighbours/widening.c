#include "postgres.h"

#include "pg/neighbours/widening.h"

#include "nodes/makefuncs.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "pg/catalog/stored_model.h"
#include "pg/neighbours/complete.h"

/* A column of a neighbour. */
typedef struct OuterName
{
	const char *table;
	const char *column;
	Expr *variable; /* NULL for a child's */
} OuterName;

typedef struct Builder
{
	Widening widening;
	List *names;
	Shape shape;
	Encoding trained; /* both share their columns' arrays with the cached model */
	Encoding current;
	Model model;
	Pending pending;
} Builder;

static Expr *
find_column(const OuterColumns *columns, const char *table, const char *column)
{
	const OuterName *found = NULL;
	ListCell *cell;

	foreach(cell, ((const Builder *) columns)->names)
	{
		const OuterName *name = lfirst(cell);

		if (strcmp(name->column, column) != 0 || (table != NULL && strcmp(name->table, table) != 0))
			continue;
		if (found != NULL && found->variable != NULL && name->variable != NULL)
			ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_COLUMN),
					errmsg("column \"%s\" is in both \"%s\" and \"%s\"", column, found->table,
						   name->table),
					errhint("Put the table's name before it."));
		if (found == NULL || found->variable == NULL)
			found = name;
	}
	if (found != NULL && found->variable == NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a filter cannot use column \"%s\" of the child table \"%s\"", column,
					   found->table),
				errhint("Filters may name the columns of the table and of its parents."));
	return found != NULL ? copyObject(found->variable) : NULL;
}

/* It gets an attribute number past the table's own.  NULL if it does not fit the stored column. */
static Expr *
add_column(Builder *builder, Oid table, const OuterName *name, const Column *stored)
{
	int index = builder->shape.ncolumns++;
	ModelColumn *column = &builder->shape.columns[index];
	Oid type;
	int32 typmod;
	Oid collation;

	get_atttypetypmodcoll(table, get_attnum(table, name->column), &type, &typmod, &collation);
	column->name = psprintf("%s.%s", name->table, name->column);
	column->expression = column->simplified = (Expr *) makeVar(
		1, (AttrNumber) (builder->shape.table->natts + 1 + index), type, typmod, collation, 0);
	shape_describe(column->name, column->expression, &column->type);
	builder->trained.columns[index] = builder->current.columns[index] = *stored;
	return stored_column_fits(stored, &column->type) ? column->expression : NULL;
}

static bool
add_neighbour(Builder *builder, const Base *base, const Encoding *parent)
{
	LockRelationOid(base->table, AccessShareLock);

	const char *table = get_rel_name(base->table);

	if (table == NULL)
		return false;

	List *columns = complete_attributes(base);

	if (parent != NULL && parent->ncolumns != list_length(columns))
		return false;
	for (int i = 0; i < list_length(columns); i++)
	{
		OuterName *name = palloc(sizeof(OuterName));

		*name = (OuterName){table, list_nth(columns, i)};
		if (parent != NULL &&
			(name->variable = add_column(builder, base->table, name, &parent->columns[i])) == NULL)
			return false;
		builder->names = lappend(builder->names, name);
	}
	return true;
}

static Encoding
with_room(Host *scratch, const Encoding *encoding, int ncolumns)
{
	return (Encoding){
		ncolumns,
		host_copy(scratch, encoding->columns, encoding->ncolumns, ncolumns, sizeof(Column)),
		encoding->rows};
}

Widening *
widening_create(Host *scratch, const ModelView *view)
{
	const Definition *definition = view->definition;
	const Model *model = view->pending->model;
	Builder *builder = palloc0(sizeof(Builder));
	int nbases = list_length(definition->bases);
	int ncolumns = view->shape->ncolumns;

	if (model->state == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("model \"%s\" must be rebuilt, because the table was truncated",
					   definition->name),
				errhint("CALL unlearn.wait() returns when it is ready."));
	for (int i = 0; i < nbases; i++)
		if (model->kind->parent(model, i) != NULL)
			ncolumns += model->kind->parent(model, i)->ncolumns;
	builder->shape = *view->shape;
	builder->shape.columns = host_copy(scratch, view->shape->columns, view->shape->ncolumns,
									   ncolumns, sizeof(ModelColumn));
	builder->trained = with_room(scratch, model->encoding, ncolumns);
	builder->current = with_room(scratch, view->pending->encoding, ncolumns);
	for (int i = 0; i < nbases; i++)
		if (!add_neighbour(builder, list_nth(definition->bases, i), model->kind->parent(model, i)))
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("model \"%s\" no longer fits its complete tables", definition->name),
					errhint("Retrain it with unlearn.refresh(name, 'retrain')."));
	builder->model = (Model){scratch, model->kind, &builder->trained};
	builder->pending = (Pending){scratch, &builder->model, &builder->current};
	builder->widening = (Widening){{find_column}, *view};
	builder->widening.view.shape = &builder->shape;
	builder->widening.view.pending = &builder->pending;
	builder->widening.view.rankings = HOST_ARRAY(scratch, Ranking, ncolumns);
	return &builder->widening;
}
