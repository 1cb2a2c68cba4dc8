/*
 * A model's expression columns and filters are stored as text, which may name an enum's label, a
 * type, a collation, a field or a schema.  Before a command renames such a thing they are parsed,
 * and afterwards they are spelled anew.
 */
#ifndef UNLEARN_PG_RENAMING_H
#define UNLEARN_PG_RENAMING_H

#include "nodes/nodes.h"

/* Both do nothing for other commands. */
extern void renaming_starts(const Node *statement);
extern void renaming_ends(const Node *statement);

#endif
