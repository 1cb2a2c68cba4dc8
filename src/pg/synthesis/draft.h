/* The synthetic row in the making: its fields, and where each one's value comes from. */
#ifndef UNLEARN_PG_DRAFT_H
#define UNLEARN_PG_DRAFT_H

#include "nodes/execnodes.h"
#include "utils/relcache.h"

#include "models/synthesis/stream.h"
#include "pg/base/types.h"

/* An expression of the row, with varno 1. */
typedef struct Formula
{
	Expr *expression;
	ExprState *state;
	Bitmapset *fields; /* the indexes of those that it reads, and of theirs if they are computed */
	bool is_builtin;   /* so an error in it leaves nothing to clean up */
} Formula;

typedef enum Origin
{
	ORIGIN_SHOWN, /* the model's own value */
	ORIGIN_BLURRED,
	ORIGIN_INVENTED,
	ORIGIN_PARENT /* a key of the table that the field refers to */
} Origin;

typedef struct Field
{
	int index;
	const char *name;
	Form_pg_attribute attribute;
	ColumnType type;
	bool is_ordinary; /* models can hold its type */
	bool not_null;
	bool is_reference; /* part of a foreign key */
	bool is_filtered;
	double step; /* its numbers are multiples of this, or 0 */
	double least;
	double most;

	/* If the model has it */
	const Mask *mask;
	int column;
	ColumnType model_type;
	Formula *cast; /* from the model's type, if that is another */
	Datum *shown;  /* by code, of common values; 0 until first used */

	Formula *computed; /* of a generated column, or of JSON that is built from modelled keys */
	Oid sequence;
	bool is_identity; /* so its sequence needs no privilege */
	bool is_fresh;    /* a key that is never drawn, and always invented */
	List *conditions; /* the Formulas of the checks that read it */
	struct Inventor *inventor;
	Origin origin; /* of its present value */
} Field;

typedef struct Draft
{
	MemoryContext context;
	Oid table;
	Oid source;
	bool is_inserted;     /* by populate, which may use sequences and knows where the rows go */
	bool skips_conflicts; /* its INSERT leaves out the rows that an exclusion constraint refuses */
	int64 rows;           /* that are wanted */
	int nfields; /* the table's attributes, and then the modelled keys of its JSON columns */
	Field *fields;
	List *drawn;    /* the Fields that are neither dropped nor computed */
	List *computed; /* in the order of computing */
	Datum *values;
	bool *nulls;
	ExprContext *evaluation; /* its per-tuple memory holds the values */
	Random random;
	Stream *stream;
	int ncolumns;
	Drawn row; /* a copy of the one that the fields come from */
} Draft;

/* Plans a copy of the expression. */
extern Formula *formula_create(const Draft *draft, Expr *expression);

/* False if these values make it fail, as by overflow. */
extern bool formula_evaluate(const Draft *draft, const Formula *formula, Datum *result,
							 bool *is_null);

/* The precision that a type's modifier gives its numbers, or 0. */
extern double type_step(const ColumnType *type);

/* The nearest value to a number that the field's type can hold. */
extern Datum field_at(const Field *field, double number);

/* Of a field that is not NULL. */
extern Value field_value(const Draft *draft, const Field *field);
extern Secrecy field_secrecy(const Draft *draft, const Field *field);

/* Whether the field's value is a deleted one, or a rare category. */
extern bool field_is_forbidden(const Draft *draft, const Field *field);

static inline void
field_set(Draft *draft, Field *field, Datum value, bool is_null, Origin origin)
{
	draft->values[field->index] = value;
	draft->nulls[field->index] = is_null;
	field->origin = origin;
}

/* Gives a modelled field its value in a drawn row, or one in its place.  False if there is none. */
extern bool field_take(Draft *draft, Field *field, const Drawn *row);

/* The same from a row drawn for the purpose. */
extern bool field_borrow(Draft *draft, Field *field);

/* Returns the first of the computed fields that cannot be computed, or NULL. */
extern const Field *draft_compute(Draft *draft);

#endif
