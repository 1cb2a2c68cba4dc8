/* Lays out a Draft: which of a table's columns the model gives, and what their types allow. */
#ifndef UNLEARN_PG_LAYOUT_H
#define UNLEARN_PG_LAYOUT_H

#include "pg/catalog/shape.h"
#include "pg/synthesis/draft.h"

/* The shape's columns are matched to the table's by name.  Sets the fields and their storage. */
extern void layout_fields(Draft *draft, Relation table, const Shape *shape, const Mask *masks);

/* An expression over the model's table, rewritten over the fields. */
extern Expr *layout_translate(Draft *draft, const Shape *shape, Node *expression);

extern Expr *field_variable(const Field *field);

/* The expression as an INSERT would store it in the field, domains aside; or NULL. */
extern Expr *field_assignment(const Field *field, Expr *expression);

#endif
