/*
 * The option "readers" names a role, and no event trigger reports that a role was renamed or
 * dropped.  So the role is stored by number, and whoever takes over its name gains nothing.
 */
#ifndef UNLEARN_PG_READERS_H
#define UNLEARN_PG_READERS_H

#include "utils/jsonb.h"

/* NULL if the option is absent, or is "public". */
extern char *readers_role_name(Jsonb *options);

/* InvalidOid if the options name no role that exists. */
extern Oid readers_resolve(Jsonb *options);

/* The options with the role's present name, or without "readers" if the role is gone. */
extern Jsonb *readers_respell(Jsonb *options, Oid role);

#endif
