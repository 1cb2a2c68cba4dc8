/*
 * The triggers on a modelled table: one for rows, which partitions inherit, and one for TRUNCATE on
 * each member.  Both fire ALWAYS, and serve every model that reads their table or a table above it.
 * A materialized view needs none (refresh.h).
 */
#ifndef UNLEARN_PG_TRIGGERS_H
#define UNLEARN_PG_TRIGGERS_H

#include "nodes/pg_list.h"
#include "storage/lockdefs.h"
#include "utils/relcache.h"

#include "pg/catalog/definition.h"

/* As members_objection, or that a trigger is missing or disabled.  Takes no lock. */
extern const char *triggers_gap(const List *members);

/*
 * Changes whenever one of the members' triggers is altered.  That shows that they may have been off
 * even if no event trigger saw it, and whatever became of the table's rows meanwhile.
 */
extern int64 triggers_seal(const List *members);

/* Since the seal was taken.  False for a seal of 0.  Takes no lock. */
extern bool triggers_were_touched(const Definition *definition, int64 seal);

/* The error for a gap. */
extern void triggers_report_gap(Oid table, const char *gap) __attribute__((noreturn));

/* The one trigger that captures, should the table have several; or InvalidOid. */
extern Oid triggers_acting(Oid table, bool for_rows);

/* False if the table certainly has no model.  Quick enough for every planned scan. */
extern bool triggers_are_present(Relation table);

/* As quick: false if any model that reads it is that of a table above. */
extern bool triggers_are_own(Relation table);

extern bool triggers_include(Oid table, const char *name);

/* Creates those that are missing, and says whether any was. */
extern bool triggers_install(Oid table);

/* ENABLE TRIGGER makes a trigger sleep under replication; this makes it fire always again. */
extern void triggers_keep_always(Oid table);

/* Drops those that no model needs any more. */
extern void triggers_remove(Oid table);

#endif
