/* What restoring a dump shares with create_model. */
#ifndef UNLEARN_PG_COMMANDS_H
#define UNLEARN_PG_COMMANDS_H

#include "pg/catalog/definition.h"

typedef struct ModelRequest
{
	Oid source;
	const char *kind;
	Datum columns;  /* a text[], or 0 for all that are worth modelling */
	Jsonb *options; /* or NULL */
	char *name;     /* or NULL */
	int64 version;  /* the last that it had */
} ModelRequest;

/* Defines an untrained model as the current user.  NULL if its table has one of that name. */
extern const Definition *model_restore(const ModelRequest *request);

#endif
