/*
 * Values that come from no row: fresh keys, names, and placeholders for columns left out.
 *
 * A field counts through the values of one style, chosen on first use as the first that passes its
 * checks.  A fresh field's values are thus distinct without being remembered.
 */
#ifndef UNLEARN_PG_INVENT_H
#define UNLEARN_PG_INVENT_H

#include "pg/synthesis/draft.h"

/* Sets the field to its next value.  False if none is left.  Each `leap` doubles the stride. */
extern bool invent_next(Draft *draft, Field *field, int leap);

/* Sets it to the value that it was last given, or its first: rejected rows waste no keys. */
extern bool invent_again(Draft *draft, Field *field);

/* Tells a field that its last invented value is in a finished row. */
extern void invent_spend(Field *field);

/* Moves a field's sequence past the values in the table, if the caller may. */
extern void invent_advance_sequence(const Draft *draft, const Field *field);

#endif
