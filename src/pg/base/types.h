/* The SQL types that a model can hold, and the way between their Datums and Values. */
#ifndef UNLEARN_PG_TYPES_H
#define UNLEARN_PG_TYPES_H

#include "utils/sortsupport.h"

#include "core/column.h"

typedef struct ColumnType
{
	Oid oid; /* a domain's base type */
	int32 typmod;
	Oid collation;
	Scale scale;
	bool is_enum;
	bool is_number;     /* sums and averages make sense */
	bool has_spellings; /* its collation is nondeterministic */
} ColumnType;

/* False if models cannot hold the type. */
extern bool type_describe(Oid oid, int32 typmod, Oid collation, ColumnType *type);

/* The same for a table's column, and false if that was dropped. */
extern bool type_of_attribute(Oid table, AttrNumber attnum, ColumnType *type);

/* The type's default order under its collation, in the current context. */
extern SortSupport type_order(const ColumnType *type);

/* For a Datum that is not NULL.  The Value may point into it, or into the current context. */
extern void type_to_value(Oid oid, Datum datum, Value *value);

/* Gives a text's Value the word that all its equal spellings have: see ColumnSpec. */
extern void type_hash_spelling(const ColumnType *type, Value *value);

/* As type_to_value, for a Value that is to meet a model's column of that type. */
static inline void
type_to_column_value(const ColumnType *type, Datum datum, Value *value)
{
	type_to_value(type->oid, datum, value);
	if (unlikely(type->has_spellings))
		type_hash_spelling(type, value);
}

/* Whether a loaded Value has the shape of the type's. */
extern bool type_accepts(const ColumnType *type, const Value *value);

extern Datum type_from_value(const ColumnType *type, const Value *value);

/* As the type's output function does. */
extern char *type_spell(Oid type, Datum value);

/* As its input function does.  `text` may be NULL. */
extern Datum type_read(Oid type, char *text, int32 typmod);

/* The nearest value of a type with a scale to a position on its axis. */
extern Datum type_at_position(const ColumnType *type, double position);

/* A numeric's modifier is its precision above 16 bits, and its scale in the low 11 with a sign. */
static inline int
numeric_scale_of(int32 typmod)
{
	return (((typmod - VARHDRSZ) & 0x7ff) ^ 0x400) - 0x400;
}

#endif
