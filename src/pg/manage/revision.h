/* Keeps a model's columns right when its table changes. */
#ifndef UNLEARN_PG_REVISION_H
#define UNLEARN_PG_REVISION_H

#include "pg/catalog/definition.h"

/* The table's column has been renamed.  The model stays as it is. */
extern void columns_rename(const Definition *definition, const char *old_name,
						   const char *new_name);

/* Something that they name has been renamed since they were parsed.  The model stays as it is. */
extern void columns_respell(const Definition *definition, const List *expressions);

/* What it reads was dropped or changed: keeps the columns that still work, and starts afresh. */
extern void columns_repair(const Definition *definition);

#endif
