/* A definition's columns, resolved against its table as that is now. */
#ifndef UNLEARN_PG_SHAPE_H
#define UNLEARN_PG_SHAPE_H

#include "access/tupdesc.h"
#include "nodes/primnodes.h"
#include "utils/relcache.h"

#include "pg/base/types.h"
#include "pg/catalog/definition.h"
#include "pg/catalog/queue.h"
#include "pg/view/join.h"

typedef struct Input
{
	AttrNumber attnum;
	int16 length;
	bool by_value;
} Input;

/* The table's columns that a model reads, as one table or partition has them. */
typedef struct Inputs
{
	int count;
	Input *items;
	AttrNumber last_attnum;
	int64 layout; /* a hash of their types: queued rows and models of another are unreadable */
} Inputs;

typedef struct ModelColumn
{
	const char *name;
	ColumnType type;
	Expr *expression;   /* with varno 1; a Var for a plain column */
	Expr *simplified;   /* as the planner has it */
	int input;          /* of a plain column, or -1 */
	Bitmapset *attnums; /* that it reads */
} ModelColumn;

typedef struct Shape
{
	TupleDesc table;
	Inputs inputs;
	int ncolumns;
	ModelColumn *columns;
	bool has_expressions;

	/* Of a view */
	const ViewJoin *join;
	struct Shape *parts; /* [join->ntables] each with the columns that come from that table */
	List *bases;

	/* Of a part */
	Oid base;
	Expr *filter; /* or NULL */
	int *places;  /* [ncolumns] among the model's columns */
} Shape;

static inline bool
shape_is_join(const Shape *shape)
{
	return shape->join != NULL && shape->join->ntables > 1;
}

/* False if one is missing.  Raises no error. */
extern bool inputs_resolve(Relation table, const List *names, Inputs *inputs);

/* The same for a base, in that table or in one of its partitions. */
extern bool inputs_of_base(Relation table, const Base *base, Inputs *inputs);

extern Shape *shape_resolve(Relation table, const Definition *definition);

/* The same, for a caller that has not opened the source.  That stays locked. */
extern Shape *shape_of(const Definition *definition);

/* False if the item holds rows of one of a view's tables in another layout than that has now. */
extern bool shape_reads_item(const Shape *shape, const QueueItem *item);

/* [ncolumns] */
extern ColumnSpec *shape_specs(const Shape *shape, const Options *options);

/* Analyses a column that is stored as an expression; the names are as in ExpressionText. */
extern Expr *shape_parse_stored(Relation table, const char *text, const char *old_name,
								const char *new_name);

/* Analyses a column as a user wrote it: a name, exact or as SQL reads it, or an expression. */
extern Expr *shape_parse_column(Relation table, const char *text);

/* Raises an error if models cannot hold its type. */
extern void shape_describe(const char *name, const Expr *expression, ColumnType *type);

/* Raises an error unless the column of a view's model comes from one table. */
extern Traced shape_trace(const ViewJoin *join, const char *name, Expr *expression);

/* `role` is for the message: "measure". */
extern void shape_require_number(const ModelColumn *column, const char *role);

/* How a definition spells it. */
extern char *shape_spell_column(Oid table, Expr *expression);

/* The index of a column as a user wrote it.  Raises an error if the model lacks it. */
extern int shape_require_column(const Definition *definition, const char *text);

/* The model's column that an expression over range table entry `varno` is, or -1. */
extern int shape_match(const Shape *shape, Node *expression, int varno);

/* The attribute numbers that an expression with varno 1 reads. */
extern Bitmapset *shape_attnums(Node *expression);

#endif
