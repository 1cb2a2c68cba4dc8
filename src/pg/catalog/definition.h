/* What a user asked for in create_model: a row of unlearn.definition. */
#ifndef UNLEARN_PG_DEFINITION_H
#define UNLEARN_PG_DEFINITION_H

#include "nodes/bitmapset.h"
#include "nodes/pg_list.h"
#include "utils/jsonb.h"

#include "models/model.h"

/* A table that a model reads besides its source's own rows, such as one of a view's. */
typedef struct Base
{
	Oid table;
	Bitmapset *attnums;
} Base;

typedef struct Definition
{
	int32 id;
	char *name;
	Oid source;
	const ModelKind *kind;
	List *columns; /* C strings: a column's name, or an expression in parentheses */
	List *inputs;  /* names of the table's columns that they read */
	Jsonb *options;
	List *bases; /* each table once */
	Oid readers; /* as stored: see readers.h */
} Definition;

/* These read the latest definitions, whatever the transaction's snapshot, oldest first. */
extern List *definition_list(void);
extern List *definition_list_all_on(Oid source);
extern Definition *definition_by_id(int32 id);

/* Those of the table that follow its changes, as all but private models do. */
extern List *definition_list_on(Oid source);

/* The same, with those that have it as a base. */
extern List *definition_list_following(Oid table);

/* The same for the table and the partitioned tables above it. */
extern List *definition_list_reading(Oid table);

extern Definition *definition_by_name(const char *name, bool missing_ok);

/* Raises an error that lists the kinds. */
extern const ModelKind *definition_kind(const char *name);

/* The error for a model whose kind lacks an ability: "makes no rows".  `hint` may be NULL. */
extern void definition_report_unable(const Definition *definition, const char *lack,
									 const char *hint) __attribute__((noreturn));

/* The error for one that went while the caller waited for a lock. */
extern void definition_report_dropped(const char *name) __attribute__((noreturn));

/* The attribute numbers of those of its inputs that the table has. */
extern Bitmapset *definition_attnums(const Definition *definition);

extern bool definition_is_of_view(const Definition *definition);

/* The tables whose changes it follows: its source, unless that is a view, and its bases. */
extern List *definition_tables(const Definition *definition);

/* NULL if the table is not among them. */
extern Base *bases_find(const List *bases, Oid table);

extern List *bases_add(List *bases, Oid table, const Bitmapset *attnums);

/* Has statements that read any of its tables planned again, and caches refilled. */
extern void definition_invalidate(const Definition *definition);

/* The caller holds the model's lock. */
extern void definition_store(const Definition *definition);

#endif
