/* The partitions below a table, and the partitioned tables above it. */
#ifndef UNLEARN_PG_MEMBERS_H
#define UNLEARN_PG_MEMBERS_H

#include "storage/lockdefs.h"

#include "pg/catalog/definition.h"

/* The table, and the partitioned tables above it. */
extern List *table_lineage(Oid table);

/* The table, and its partitions at every level. */
extern List *table_members(Oid table, LOCKMODE mode);

extern bool any_is_foreign(const List *members);

/* The members of all the tables that a model follows.  Those tables are locked too. */
extern List *model_members(const Definition *definition, LOCKMODE mode);

/* Why no trigger could see all changes of these members, or NULL. */
extern const char *members_objection(const List *members);

#endif
