/* Chooses a model's columns, and keeps them right when its table changes. */
#ifndef UNLEARN_PG_COLUMNS_H
#define UNLEARN_PG_COLUMNS_H

#include "utils/relcache.h"

#include "pg/catalog/definition.h"

/* Sets the definition's columns and inputs from what a user wrote. */
extern void columns_take(Definition *definition, Relation table, const List *texts);

/* The names of those worth modelling.  A NOTICE names the others. */
extern List *columns_worth_modelling(Relation table);

/* The table's column has been renamed.  The model stays as it is. */
extern void columns_rename(const Definition *definition, const char *old_name,
						   const char *new_name);

/* Something that they name has been renamed since they were parsed.  The model stays as it is. */
extern void columns_respell(const Definition *definition, const List *expressions);

/* What it reads was dropped or changed: keeps the columns that still work, and starts afresh. */
extern void columns_repair(const Definition *definition);

#endif
