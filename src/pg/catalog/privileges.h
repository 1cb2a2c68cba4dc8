/* A model shows a role nothing that SELECT would not, and only its table's owner changes it. */
#ifndef UNLEARN_PG_PRIVILEGES_H
#define UNLEARN_PG_PRIVILEGES_H

#include "pg/catalog/definition.h"

/* InvalidOid if the table is gone. */
extern Oid table_owner(Oid table);

/*
 * Whether the role can read these attribute numbers in every row.  With none, any column will do.
 * A view's tables are read with its owner's rights, or with the role's if it is security_invoker.
 */
extern bool may_read_columns(Oid table, const Bitmapset *attnums, Oid role);

/* Whether the role could count the rows of the relation, or those of all of a view's tables. */
extern bool may_count_changes(Oid relation, Oid role);

/* Whether the role itself can read what the model reads of its bases. */
extern bool may_read_bases(const Definition *definition, Oid role);

extern bool may_add_triggers(Oid table);

/* These check the current user, and raise an error. */
extern void require_readable(Oid table, const Bitmapset *attnums);
extern void require_bases_readable(const Definition *definition);
extern void require_owner(Oid table);

#endif
