/* The tables that a model reads besides its source's own rows. */
#ifndef UNLEARN_PG_BASES_H
#define UNLEARN_PG_BASES_H

#include "pg/catalog/definition.h"

/* Sets them from the definition's source, columns and options. */
extern void bases_choose(Definition *definition);

/*
 * Waits for the writers of those that are not among `earlier` with the same columns, and gives them
 * triggers.  Raises an error if the user may not, or if no trigger would see all changes.
 */
extern void bases_capture(const Definition *definition, const List *earlier);

/* Chooses them again, captures them, and stores the definition.  Says whether they changed. */
extern bool bases_revise(Definition *definition);

/* Drops the triggers that no model needs any more, except from tables that stay in use. */
extern void bases_release(const List *bases);

/* Raises an error unless the locked table and its partitions can be followed. */
extern void require_followable(Oid table, const List *members);

/* Gives the table the triggers that it lacks.  Its models are rebuilt if it lacked any. */
extern void capture_table(Oid table);

/* For a restore, which brings its own triggers: checks that the user could have added them. */
extern void bases_require_rights(const Definition *definition);

#endif
