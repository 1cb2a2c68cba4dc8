/* A model shows a role nothing that SELECT would not, and only its table's owner changes it. */
#ifndef UNLEARN_PG_PRIVILEGES_H
#define UNLEARN_PG_PRIVILEGES_H

#include "nodes/bitmapset.h"

/* InvalidOid if the table is gone. */
extern Oid table_owner(Oid table);

/* Whether the role can read these attribute numbers in every row.  With none, any column will do.
 */
extern bool may_read_columns(Oid table, const Bitmapset *attnums, Oid role);

/* These check the current user, and raise an error. */
extern void require_readable(Oid table, const Bitmapset *attnums);
extern void require_owner(Oid table);

#endif
