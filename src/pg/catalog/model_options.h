/* A model's jsonb options, checked against the tables of its kind and methods. */
#ifndef UNLEARN_PG_MODEL_OPTIONS_H
#define UNLEARN_PG_MODEL_OPTIONS_H

#include "methods/method.h"
#include "pg/catalog/definition.h"

/* Raises an error for any option that is unknown or out of range. */
extern Options options_parse(const Definition *definition);

/* One option as it is stored, or NULL.  Parsing all would take long with a workload. */
extern JsonbValue *options_find_stored(Jsonb *options, const char *name);

/* The named method, or with NULL the model's own.  `standing` refuses those only for refresh. */
extern const Method *options_method(const Definition *definition, const Options *options,
									const char *name, bool standing);

/* `changes` over `options`; a JSON null puts an option back to its default. */
extern Jsonb *options_merge(Jsonb *options, Jsonb *changes);

/* Sets one option to a list of C strings, or with none to its default. */
extern Jsonb *options_set_texts(Jsonb *options, const char *name, const List *texts);

/* Whether the model must be trained anew to go from one definition's options to the other's. */
extern bool options_need_training(const Definition *before, const Definition *after);

/*
 * The options for when the model's columns become `columns`: a list as long as the definition's,
 * with NULL for those that go.
 */
extern Jsonb *options_follow_columns(const Definition *definition, const List *columns);

/* A user's options under their proper names, whatever their case.  An unknown one is an error. */
extern Jsonb *options_respell(const ModelKind *kind, Jsonb *options);

#endif
